//! The gradient of one op or call as a function, for a tape to call once the gradients have come.

use std::sync::Arc;

use weir_core::Result;
use weir_graph::{Edge, Fact, Function, Graph, Library, Node, Opened, Vertex};
use weir_op::Registry;
use weir_op::gradient::TensorId;

use super::builder::{Builder, GradientFunction, MEASURES, Source};
use super::custom::CustomGradients;
use super::pass::{Pass, close, outputs};
use super::paths::Paths;
use super::sweep::Sweep;
use crate::Shapes;
use crate::lower::Schedule;

#[derive(Clone, Copy)]
pub struct DerivativeRequest<'a> {
    pub node: &'a Arc<Node>,
    /// One whose value is known must keep it, and is not asked for again.
    pub inputs: &'a [Fact],
    /// The inputs whose gradients are wanted.
    pub wanted: &'a [bool],
    /// The outputs whose gradients will be given.
    pub upstream: &'a [bool],
    pub library: &'a Library,
    pub custom: Option<&'a Arc<dyn CustomGradients>>,
}

#[derive(Default)]
pub struct Derivative {
    /// What must run in the node's place, if the gradient reads values from inside a function.
    /// Those follow the node's outputs.
    pub forward: Option<String>,
    /// From `needs` to the tensors that `gives` asks for, if it asks for any.
    pub backward: Option<String>,
    pub needs: Vec<Need>,
    /// For each input.
    pub gives: Vec<Give>,
    /// The two functions, and all that they call.
    pub functions: Vec<Arc<Function>>,
}

/// An argument of the backward function. The forward tensors count from the first input, through
/// the outputs, to the further results of the forward function.
pub enum Need {
    Tensor(usize),
    /// What this op, such as `Shape`, says of a forward tensor.
    Measure(&'static str, usize),
    /// The gradient of this output.
    Upstream(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Give {
    Nothing,
    /// The gradient of this output, as it is.
    Upstream(usize),
    /// The next result.
    Dense,
    /// The next three: some rows, their indices, and the number of all rows.
    Rows,
}

pub fn derive(registry: &'static Registry, request: &DerivativeRequest<'_>) -> Result<Derivative> {
    let pass = Pass::new(registry, "gradients".into()).with_custom(request.custom.cloned());
    let mut graph = Graph::with_library(request.library);
    let input = |fact: &Fact| match fact.value() {
        Some(value) => pass.constant(&mut graph, value, &[]),
        None => graph.add_argument(fact),
    };
    let args = request.inputs.iter().map(input).collect::<Result<Vec<_>>>()?;
    let vertex = Vertex { node: request.node.clone(), inputs: args.clone(), controls: Vec::new() };
    let id = graph.add(vertex, &Shapes::new(registry))?;
    let results = outputs(&graph, id);
    let (backward, gives, gradients) = sweep(&pass, &mut graph, request, [&args, &results])?;

    let mut tensors = [args.as_slice(), &results].concat();
    let mut position = |edge: Edge| {
        tensors.iter().position(|&known| known == edge).unwrap_or_else(|| {
            tensors.push(edge);
            tensors.len() - 1
        })
    };
    let need = |source: Source| match source {
        Source::Given(TensorId(output)) => Need::Upstream(output),
        Source::Saved(edge) | Source::Outer(edge) | Source::Zeros(edge, _) => {
            let Vertex { node, inputs, .. } = &graph.vertices()[edge.node];
            match MEASURES.iter().find(|&&op| op == node.op() && edge.node != id) {
                Some(op) => Need::Measure(op, position(inputs[0])),
                None => Need::Tensor(position(edge)),
            }
        }
    };
    let needs = backward.parameters.iter().map(|parameter| parameter.source).map(need).collect();

    let (op, mut closed) = (request.node.op(), Graph::with_library(graph.library()));
    let mut close = |opened, role| close(opened, &format!("{op}_{role}"), &mut closed);
    let backward =
        (!gradients.is_empty()).then(|| close(backward.into_opened(gradients), "gradient"));
    let forward = (tensors.len() > args.len() + results.len()).then(|| {
        let results = tensors.split_off(args.len());
        close(Opened { graph, args, results, control_results: vec![id] }, "forward")
    });
    let [forward, backward] = [forward.transpose()?, backward.transpose()?];
    let [forward, backward] = [forward, backward].map(|function| function.map(|it| it.name));
    let functions =
        closed.library().reachable(forward.iter().chain(&backward).cloned().collect())?;
    Ok(Derivative { forward, backward, needs, gives, functions })
}

/// Gives the backward function, with its results.
fn sweep(
    pass: &Pass,
    graph: &mut Graph,
    request: &DerivativeRequest<'_>,
    [args, results]: [&[Edge]; 2],
) -> Result<(GradientFunction, Vec<Give>, Vec<Edge>)> {
    let chosen = |edges: &[Edge], mask: &[bool]| {
        Vec::from_iter(edges.iter().zip(mask).filter(|pair| *pair.1).map(|pair| *pair.0))
    };
    let (xs, ys) = (chosen(args, request.wanted), chosen(results, request.upstream));
    let (paths, schedule) =
        (Paths::new(graph, pass, &xs, &ys, &[])?, Schedule::of(graph.vertices(), &ys)?);
    let builder = Builder::new(pass, graph, Some(GradientFunction::default()));
    let (mut sweep, mut seeds) = (Sweep::new(builder, &paths, &schedule), Vec::new());
    for y in ys.into_iter().filter(|&y| paths.contains(y)) {
        let dtype = sweep.builder.gradient_type(y)?;
        let (seed, _) = sweep.builder.parameter(Source::Given(TensorId(y.index)), y, dtype)?;
        sweep.add(y, seed);
        seeds.push((seed, y.index));
    }
    sweep.run(Schedule::OUTERMOST)?;
    let (mut gives, mut gradients) = (Vec::new(), Vec::new());
    for &arg in args {
        let (give, tensors) = match sweep.total(arg)? {
            None => (Give::Nothing, Vec::new()),
            Some(total) => {
                match (seeds.iter().find(|seed| seed.0 == total), sweep.builder.rows(total)) {
                    (Some(&(_, output)), _) => (Give::Upstream(output), Vec::new()),
                    (None, Some(rows)) => (Give::Rows, rows.to_vec()),
                    (None, None) => (Give::Dense, vec![total]),
                }
            }
        };
        gives.push(give);
        for tensor in tensors {
            gradients.push(sweep.builder.edge(tensor)?);
        }
    }
    Ok((sweep.builder.into_function(), gives, gradients))
}
