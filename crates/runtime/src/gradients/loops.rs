//! The gradient of a loop is a `While` that undoes its iterations from last to first.
//!
//! The forward loop pushes what each iteration's gradient reads on lists, and the backward loop pops
//! those until they are empty.

use rustc_hash::FxHashMap;
use weir_core::{DType, PartialShape, Result, Tensor, ensure};
use weir_graph::{Attr, Attrs, Edge, Fact, FunctionRef, Graph, NodeId, Opened, Vertex};
use weir_op::gradient::{Emitter, TensorId};

use super::builder::{Builder, GradientFunction, Source, list_of, origin};
use super::calls::{any_stateful, function_attr};
use super::frames::has_switches;
use super::pass::{Pass, close};
use super::paths::Paths;
use super::sweep::{Gradients, Sweep};
use crate::lower::Schedule;

/// One iteration of a forward loop.
pub struct Iteration<'a> {
    pub paths: &'a Paths,
    pub schedule: &'a Schedule,
    pub frame: usize,
    /// The variables that have gradients.
    pub variables: Vec<Variable>,
    /// The tensors that never change, inside the loop and outside it.
    pub invariants: Vec<(Edge, Edge)>,
    /// Any small tensor of the iteration. It is saved to count them, if nothing else is.
    pub tick: Edge,
}

pub struct Variable {
    pub current: Edge,
    pub next: Edge,
    /// The gradient of its last value, and that gradient's type.
    pub last: (TensorId, DType),
}

/// The body of a backward loop.
pub struct Reversed {
    pub body: GradientFunction,
    /// For `current` of each variable, and for each invariant, the parameter with its gradient.
    positions: Vec<(Edge, usize)>,
}

impl Iteration<'_> {
    pub fn reverse(&self, pass: &Pass, graph: &mut Graph) -> Result<Reversed> {
        let may_be_dead = has_switches(graph, self.schedule, self.frame);
        let body =
            GradientFunction::new(self.invariants.iter().copied().collect(), true, may_be_dead);
        let mut sweep =
            Sweep::new(Builder::new(pass, graph, Some(body)), self.paths, self.schedule);
        let (mut positions, mut nexts) = (Vec::new(), Vec::new());
        for &Variable { current, next, last: (last, dtype) } in &self.variables {
            let (seed, position) = sweep.builder.parameter(Source::Given(last), current, dtype)?;
            sweep.add(next, seed);
            positions.push((current, position));
        }
        sweep.run(self.frame)?;
        for &Variable { current, last: (_, dtype), .. } in &self.variables {
            let total =
                sweep.total(current)?.map_or_else(|| sweep.builder.zeros(current, dtype), Ok)?;
            nexts.push(sweep.builder.edge(total)?);
        }
        for &(inner, outer) in &self.invariants {
            let Some(part) = sweep.total(inner)? else { continue };
            let dtype = sweep.builder.fact(part)?.dtype;
            let (sum, position) =
                sweep.builder.parameter(Source::Zeros(outer, dtype), inner, dtype)?;
            let sum = sweep.builder.emit("AddN", &[sum, part], Attrs::default())?[0];
            nexts.push(sweep.builder.edge(sum)?);
            positions.push((inner, position));
        }
        let mut body = sweep.builder.into_function();
        positions.iter().zip(nexts).for_each(|(&(_, at), next)| body.parameters[at].next = next);
        if body.saved().is_empty() {
            body.save(pass, graph, self.tick)?;
        }
        Ok(Reversed { body, positions })
    }
}

