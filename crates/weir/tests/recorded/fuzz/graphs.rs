//! GraphDefs and FunctionDefs, and the languages in their attributes.

use prost::Message;
use weir::{GradientRequest, SessionOptions};
use weir_core::Bytes;
use weir_fuzz::{Fuzzer, describe, tally};
use weir_graph::{Function, Graph};
use weir_proto::attr_value::Value;
use weir_proto::{FunctionDef, GraphDef, NodeDef};

use super::{Damage, MESSAGE, imported, make_all, session, sound_calls, sound_cases, untrusted};
use crate::fixture::Case;
use crate::gradients::differentiate;
use crate::replay;

const MOST_RUNS: usize = 6;

/// Takes a graph through all that a host does with one, and says whether its runs succeed.
fn exercise(fuzzer: &mut Fuzzer, case: &Case, graph_def: &Bytes) -> bool {
    let Ok(mut graph) = imported(graph_def) else { return false };
    graph.to_string();
    _ = imported(&graph.export().into());
    case.differentiations.iter().for_each(|recorded| _ = differentiate(&mut graph, recorded));
    let mut calls = Vec::from_iter(sound_calls(&graph, case).take(MOST_RUNS));
    if let Some(call) = calls.last_mut().filter(|_| fuzzer.below(4) == 0) {
        let request = GradientRequest { ys: &call.fetches, xs: &call.feeds, ..Default::default() };
        let gradients = weir::add_gradients(&mut graph, &request).unwrap_or_default();
        call.fetches.extend(gradients.into_iter().flatten());
    }
    let options = SessionOptions { optimize: fuzzer.below(4) > 0, ..untrusted() };
    make_all(&session(graph, &options), &calls)
}

fn fuzz(rounds: u64, cases: fn() -> Vec<Case>, edit: impl Fn(&mut Fuzzer, &mut GraphDef) + Send) {
    weir_fuzz::run(rounds, move || {
        let cases = cases();
        move |fuzzer| {
            let case = fuzzer.pick(&cases);
            describe(&case.name);
            let form = fuzzer.pick(&case.forms);
            let mut def = GraphDef::decode(replay::graph_def(case, form).unwrap()).unwrap();
            edit(fuzzer, &mut def);
            tally(exercise(fuzzer, case, &def.encode_to_vec().into()));
        }
    });
}

/// Has `message` stay as it is if no damage to it can be decoded.
fn damage<M: Message + Default>(fuzzer: &mut Fuzzer, message: &mut M) {
    let encoded = message.encode_to_vec().into();
    if let Some(damaged) = (0..8).find_map(|_| M::decode(fuzzer.damage_message(&encoded)).ok()) {
        *message = damaged;
    }
}

/// Changes one of `nodes`, mostly with parts of another or of those `elsewhere`.
fn edit_node(fuzzer: &mut Fuzzer, nodes: &mut [NodeDef], elsewhere: &[NodeDef]) {
    if nodes.is_empty() {
        return;
    }
    let (other, stranger) = (fuzzer.pick(nodes).clone(), fuzzer.pick(elsewhere));
    let node = &mut nodes[fuzzer.below(nodes.len())];
    let (input, attr) = (fuzzer.below(node.input.len()), fuzzer.below(node.attr.len()));
    let namesakes =
        |name: &String| Vec::from_iter(elsewhere.iter().filter_map(|node| node.attr.get(name)));
    match (fuzzer.below(12), node.input.get_mut(input), node.attr.iter_mut().nth(attr)) {
        (0, Some(input), _) => *input = other.name,
        (1 | 2, Some(input), _) if !other.input.is_empty() => {
            input.clone_from(fuzzer.pick(&other.input));
        }
        (3, ..) => node.input.push(format!("^{}", other.name)),
        (4, ..) => node.op.clone_from(&stranger.op),
        (5, ..) => (node.op, node.attr) = (stranger.op.clone(), stranger.attr.clone()),
        (6, _, Some((name, value))) if let all @ [_, ..] = &namesakes(name)[..] => {
            value.clone_from(*fuzzer.pick(all));
        }
        (7..=10, _, Some((_, value))) => damage(fuzzer, value),
        _ => damage(fuzzer, node),
    }
}

