//! Takes one case through every form of its inputs and every kind of session.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::sync::Arc;

use parking_lot::RwLock;
use prost::Message;
use weir::{Request, RunOptions, SessionOptions, SharedGraph, Trace};
use weir_core::{Bytes, Code, PartialShape, Tensor};
use weir_graph::{Edge, Fact, Graph, NodeId};
use weir_proto::attr_value::Value;
use weir_proto::{AttrValue, GraphDef, NodeDef, wire};

use crate::compare::compare;
use crate::eager::{Interpreter, Sample, Samples};
use crate::fixture::{Case, Form, Run, Tolerance};
use crate::gradients::differentiate;

/// The error is the first way in which we differ from TensorFlow.
pub type Verdict<T = ()> = Result<T, Box<dyn Error>>;

/// One recorded run, in terms of an imported graph.
#[derive(Clone)]
pub struct Call {
    pub feeds: Vec<Edge>,
    pub values: Vec<Tensor>,
    pub fetches: Vec<Edge>,
    pub targets: Vec<NodeId>,
    /// For the first pass and for the second: the outputs, or the status code.
    pub outcomes: [Result<Vec<Tensor>, i32>; 2],
}

pub fn replay(case: &Case) -> Verdict {
    case.forms.iter().try_for_each(|form| {
        replay_form(case, form).map_err(|cause| format!("[{}] {cause}", form.name).into())
    })
}

/// Adds a sample of each op that has none yet. A graph that cannot run one op at a time passes.
pub fn replay_eagerly(case: &Case, samples: &mut Samples) -> Verdict {
    let Some(form) = case.forms.iter().find(|form| !form.is_refused) else { return Ok(()) };
    let (graph, calls) = build(case, form)?;
    for node in graph.vertices().iter().map(|vertex| &vertex.node).filter(|_| case.has_success()) {
        samples.entry(node.op().into()).or_insert(Sample { node: node.clone(), inputs: None });
    }
    let fails = calls.iter().any(|call| call.outcomes[0].is_err());
    let Some(mut interpreter) = Interpreter::new(&graph, fails, samples)? else { return Ok(()) };
    check_calls(&calls, &case.tolerance, |call, values| interpreter.run(call, values))
}

/// The fusions and the plain ops that the case's runs execute, with its inputs as it declares them.
pub fn steps(case: &Case) -> Verdict<BTreeSet<String>> {
    let (graph, calls) = build(case, &case.forms[0])?;
    let options = SessionOptions { optimize: true, ..Default::default() };
    let session = weir::new_session(Arc::new(RwLock::new(graph)), &options);
    let mut trace = Trace::default();
    for Call { feeds, values, fetches, targets, .. } in &calls {
        let request = Request { feeds, fetches, targets };
        session.run_traced(&request, values, &RunOptions::default(), &mut trace)?;
    }
    Ok(trace.steps.iter().map(|step| step.fusion.unwrap_or(step.node.op()).into()).collect())
}

fn replay_form(case: &Case, form: &Form) -> Verdict {
    let mut graph = Graph::default();
    match (graph.import(&graph_def(case, form)?, weir::shapes()), form.is_refused) {
        (Ok(()), false) => {}
        (Ok(()), true) => return Err("TensorFlow refuses this graph, but we accept it".into()),
        (Err(error), true) if error.code() == Code::InvalidArgument => return Ok(()),
        (Err(error), _) => return Err(format!("the import fails with {error:?}").into()),
    }
    case.differentiations.iter().try_for_each(|recorded| differentiate(&mut graph, recorded))?;
    let calls = case.runs.iter().map(|run| prepare(&graph, case, form, run));
    let calls = calls.collect::<Verdict<Vec<_>>>()?;
    for (run, call) in case.runs.iter().zip(&calls) {
        check_facts(&graph, form, run, call, &case.tolerance)?;
    }
    let graph = Arc::new(RwLock::new(graph));
    for (optimize, threads) in [(false, 1), (false, 2), (true, 1), (true, 2)] {
        let options = SessionOptions { threads, optimize, cpu_count: 4, ..Default::default() };
        check_session(&graph, &options, &calls, &case.tolerance)
            .map_err(|cause| format!("[optimize: {optimize}, threads: {threads}] {cause}"))?;
    }
    Ok(())
}

/// The case's graph with its gradients, and its runs.
pub fn build(case: &Case, form: &Form) -> Verdict<(Graph, Vec<Call>)> {
    let mut graph = Graph::default();
    graph.import(&graph_def(case, form)?, weir::shapes())?;
    case.differentiations.iter().try_for_each(|recorded| differentiate(&mut graph, recorded))?;
    let calls = case.runs.iter().map(|run| prepare(&graph, case, form, run));
    let calls = calls.collect::<Verdict<Vec<_>>>()?;
    Ok((graph, calls))
}

/// The case's graph with its inputs as `form` declares them. Other nodes keep their bytes.
pub fn graph_def(case: &Case, form: &Form) -> Verdict<Bytes> {
    let mut encoded = Vec::new();
    for field in wire::fields(&case.graph_def)? {
        let node = field.payload.filter(|_| field.number == 1).map(NodeDef::decode).transpose()?;
        let index = |node: &NodeDef| case.inputs.iter().position(|input| input.name == node.name);
        let Some((Some(index), mut node)) = node.map(|node| (index(&node), node)) else {
            encoded.extend_from_slice(&field.encoded);
            continue;
        };
        let (key, value) = match form.inputs[index].shape.clone() {
            Some(shape) => ("shape", Some(Value::Shape(shape))),
            None => {
                node.op = "Const".into();
                ("value", case.inputs[index].value.clone().map(Box::new).map(Value::Tensor))
            }
        };
        node.attr.remove("shape");
        node.attr.insert(key.into(), AttrValue { value });
        GraphDef { node: vec![node], ..Default::default() }.encode(&mut encoded)?;
    }
    Ok(encoded.into())
}

