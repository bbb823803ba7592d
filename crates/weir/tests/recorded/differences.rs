//! Checks the gradients of the cases against central differences, in double precision unless a case
//! has an op whose signature refuses that.
//!
//! Many cases sit on a kink or a tie on purpose, so each formula needs only one that agrees.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::RwLock;
use prost::Message;
use weir::{Request, RunOptions, Session, SessionOptions};
use weir_core::{Arena, DType, Result, Tensor};
use weir_graph::{Attr, Edge, Graph, NodeBuilder};
use weir_op::Context;
use weir_op::engine::cast::cast;
use weir_proto::attr_value::Value;
use weir_proto::{AttrValue, GraphDef};

use crate::fixture::{self, Case};
use crate::gradients::{differentiate, uncovered};
use crate::replay::{Verdict, graph_def, prepare};

/// Their gradients are by convention not their derivatives: rounding counts as a slope of one, a
/// sample moves with its distribution, and a warped image is warped back.
const CONVENTIONAL: &str = "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars \
    FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantize QuantizeAndDequantizeV2 \
    QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 RandomGamma StatelessRandomGammaV2 \
    StatelessRandomGammaV3 StatelessParameterizedTruncatedNormal ImageProjectiveTransformV2 \
    ImageProjectiveTransformV3";

fn wide(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 | DType::F32 => DType::F64,
        DType::Complex64 => DType::Complex128,
        other => other,
    }
}

fn as_type(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    cast(&Context::detached(&mut Arena::default()), tensor.clone(), dtype)
}

fn widen_number(number: &mut i32) {
    *number = DType::from_number(*number).map_or(*number, |dtype| wide(dtype) as i32);
}

fn widen_attr(attr: &mut AttrValue) {
    match &mut attr.value {
        Some(Value::Type(number)) => widen_number(number),
        Some(Value::List(list)) => list.r#type.iter_mut().for_each(widen_number),
        Some(Value::Tensor(proto)) => {
            let tensor = Tensor::from_proto(proto).unwrap();
            **proto = as_type(&tensor, wide(tensor.dtype())).unwrap().to_proto().unwrap();
        }
        _ => {}
    }
}

