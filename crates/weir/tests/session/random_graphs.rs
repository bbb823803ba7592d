//! The optimizer changes no answer: seeded random graphs run the same with it and without.

use proptest::prelude::{Rng, any};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use weir::{Request, RunOptions, Trace};
use weir_core::{DType, Result, Tensor};
use weir_graph::{Attr, Edge};

use crate::builder::{Builder, edge};

const FLOAT: DType = DType::F32;
const UNARY: &[&str] =
    &["Relu", "Relu6", "Sigmoid", "Tanh", "Neg", "Identity", "Softmax", "LeakyRelu"];
const BINARY: &[&str] = &["AddV2", "AddV2", "Mul", "Sub", "Maximum", "BiasAdd"];

struct Random {
    rng: TestRng,
    graph: Builder,
    /// The float tensors so far.
    values: Vec<Edge>,
    handles: Vec<Edge>,
    functions: usize,
}

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.rng.next_u32() as usize % limit
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn tensor(&mut self, dims: &[usize]) -> Tensor {
        let elements = (0..dims.iter().product()).map(|_| self.below(2001) as f32 / 1000.0 - 1.0);
        Tensor::new(dims, &elements.collect::<Vec<_>>()).unwrap()
    }

    fn weight(&mut self, dims: &[usize]) -> Edge {
        let first = self.tensor(dims);
        if self.below(3) == 0 {
            return self.graph.constant(first);
        }
        let (handle, value) = self.graph.variable(first);
        self.handles.push(handle);
        value
    }

    fn ints(&self, dims: &[usize], ints: &[i64]) -> Edge {
        self.graph.constant(Tensor::from_ints(DType::I32, dims, ints).unwrap())
    }

    fn function(
        &mut self,
        args: &[DType],
        body: impl FnOnce(&Builder, &[Edge]) -> Vec<Edge>,
    ) -> Attr {
        self.functions += 1;
        self.graph.function(&format!("f{}", self.functions), args, body)
    }

    /// One more tensor, mostly from the latest so that chains form. Inference refuses many.
    fn grow(&mut self) -> Result<Edge> {
        let other = self.pick(&self.values.clone());
        let x = if self.below(5) == 0 { other } else { self.values[self.values.len() - 1] };
        let channels = self.graph.shared.read().fact(x)?.shape.dim(-1).unwrap_or(1);
        let (width, size) = (self.pick(&[channels, 1, 3, 18]), self.pick(&[1, 3]));
        let (unary, binary) = (self.pick(UNARY), self.pick(BINARY));
        let (op, inputs, attrs) = match self.below(14) {
            0 | 1 => (unary, vec![x], vec![]),
            2 | 3 => (binary, vec![x, other], vec![]),
            4..=6 => {
                let row = vec![channels];
                let dims =
                    self.pick(&[row.clone(), row, vec![], vec![1, 1, 1, channels], vec![size, 1]]);
                let mut inputs = vec![x, self.weight(&dims)];
                inputs.rotate_left(self.pick(&[0, 0, 1]));
                (binary, inputs, vec![])
            }
            7 | 8 => {
                let op = self.pick(&["Conv2D", "DepthwiseConv2dNative"]);
                let (stride, outputs) =
                    (self.pick(&[1, 1, 2]), if op == "Conv2D" { width } else { 1 });
                let strides = Attr::List([1, stride, stride, 1].map(Attr::Int).into());
                let padding = Attr::String(self.pick(&["SAME", "VALID"]).into());
                let filter = self.weight(&[size, size, channels, outputs]);
                (op, vec![x, filter], vec![("strides", strides), ("padding", padding)])
            }
            9 => (
                self.pick(&["MatMul", "BatchMatMulV2"]),
                vec![x, self.weight(&[channels, width])],
                vec![],
            ),
            10 => match self.below(5) {
                0 => ("Reshape", vec![x, self.ints(&[2], &[-1, channels as i64])], vec![]),
                1 => ("Reshape", vec![x, self.graph.op("Shape", &[x])], vec![]),
                2 => ("Transpose", vec![x, self.ints(&[4], &[0, 2, 1, 3])], vec![]),
                3 => ("Pad", vec![x, self.ints(&[4, 2], &[0, 0, 1, 0, 1, 2, 0, 0])], vec![]),
                _ => ("ConcatV2", vec![x, other, self.ints(&[], &[-1])], vec![]),
            },
            11 => {
                let (untaken, taken) = self.graph.switch(x, self.flag(other));
                ("Merge", vec![self.graph.op("Tanh", &[untaken]), taken], vec![])
            }
            12 => {
                let layer =
                    |f: &Builder, x: &[Edge]| vec![f.op("Relu", &[f.op("BatchMatMulV2", x)])];
                let then_branch = ("then_branch", self.function(&[FLOAT; 2], layer));
                let else_branch = ("else_branch", self.function(&[FLOAT; 2], |_, x| vec![x[0]]));
                let inputs = [self.flag(other), x, self.weight(&[channels, channels])];
                return Ok(self.graph.call("If", &inputs, &[then_branch, else_branch], FLOAT));
            }
            _ => {
                let state = [FLOAT, FLOAT, DType::I32];
                let cond = self.function(&state, |f, x| vec![f.op("Less", &[x[2], f.scalar(3)])]);
                let body = self.function(&state, |f, x| {
                    let next = f.op("AddV2", &[f.op("BatchMatMulV2", &x[..2]), x[0]]);
                    vec![f.op("Tanh", &[next]), x[1], f.op("AddV2", &[x[2], f.scalar(1)])]
                });
                let inputs = vec![x, self.weight(&[channels, channels]), self.graph.scalar(0)];
                ("While", inputs, vec![("cond", cond), ("body", body)])
            }
        };
        self.graph.try_node(op, &inputs, &attrs).map(edge)
    }

    /// Depends on a shape, so that rounding cannot change it.
    fn flag(&self, x: Edge) -> Edge {
        self.graph.op("Greater", &[self.graph.op("Size", &[x]), self.graph.scalar(100)])
    }
}

