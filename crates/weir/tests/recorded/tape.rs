//! Takes a case's gradients with tapes: op by op, and inside a trace.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use weir::SessionOptions;
use weir_core::{PartialShape, Result, error};
use weir_eager::{Context, ContextOptions, Handle};
use weir_graph::{Edge, Graph, NodeId, Vertex};
use weir_tracing::{Function, Mode, Tape, TapeOptions, Tracer, Value};

use crate::eager::{is_placeholder, runs_eagerly};
use crate::fixture::{self, Case};
use crate::gradients::uncovered;
use crate::replay::{Call, Verdict, build, check_calls, graph_def};

/// One run. Each order of gradient has a tape, and the outermost has the highest.
struct Run<'a> {
    graph: &'a Graph,
    mode: Mode,
    tapes: Vec<Arc<Tape>>,
    sources: Vec<Edge>,
    values: BTreeMap<Edge, Value>,
    done: Vec<NodeId>,
}

impl Run<'_> {
    fn value(&mut self, edge: Edge) -> Result<Value> {
        if !self.values.contains_key(&edge) {
            self.execute(edge.node)?;
        }
        self.values.get(&edge).cloned().ok_or_else(|| error!(NotFound, "{edge:?} has no value"))
    }

    fn named(&mut self, graph: &Graph, names: &[String]) -> Result<Vec<Value>> {
        names.iter().map(|name| self.value(graph.find_output(name)?)).collect()
    }

    fn define(&mut self, edge: Edge, value: Value) -> Result<()> {
        if self.sources.contains(&edge) {
            self.tapes.iter().try_for_each(|tape| tape.watch(&value))?;
        }
        self.values.insert(edge, value);
        Ok(())
    }

    fn execute(&mut self, id: NodeId) -> Result<()> {
        let Vertex { node, inputs, controls } = self.graph.vertex(id)?;
        if self.done.contains(&id) || is_placeholder(node.op()) {
            return Ok(());
        }
        self.done.push(id);
        controls.iter().try_for_each(|&control| self.execute(control))?;
        let inputs = inputs.iter().map(|&input| self.value(input)).collect::<Result<Vec<_>>>()?;
        let call = weir_tracing::Call {
            attrs: node.attrs().clone(),
            ..weir_tracing::Call::new(node.op())
        };
        let mut outputs = self.mode.apply(&call, &inputs, usize::MAX)?.into_iter().enumerate();
        outputs.try_for_each(|(index, output)| self.define(Edge { node: id, index }, output))
    }
}

/// The gradients stand in for the nodes that the case's runs fetch.
fn run(
    [graph, named]: [&Graph; 2],
    case: &Case,
    call: &Call,
    mode: Mode,
    fed: Vec<Value>,
) -> Result<Vec<Value>> {
    let orders = if call.targets.is_empty() { &case.differentiations[..] } else { &[] };
    let tapes = orders.iter().map(|_| Tape::new(mode.clone(), TapeOptions::default())).collect();
    let sources = case.differentiations[0].xs.iter().map(|x| graph.find_output(x));
    let sources = sources.collect::<Result<_>>()?;
    let mut run = Run { graph, mode, tapes, sources, values: BTreeMap::new(), done: Vec::new() };
    call.feeds.iter().zip(fed).try_for_each(|(&edge, value)| run.define(edge, value))?;
    call.targets.iter().try_for_each(|&node| run.execute(node))?;
    for order in orders {
        let (xs, ys, dys) = (
            run.named(named, &order.xs)?,
            run.named(named, &order.ys)?,
            run.named(named, &order.dys)?,
        );
        let tape = run.tapes.pop().unwrap();
        let targets = Vec::from_iter(ys.into_iter().zip(dys.into_iter().map(Some)));
        for (gradient, name) in tape.gradients(&targets, &xs)?.into_iter().zip(&order.results) {
            match gradient {
                Some(gradient) if !name.is_empty() => {
                    run.values.insert(named.find_output(name)?, tape.dense(gradient)?);
                }
                None if name.is_empty() => {}
                _ => return Err(error!(Internal, "'{name}' differs in whether it has a gradient")),
            }
        }
    }
    call.fetches.iter().map(|&edge| run.value(edge)).collect()
}

fn trace(
    context: &Arc<Context>,
    fed: &[Value],
    body: impl FnOnce(Vec<Value>) -> Result<Vec<Value>>,
) -> Result<Function> {
    let tracer = Tracer::begin("case", context);
    let parameter = |value: &Value| {
        tracer.add_parameter(value.dtype(), PartialShape::known(value.tensor()?.dims()))
    };
    let results = body(fed.iter().map(parameter).collect::<Result<_>>()?)?;
    Function::of(tracer.finish(&results)?, context)
}

/// Whether the case can run without a graph.
fn replay(case: &Case, is_traced: bool) -> Verdict<bool> {
    let (mut graph, form) = (Graph::default(), &case.forms[0]);
    graph.import(&graph_def(case, form)?, weir::shapes())?;
    if !graph.vertices().iter().all(|vertex| runs_eagerly(vertex.node.op())) {
        return Ok(false);
    }
    let session = SessionOptions { threads: 1, ..Default::default() };
    let context = weir::new_context(&ContextOptions { session, ..Default::default() });
    graph.library().iter().try_for_each(|function| context.add_function(function.clone()))?;
    // This copy never runs. It gives the tapes' results their names.
    let (named, calls) = build(case, form)?;
    let mut functions = BTreeMap::new();
    check_calls(&calls, &case.tolerance, |call, values| {
        let fed = Vec::from_iter(values.iter().cloned().map(Handle::new));
        let body = |fed| run([&graph, &named], case, call, Mode::current(&context), fed);
        let results = match functions.entry(std::ptr::from_ref(call)) {
            _ if !is_traced => body(fed),
            Entry::Occupied(known) => Function::call(known.get(), &fed),
            Entry::Vacant(place) => place.insert(trace(&context, &fed, body)?).call(&fed),
        };
        results?.iter().map(|result| result.tensor()).collect()
    })?;
    Ok(true)
}

#[test]
fn tapes_agree_with_tensorflow() {
    let selection = std::env::var("WEIR_CASES").unwrap_or_default();
    let (mut covered, mut failures) = (Vec::new(), String::new());
    for case in fixture::load(&selection).iter().filter(|it| !it.differentiations.is_empty()) {
        for is_traced in [false, true] {
            match replay(case, is_traced) {
                Ok(true) => covered.extend(case.differentiated_ops.clone()),
                Ok(false) => {}
                Err(cause) => {
                    failures += &format!("\n{}\n    [traced: {is_traced}] {cause}", case.name)
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
    let mut missing = uncovered(covered.into_iter().collect());
    missing.retain(|op| selection.is_empty() && runs_eagerly(op) && !op.contains("TensorArray"));
    assert!(missing.is_empty(), "no case takes a tape through {missing:?}");
}