fn functions(def: &mut GraphDef) -> &mut [FunctionDef] {
    &mut def.library.get_or_insert_default().function
}

fn edit_graph(fuzzer: &mut Fuzzer, def: &mut GraphDef) {
    let mut nodes = def.node.clone();
    nodes.extend(functions(def).iter().flat_map(|function| function.node_def.clone()));
    for _ in 0..=fuzzer.below(2) {
        let choice = fuzzer.below(2 * functions(def).len());
        match (fuzzer.below(6), functions(def).get_mut(choice)) {
            (0, Some(function)) => damage(fuzzer, function),
            (_, Some(function)) => edit_node(fuzzer, &mut function.node_def, &nodes),
            _ => edit_node(fuzzer, &mut def.node, &nodes),
        }
    }
}

/// An edit of the string that one node has as this attribute.
fn in_attr(name: &str, damage: Damage) -> impl Fn(&mut Fuzzer, &mut GraphDef) + Send {
    move |fuzzer, def| {
        let values = def.node.iter_mut().filter_map(|node| node.attr.get_mut(name)?.value.as_mut());
        let mut values = Vec::from_iter(values);
        let place = fuzzer.below(values.len());
        if let Some(Value::S(string)) = values.get_mut(place) {
            *string = damage(fuzzer, string);
        }
    }
}

fn cases_with(op: &str, selection: &str) -> Vec<Case> {
    let mut cases = sound_cases(selection);
    cases.retain(|case| case.ops().any(|own| own == op));
    cases
}

#[test]
fn damaged_graphs() {
    fuzz(400, || sound_cases(""), edit_graph);
}

#[test]
fn damaged_functions_and_loops() {
    fuzz(200, || sound_cases("control,functional,gradients_control,data_"), edit_graph);
}

/// Unlike the others, this also damages what our schema does not know.
#[test]
fn damaged_encodings_of_graphs() {
    weir_fuzz::run(200, || {
        let cases = sound_cases("array_shapes,control,functional,state_variables");
        move |fuzzer| {
            let case = fuzzer.pick(&cases);
            describe(&case.name);
            let damaged = MESSAGE(fuzzer, &case.graph_def);
            tally(exercise(fuzzer, case, &damaged));
            let intact = imported(&case.graph_def).unwrap();
            for function in intact.library().iter().take(1) {
                let Ok(function) = Function::decode(MESSAGE(fuzzer, function.encoded())) else {
                    continue;
                };
                function.to_string();
                _ = function.instantiate(&Default::default(), Graph::default().library());
            }
        }
    });
}

#[test]
fn damaged_stablehlo() {
    let damage: Damage = |fuzzer, module| match fuzzer.below(8) {
        0 => fuzzer.damage(module),
        _ => fuzzer.nudge(module),
    };
    fuzz(500, || sound_cases("jax_"), in_attr("module", damage));
}

#[test]
fn damaged_einsum_equations() {
    let damage: Damage = |fuzzer, equation| {
        let (start, new) = (fuzzer.below(equation.len()), fuzzer.below(equation.len()));
        let letter = &equation[new..=new];
        let new = *fuzzer.pick(&[letter, letter, b"", b"z", b"...", b",", b"->", b"\xc3\xa9"]);
        [&equation[..start], new, &equation[start + fuzzer.below(2)..]].concat().into()
    };
    let cases = || cases_with("Einsum", "math_products,gradients_math");
    fuzz(200, cases, in_attr("equation", damage));
}

#[test]
fn damaged_descriptors() {
    const SCHEME: &[u8] = b"bytes://";
    let damage: Damage = |fuzzer, source| {
        [SCHEME, &fuzzer.damage_message(&source.slice(SCHEME.len()..))].concat().into()
    };
    fuzz(40, || sound_cases("parse_messages"), in_attr("descriptor_source", damage));
}