fn widen(graph: &mut GraphDef) {
    let functions = graph.library.iter_mut().flat_map(|library| &mut library.function);
    let mut nodes = Vec::from_iter(&mut graph.node);
    for function in functions {
        let signature = function.signature.as_mut().unwrap();
        let arguments = signature.input_arg.iter_mut().chain(&mut signature.output_arg);
        arguments.for_each(|argument| widen_number(&mut argument.r#type));
        nodes.extend(&mut function.node_def);
    }
    nodes.into_iter().flat_map(|node| node.attr.values_mut()).for_each(widen_attr);
}

/// A complex element is two numbers.
fn numbers(tensor: &Tensor) -> Result<Vec<f64>> {
    let tensor = as_type(tensor, wide(tensor.dtype()))?;
    Ok(tensor.bitcast(DType::F64, &[tensor.bytes()?.len() / 8])?.elements()?.to_vec())
}

fn dot(a: &Tensor, b: &Tensor) -> Result<f64> {
    Ok(numbers(a)?.iter().zip(numbers(b)?).map(|(a, b)| a * b).sum())
}

/// `tensor`, moved by `step` in a direction in which all elements differ.
fn moved(tensor: &Tensor, step: f64) -> Result<Tensor> {
    let shift = |(at, x): (usize, f64)| x + step * (1.3 * at as f64 + 0.4).sin();
    let all = Vec::from_iter(numbers(tensor)?.into_iter().enumerate().map(shift));
    as_type(
        &Tensor::new(&[all.len()], &all)?.bitcast(wide(tensor.dtype()), tensor.dims())?,
        tensor.dtype(),
    )
}

/// A tensor to vary by feeding it. A variable then takes the value from `assignment`.
struct Source {
    fed: Edge,
    value: Edge,
    assignment: Option<usize>,
    gradient: Option<Edge>,
}

fn source(graph: &mut Graph, x: &str, result: &str) -> Result<Source> {
    let (x, gradient) = (graph.find_output(x)?, graph.find_output(result).ok());
    let (port, held) =
        (graph.vertex(x.node)?.node.outputs()[x.index], graph.fact(x)?.handle.clone());
    let mut add = |op: &str, inputs: &[Edge]| {
        let mut builder = NodeBuilder::new(op, &format!("{op}_{}_of_{}", x.index, x.node));
        inputs.iter().for_each(|&input| _ = builder.input(input));
        if let Some(held) = held.as_ref().filter(|_| port.dtype == DType::Resource) {
            builder.attr("dtype", Attr::Type(held.dtype));
        }
        builder.finish(graph, weir::shapes())
    };
    let (read, assign) = match port.dtype {
        DType::Resource => ("ReadVariableOp", Some("AssignVariableOp")),
        _ => ("Identity", port.is_ref.then_some("Assign")),
    };
    let value = Edge { node: add(read, &[x])?, index: 0 };
    let assignment = assign.map(|op| add(op, &[x, value])).transpose()?;
    Ok(Source { fed: if assign.is_some() { value } else { x }, value, assignment, gradient })
}

/// Whether the first gradients of `case` predict how its results change with each source.
fn agrees(case: &Case, is_wide: bool) -> Verdict<bool> {
    let (step, tolerance) = if is_wide { (1e-6, 1e-6) } else { (4e-3, 1e-2) };
    let (form, first) = (&case.forms[0], &case.differentiations[0]);
    let (mut def, mut graph) = (GraphDef::decode(graph_def(case, form)?)?, Graph::default());
    if is_wide {
        widen(&mut def);
    }
    graph.import(&def.encode_to_vec().into(), weir::shapes())?;
    case.differentiations.iter().try_for_each(|recorded| differentiate(&mut graph, recorded))?;
    let calls = case
        .runs
        .iter()
        .map(|run| prepare(&graph, case, form, run))
        .collect::<Verdict<Vec<_>>>()?;
    let edges =
        |names: &[String]| names.iter().map(|it| graph.find_output(it)).collect::<Result<Vec<_>>>();
    let (ys, dys) = (edges(&first.ys)?, edges(&first.dys)?);
    let sources =
        first.xs.iter().zip(&first.results).map(|(x, result)| source(&mut graph, x, result));
    let mut sources = sources.collect::<Result<Vec<_>>>()?;
    // Some ops have a gradient for only some of their inputs.
    if sources.iter().any(|source| source.gradient.is_some()) {
        sources.retain(|source| source.gradient.is_some());
    }
    let options = SessionOptions { threads: 1, optimize: false, ..Default::default() };
    let session: Session = weir::new_session(Arc::new(RwLock::new(graph)), &options);

    for call in &calls {
        let run = |fetches: &[Edge], targets: &[usize], change: Option<(Edge, Tensor)>| {
            let given = |value: &Tensor| {
                as_type(value, if is_wide { wide(value.dtype()) } else { value.dtype() })
            };
            let fed = call
                .feeds
                .iter()
                .copied()
                .zip(call.values.iter().map(|value| given(value).unwrap()));
            let fed = std::collections::BTreeMap::from_iter(fed.chain(change));
            let (feeds, values): (Vec<_>, Vec<_>) = fed.into_iter().unzip();
            session.run(
                &Request { feeds: &feeds, fetches, targets },
                &values,
                &RunOptions::default(),
            )
        };
        if !call.targets.is_empty() {
            run(&[], &call.targets, None)?;
            continue;
        }
        let weights = run(&dys, &[], None)?;
        for Source { fed, value, assignment, gradient } in &sources {
            let start = run(&[*value], &[], None)?.remove(0);
            let total = |x: &Tensor| -> Result<f64> {
                let change = Some((*fed, x.clone()));
                let results = match assignment {
                    Some(node) => run(&[], &[*node], change).and_then(|_| run(&ys, &[], None)),
                    None => run(&ys, &[], change),
                };
                results?.iter().zip(&weights).map(|(y, weight)| dot(y, weight)).sum()
            };
            let (low, high) = (moved(&start, -step)?, moved(&start, step)?);
            let measured = total(&high)? - total(&low)?;
            total(&start)?;
            let predicted = match gradient {
                Some(edge) => run(&[*edge], &[], None)
                    .and_then(|it| Ok(dot(&it[0], &high)? - dot(&it[0], &low)?))?,
                None => 0.0,
            };
            let is_close =
                (measured - predicted).abs() <= tolerance * (predicted.abs() + 0.1 * step);
            if !is_close || start.is_empty() {
                return Ok(false);
            }
        }
        return Ok(true);
    }
    Ok(false)
}

#[test]
fn every_gradient_agrees_with_finite_differences() {
    let mut covered = BTreeSet::from_iter(CONVENTIONAL.split(' ').map(String::from));
    for case in fixture::load("").iter().filter(|case| !case.differentiations.is_empty()) {
        let is_new = case.differentiated_ops.iter().any(|op| !covered.contains(op));
        if is_new && agrees(case, true).or_else(|_| agrees(case, false)).unwrap_or(false) {
            covered.extend(case.differentiated_ops.clone());
        }
    }
    let missing = uncovered(covered);
    assert!(missing.is_empty(), "finite differences confirm no case of {missing:?}");
}
