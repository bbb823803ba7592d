//! The ways by which a spoiled node reaches its op. Any status will do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir::{GradientRequest, SessionOptions};
use weir_core::{Arena, Code, DType, PartialShape, Result, Sandbox, Tensor};
use weir_fuzz::Fuzzer;
use weir_graph::{Attr, Edge, Fact, Graph, Input, NodeBuilder, Port, Vertex};
use weir_op::{Context, Interruptions, Task};

use super::BUDGET;
use super::specimen::{Operand, Specimen, Trial, run, session};
use super::spoil::Spoiler;
use crate::fixture::{Case, Declaration, Feed, Form};
use crate::gradients::differentiate;
use crate::replay::{Call, graph_def, prepare};

/// These end waits and endless loops. Whether they strike decides nothing.
const RUN_TIMEOUT: Duration = Duration::from_millis(100);
const WAIT_TIMEOUT: Duration = Duration::from_millis(1);

pub fn task() -> Task {
    SessionOptions::with_threads(1).task(Arc::default)
}

/// Calls the shape function on constants, and again with only `claims` in place of some.
pub fn infer(Trial { node, operands }: &Trial, claims: &[PartialShape], random: &mut Fuzzer) {
    for is_vague in [false, true] {
        let fact = |((operand, port), claim): ((&Operand, &Port), &PartialShape)| {
            let (value, dtype) = (&operand.value, operand.value.dtype());
            let is_claimed = is_vague && random.below(3) > usize::from(dtype.is_index());
            let mut fact =
                if is_claimed { Fact::new(dtype, claim.clone()) } else { Fact::of(value) };
            if operand.is_variable && !port.is_ref {
                fact = Fact::holding(dtype, fact.shape);
            }
            fact.dtype = port.dtype;
            fact
        };
        let facts: Vec<Fact> = operands.iter().zip(node.inputs()).zip(claims).map(fact).collect();
        _ = weir::shapes().infer(node, &Vec::from_iter(&facts), &Default::default());
    }
}

/// Calls the kernel whatever the shape function would say, as eager execution does, and says
/// whether it succeeded.
pub fn call(Trial { node, operands }: &Trial, task: &Task) -> bool {
    let Ok(inputs) = operands.iter().map(Operand::tensor).collect::<Result<Vec<_>>>() else {
        return false;
    };
    let Some(op) = weir::registry().find(node.op()) else { return false };
    let Ok(kernel) = (op.kernel)(node) else { return false };
    // A long pattern, once compiled, may have taken the budget already.
    let had_room = Sandbox::admits(BUDGET / 2);
    let deadline = Instant::now() + if op.is_blocking { WAIT_TIMEOUT } else { RUN_TIMEOUT };
    let interruptions = Interruptions { deadline: Some(deadline), ..Default::default() };
    let (device, mut arena) = (&task.devices()[0], Arena::default());
    let outputs = kernel.call(&Context::new(task, device, interruptions, &mut arena), inputs);
    let used = Sandbox::current().map_or(0, |sandbox| sandbox.used());
    assert!(used < 4 * BUDGET, "the kernel holds {used} bytes, far over the budget");
    let is_exhausted = outputs.as_ref().is_err_and(|error| error.code() == Code::ResourceExhausted);
    // This one resizes its images before it looks at the filter.
    let is_excused = node.op() == "FusedResizeAndPadConv2D";
    if is_exhausted && had_room && !is_excused && !operands.iter().any(Operand::is_handle) {
        // With no budget, the kernel would have filled that memory.
        let facts = Vec::from_iter(operands.iter().map(|operand| Fact::of(&operand.value)));
        let facts = (op.shape)(node, &Vec::from_iter(&facts)).unwrap_or_default();
        let is_empty = |fact: &Fact| fact.shape.element_count() == Some(0);
        assert!(facts.is_empty() || !facts.iter().all(is_empty), "an empty result takes memory");
    }
    outputs.is_ok()
}