/// Gives how many fused steps ran.
fn check(seed: [u8; 32]) -> usize {
    let graph = Builder::default();
    let x = graph.placeholder(FLOAT, &[-1, 5, 4, 3]);
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
    let mut random = Random { rng, graph, values: vec![x], handles: vec![], functions: 0 };
    for _ in 0..16 {
        let grown = random.grow();
        random.values.extend(grown);
    }
    let (plain, optimized) = (random.graph.session(false), random.graph.session(true));
    let (options, mut trace) = (RunOptions::default(), Trace::default());
    let inner = random.values[1..].to_vec();
    for batch in [2, 1, 3] {
        let fetches = [inner[inner.len() - 1], random.pick(&inner)];
        let request = Request { feeds: &[x], fetches: &fetches[..batch.min(2)], targets: &[] };
        let values = [random.tensor(&[batch, 5, 4, 3])];
        // Sizes that only a run finds unequal fail without the optimizer, and may be pruned with it.
        let Ok(expected) = plain.run(&request, &values, &options) else { continue };
        let actual = optimized.run_traced(&request, &values, &options, &mut trace);
        let actual =
            actual.unwrap_or_else(|error| panic!("{error}\n{}", *random.graph.shared.read()));
        for (expected, actual) in expected.iter().zip(&actual) {
            assert_eq!(expected.dims(), actual.dims());
            let [expected, actual] =
                [expected, actual].map(|tensor| tensor.elements::<f32>().unwrap());
            let largest = expected.iter().fold(1.0, |largest, value| value.abs().max(largest));
            assert!(expected.iter().zip(actual).all(|(a, b)| (a - b).abs() <= 1e-4 * largest));
        }
        if let Some(&handle) = random.handles.get(batch) {
            let negated = random.graph.op("Neg", &[random.graph.read(handle, FLOAT)]);
            let targets = [random.graph.node("AssignVariableOp", &[handle, negated], &[])];
            for session in [&plain, &optimized] {
                session
                    .run(&Request { targets: &targets, ..Request::default() }, &[], &options)
                    .unwrap();
            }
        }
    }
    trace.steps.iter().filter(|step| step.fusion.is_some()).count()
}

#[test]
fn optimized_and_plain_runs_agree() {
    let config = Config { failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let (cases, fused) = (config.cases as usize, std::cell::Cell::new(0));
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&any::<[u8; 32]>(), |seed| {
        fused.set(fused.get() + check(seed));
        Ok(())
    });
    outcome.unwrap();
    assert!(fused.get() > cases, "only {} fused steps ran", fused.get());
}