pub fn prepare(graph: &Graph, case: &Case, form: &Form, run: &Run) -> Verdict<Call> {
    let placeholders = case.inputs.iter().zip(&form.inputs).filter(|(_, how)| how.shape.is_some());
    let mut fed = BTreeMap::new();
    for feed in placeholders.map(|(input, _)| input).chain(&run.feeds) {
        let edge = graph.find_output(&feed.name)?;
        match &feed.value {
            Some(value) => fed.insert(edge, Tensor::from_proto(value)?),
            None => fed.remove(&edge),
        };
    }
    let (feeds, values) = fed.into_iter().unzip();
    let outcome = |pass: usize| -> Verdict<_> {
        let outcome = &run.outcomes[pass.min(run.outcomes.len() - 1)];
        let outputs = outcome.outputs.iter().map(Tensor::from_proto).collect::<Result<_, _>>()?;
        Ok(if outcome.code == 0 { Ok(outputs) } else { Err(outcome.code) })
    };
    let fetches = run.fetches.iter().map(|name| graph.find_output(name));
    let targets = run.targets.iter().map(|name| graph.find(name).ok_or("a target is missing"));
    Ok(Call {
        feeds,
        values,
        fetches: fetches.collect::<Result<_, _>>()?,
        targets: targets.collect::<Result<_, _>>()?,
        outcomes: [outcome(0)?, outcome(1)?],
    })
}

/// What we infer must be true of the outputs, and say at least what TensorFlow rightly infers.
fn check_facts(graph: &Graph, form: &Form, run: &Run, call: &Call, within: &Tolerance) -> Verdict {
    for (&edge, value) in call.feeds.iter().zip(&call.values) {
        let is_placeholder = graph.vertex(edge.node)?.node.op().starts_with("Placeholder");
        if !is_placeholder || !graph.fact(edge)?.shape.admits(value.dims()) {
            // Such a feed overrules the graph, so the graph promises nothing.
            return Ok(());
        }
    }
    for outputs in call.outcomes.iter().flatten() {
        for ((name, &edge), output) in run.fetches.iter().zip(&call.fetches).zip(outputs) {
            let ours = graph.fact(edge)?;
            if !is_true(ours, output, within) {
                return Err(format!("we infer {ours:?} for {name}, which is {output:?}").into());
            }
            // Of gradients, no shapes are recorded. Internal ops get theirs when they are expanded.
            if form.shapes.is_empty()
                || graph.vertices().iter().any(|it| it.node.op().starts_with('_'))
            {
                continue;
            }
            let inferred = form.shapes.iter().find(|inferred| inferred.fetch == *name);
            let theirs = PartialShape::from_proto(&inferred.ok_or("a shape is missing")?.shape)?;
            if theirs.admits(output.dims()) && ours.shape.merge(&theirs)? != ours.shape {
                let ours = &ours.shape;
                return Err(format!("we infer {ours} for {name}, and TensorFlow {theirs}").into());
            }
        }
    }
    Ok(())
}

fn is_true(fact: &Fact, output: &Tensor, tolerance: &Tolerance) -> bool {
    let ints = fact.partial_ints().zip(output.to_ints().ok()).filter(|_| !tolerance.ignores_values);
    fact.dtype == output.dtype()
        && fact.shape.admits(output.dims())
        && fact.value().is_none_or(|value| compare(value, output, tolerance).is_ok())
        && ints.is_none_or(|(known, all)| {
            known.iter().zip(all).all(|(known, int)| known.is_none_or(|known| known == int))
        })
}

fn check_session(
    graph: &SharedGraph,
    options: &SessionOptions,
    calls: &[Call],
    tolerance: &Tolerance,
) -> Verdict {
    let session = weir::new_session(graph.clone(), options);
    check_calls(calls, tolerance, |Call { feeds, fetches, targets, .. }, values| {
        session.run(&Request { feeds, fetches, targets }, values, &RunOptions::default())
    })
}

pub fn check_calls(
    calls: &[Call],
    tolerance: &Tolerance,
    mut run: impl FnMut(&Call, &[Tensor]) -> weir_core::Result<Vec<Tensor>>,
) -> Verdict {
    let mut results = Vec::new();
    for call in calls.iter().chain(calls) {
        let values = call.values.iter().map(Tensor::copy).collect::<Result<Vec<_>, _>>()?;
        results.push((run(call, &values), values));
    }
    // Judged only now, because a later run must not change what an earlier one took or gave.
    for (index, (result, values)) in results.into_iter().enumerate() {
        let call = &calls[index % calls.len()];
        let verdict = match (result, &call.outcomes[index / calls.len()]) {
            _ if values != call.values => Err("a fed tensor was changed".into()),
            (Ok(ours), Ok(expected)) => check_outputs(&ours, expected, tolerance),
            (Err(error), &Err(code)) if error.code() as i32 == code => Ok(()),
            (ours, Err(code)) => Err(format!("got {ours:?}, but expected status code {code}")),
            (Err(error), Ok(_)) => Err(format!("failed with {error:?}")),
        };
        verdict.map_err(|cause| format!("run {index}: {cause}"))?;
    }
    Ok(())
}

fn check_outputs(ours: &[Tensor], expected: &[Tensor], within: &Tolerance) -> Result<(), String> {
    assert_eq!(ours.len(), expected.len());
    ours.iter().zip(expected).enumerate().try_for_each(|(index, (ours, expected))| {
        compare(ours, expected, within).map_err(|cause| format!("output {index}: {cause}"))
    })
}