/// Puts the node in place of the specimen's, and runs the case with and without the optimizer.
pub fn in_graph(trial: &Trial, specimen: &Specimen, spoiler: &mut Spoiler) {
    let (mut graph, mut calls) = (specimen.graph.clone(), specimen.calls.clone());
    let mut fed = Vec::new();
    let Ok(id) = add(trial, specimen, &mut graph, &mut fed, spoiler) else { return };
    let outputs = (0..trial.node.outputs().len().min(8)).map(|index| Edge { node: id, index });
    let outputs: Vec<Edge> = outputs.collect();
    for &output in &outputs {
        let old = Edge { node: specimen.id, ..output };
        let consumers: Vec<Input> = graph.consumers(old).unwrap_or_default().to_vec();
        consumers.into_iter().for_each(|it| drop(graph.update_edge(output, it, weir::shapes())));
    }
    let moved = |node: &mut usize| *node = if *node == specimen.id { id } else { *node };
    for call in &mut calls {
        call.fetches.iter_mut().for_each(|edge| moved(&mut edge.node));
        call.targets.iter_mut().for_each(moved);
        call.feeds.extend(fed.iter().map(|(edge, _)| edge));
        call.values.extend(fed.iter().map(|(_, value)| value.clone()));
    }
    calls[specimen.turn].targets.push(id);

    let is_smooth = |edge: &&Edge| {
        use DType::*;
        matches!(
            graph.port(**edge).unwrap().dtype,
            F16 | F32 | F64 | Complex64 | Variant | Resource
        )
    };
    let smooth = |edges: &[Edge]| Vec::from_iter(edges.iter().filter(is_smooth).copied());
    let (ys, xs) = (smooth(&outputs), smooth(&graph.vertices()[id].inputs));
    let request = GradientRequest { ys: &ys, xs: &xs, ..Default::default() };
    if let Ok(gradients) = weir::add_gradients(&mut graph, &request) {
        let fetches = gradients.into_iter().flatten().collect();
        let backward = Call { fetches, targets: Vec::new(), ..calls[specimen.turn].clone() };
        calls.insert(specimen.turn + 1, backward);
    }
    run_all(&graph, &calls);
}

/// Gives the whole case other inputs, as constants where its form has those. So gradients and fusions
/// meet them too, and believe what is claimed of them.
pub fn with_inputs(values: &[Tensor], claims: &[PartialShape], specimen: &Specimen) {
    let (valid, mut graph) = (specimen.case, Graph::default());
    let feed = |(input, value): (&Feed, &Tensor)| Feed {
        name: input.name.clone(),
        value: value.to_proto().ok(),
    };
    let inputs = valid.inputs.iter().zip(values).map(feed).collect();
    let case = Case { graph_def: valid.graph_def.clone(), inputs, ..Case::default() };
    let declared = |(how, claim): (&Declaration, &PartialShape)| Declaration {
        shape: how.shape.as_ref().map(|_| claim.to_proto()),
    };
    let form = Form {
        inputs: specimen.form.inputs.iter().zip(claims).map(declared).collect(),
        ..Form::default()
    };
    let built = graph.import(&graph_def(&case, &form).unwrap(), weir::shapes()).and_then(|()| {
        valid.differentiations.iter().try_for_each(|it| differentiate(&mut graph, it))
    });
    if built.is_ok() {
        let calls = valid.runs.iter().filter_map(|run| prepare(&graph, &case, &form, run).ok());
        run_all(&graph, &Vec::from_iter(calls));
    }
}

fn run_all(graph: &Graph, calls: &[Call]) {
    for optimize in [false, true] {
        let session = session(graph, optimize, RUN_TIMEOUT);
        for call in calls {
            if run(&session, call).is_err_and(|error| error.code() == Code::DeadlineExceeded) {
                break;
            }
        }
    }
}

/// Each spoiled operand becomes a constant or is fed.
fn add(
    trial @ Trial { node, operands }: &Trial,
    specimen: &Specimen,
    graph: &mut Graph,
    fed: &mut Vec<(Edge, Tensor)>,
    spoiler: &mut Spoiler,
) -> Result<usize> {
    let original = &specimen.graph.vertices()[specimen.id];
    let (claims, mut inputs) = (spoiler.claims(&trial.values()), Vec::new());
    for (index, (operand, port)) in operands.iter().zip(node.inputs()).enumerate() {
        let reference = original.inputs.get(index).filter(|_| port.is_ref).copied();
        if let Some(edge) = operand.source.or(reference) {
            inputs.push(edge);
            continue;
        }
        let (name, value) = (format!("spoiled/{index}"), operand.tensor()?);
        let is_constant = !operand.is_handle() && spoiler.random.below(2) == 0;
        let mut source = NodeBuilder::new(if is_constant { "Const" } else { "Placeholder" }, &name);
        source.attr("dtype", Attr::Type(value.dtype()));
        match is_constant {
            true => source.attr("value", Attr::tensor(&value)?),
            false => source.attr("shape", Attr::Shape(claims[index].clone())),
        };
        let edge = Edge { node: source.finish(graph, weir::shapes())?, index: 0 };
        fed.extend((!is_constant).then_some((edge, value)));
        inputs.push(edge);
    }
    let mut node = node.clone();
    node.name = "spoiled".into();
    let vertex = Vertex { node: node.into(), inputs, controls: original.controls.clone() };
    graph.add(vertex, weir::shapes())
}