impl Sweep<'_> {
    /// The gradient of a `While`.
    #[inline(never)]
    pub(super) fn repeat(
        &mut self,
        id: NodeId,
        vertex: &Vertex,
        upstream: &Gradients,
    ) -> Result<Gradients> {
        let (pass, node) = (self.builder.pass, &vertex.node);
        let function: &FunctionRef = node.attr("body")?;
        let (facts, varies) = variable_facts(self.builder.forward, vertex, function)?;
        let mut body = pass.open(self.builder.forward, function, &facts)?;
        let args = body.args.clone();
        let select =
            |keep: &dyn Fn(usize) -> bool| Vec::from_iter((0..args.len()).filter(|&at| keep(at)));
        let pick = |positions: Vec<usize>| Vec::from_iter(positions.into_iter().map(|at| args[at]));
        let xs = pick(select(&|at| self.paths.contains(vertex.inputs[at])));
        let ys = pick(select(&|at| varies[at] && upstream[at].is_some()));
        let back_edges: Vec<_> =
            select(&|at| varies[at]).into_iter().map(|at| (body.results[at], args[at])).collect();
        let paths = Paths::new(&body.graph, pass, &xs, &ys, &back_edges)?;

        let mut variables = Vec::new();
        for index in select(&|at| varies[at] && paths.contains(args[at])) {
            let last = self.last_gradient(upstream[index], Edge { node: id, index })?;
            variables.push(Variable { current: args[index], next: body.results[index], last });
        }
        // What passes through unchanged also has the gradient of its output.
        for at in select(&|at| !varies[at]) {
            upstream[at].into_iter().for_each(|gradient| self.add(vertex.inputs[at], gradient));
        }
        if variables.is_empty() {
            return Ok(Vec::new());
        }
        let iteration = Iteration {
            paths: &paths,
            schedule: &Schedule::of(body.graph.vertices(), &body.results)?,
            frame: Schedule::OUTERMOST,
            variables,
            invariants: select(&|at| !varies[at])
                .iter()
                .map(|&at| (args[at], vertex.inputs[at]))
                .collect(),
            tick: pass.constant(&mut body.graph, &Tensor::scalar(0)?, &[])?,
        };
        let reversed = pass.inside(&function.name, || iteration.reverse(pass, &mut body.graph))?;
        let lists = self.record(id, vertex, body, &facts, &reversed.body.saved())?;
        let gradients = self.unwind(reversed, lists)?;
        Ok(args.iter().map(|arg| gradients.get(arg).copied()).collect())
    }

    pub(super) fn last_gradient(
        &mut self,
        given: Option<TensorId>,
        last: Edge,
    ) -> Result<(TensorId, DType)> {
        let gradient = self.or_zeros(given, last)?;
        Ok((gradient, self.builder.fact(gradient)?.dtype))
    }

    /// Makes a `While` push each of `saved` on a list, and gives the lists.
    fn record(
        &mut self,
        id: NodeId,
        vertex: &Vertex,
        mut body: Opened,
        facts: &[Fact],
        saved: &[Edge],
    ) -> Result<Vec<Edge>> {
        let (pass, graph, node) = (self.builder.pass, &mut *self.builder.forward, &vertex.node);
        let items = saved.iter().map(|&edge| body.graph.fact(edge).cloned());
        let items = items.collect::<Result<Vec<_>>>()?;
        let lists: Vec<_> = items.iter().map(list_of).collect();
        for (&item, list) in saved.iter().zip(&lists) {
            let list = body.graph.add_argument(list)?;
            body.args.push(list);
            body.results.push(pass.apply(&mut body.graph, "TensorListPushBack", &[list, item])?);
        }
        let mut condition = pass.open(graph, node.attr("cond")?, facts)?;
        for list in &lists {
            condition.args.push(condition.graph.add_argument(list)?);
        }
        let mut attrs = node.attrs().clone();
        for (name, opened) in [("cond", condition), ("body", body)] {
            let new_name = format!("{}_forward", node.attr::<&FunctionRef>(name)?.name);
            attrs.set(name, function_attr(close(opened, &new_name, graph)?));
        }
        let empty = empty_lists(pass, graph, vertex, &items)?;
        pass.widen(graph, id, node.op(), attrs, &empty, lists)
    }

    /// Adds the backward loop. Gives the gradients of the variables' first values and of the
    /// invariants, by their tensors inside the forward loop.
    pub(super) fn unwind(
        &mut self,
        reversed: Reversed,
        lists: Vec<Edge>,
    ) -> Result<FxHashMap<Edge, TensorId>> {
        let (Reversed { body, positions }, pass) = (reversed, self.builder.pass);
        let inputs = self.builder.arguments(&body.parameters, lists)?;
        let (mut condition, mut shapes) = (Opened::default(), Vec::new());
        for parameter in &body.parameters {
            let (fact, graph) = (body.graph.fact(parameter.arg)?, &mut condition.graph);
            let arg = graph.add_argument(fact)?;
            if matches!(parameter.source, Source::Saved(_)) && condition.results.is_empty() {
                let length = pass.apply(graph, "TensorListLength", &[arg])?;
                let zero = pass.constant(graph, &Tensor::scalar(0)?, &[])?;
                condition.results.push(pass.apply(graph, "Greater", &[length, zero])?);
            }
            condition.args.push(arg);
            shapes.push(Attr::Shape(fact.shape.clone()));
        }
        let nexts = body.parameters.iter().map(|parameter| parameter.next).collect();
        let graph = &mut *self.builder.forward;
        let functions = [
            close(condition, "loop_gradient_condition", graph)?,
            close(body.into_opened(nexts), "loop_gradient_body", graph)?,
        ];
        let op = if any_stateful(&functions, graph) { "While" } else { "StatelessWhile" };
        let [condition, body] = functions.map(function_attr);
        let attrs = [("cond", condition), ("body", body), ("output_shapes", Attr::List(shapes))];
        let outputs = self.builder.emit(op, &inputs, attrs.into_iter().collect())?;
        Ok(positions.into_iter().map(|(edge, position)| (edge, outputs[position])).collect())
    }
}

/// For each variable of a `While`, what holds in every iteration, and whether it ever changes.
fn variable_facts(
    graph: &Graph,
    vertex: &Vertex,
    body: &FunctionRef,
) -> Result<(Vec<Fact>, Vec<bool>)> {
    let library = graph.library();
    let body = library.get(&body.name)?.instantiate(&body.attrs, library)?;
    ensure!(body.results.len() == vertex.inputs.len(), "the body must return every variable");
    let declared: Vec<PartialShape> = vertex.node.attr("output_shapes")?;
    let describe = |(index, (&input, &result)): (usize, (&Edge, &Edge))| {
        let fact = graph.fact(input)?;
        if origin(&body.vertices, result) == (Edge { node: index, index: 0 }) {
            return Ok((fact.clone(), false));
        }
        Ok((Fact::new(fact.dtype, declared.get(index).cloned().unwrap_or_default()), true))
    };
    vertex.inputs.iter().zip(&body.results).enumerate().map(describe).collect()
}

/// Lists for these `items`. They are in the same frame and branch as the inputs of `beside`.
pub fn empty_lists(
    pass: &Pass,
    graph: &mut Graph,
    beside: &Vertex,
    items: &[Fact],
) -> Result<Vec<Edge>> {
    let none = Attrs::default();
    let pivot =
        [pass.add(graph, "Identity", &beside.inputs[..1], &none, &beside.controls)?[0].node];
    let unbounded = pass.constant(graph, &Tensor::scalar(-1)?, &pivot)?;
    let list = |item: &Fact| {
        let sizes = Vec::from_iter(item.shape.signed());
        let shape = match item.shape.rank() {
            Some(rank) => {
                pass.constant(graph, &Tensor::from_ints(DType::I64, &[rank], &sizes)?, &pivot)?
            }
            None => unbounded,
        };
        let attrs = Attrs::from_iter([("element_dtype", Attr::Type(item.dtype))]);
        Ok(pass.add(graph, "EmptyTensorList", &[shape, unbounded], &attrs, &[])?[0])
    };
    items.iter().map(list).collect()
}
