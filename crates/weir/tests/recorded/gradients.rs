//! Adds the gradients that a case asks for, and checks which ops have one.

use std::collections::{BTreeMap, BTreeSet};

use weir::GradientRequest;
use weir_core::{Result, ensure};
use weir_graph::{Graph, NodeBuilder};
use weir_op::gradient::Gradient;

use crate::fixture::{self, Differentiation};

/// Each gradient passes through a node of the name that the case's runs fetch.
pub fn differentiate(graph: &mut Graph, recorded: &Differentiation) -> Result<()> {
    let find = |names: &[String]| {
        names.iter().map(|name| graph.find_output(name)).collect::<Result<Vec<_>>>()
    };
    let (ys, xs, dys) = (find(&recorded.ys)?, find(&recorded.xs)?, find(&recorded.dys)?);
    let request = GradientRequest { ys: &ys, xs: &xs, dys: Some(&dys), prefix: None };
    let gradients = weir::add_gradients(graph, &request)?;
    for ((gradient, name), x) in gradients.into_iter().zip(&recorded.results).zip(&recorded.xs) {
        ensure!(gradient.is_none() == name.is_empty(), "the gradient of {x} is {gradient:?}");
        if let Some(gradient) = gradient {
            let mut identity = NodeBuilder::new("Identity", name);
            identity.input(gradient);
            identity.finish(graph, weir::shapes())?;
        }
    }
    Ok(())
}

/// "yes" or "stops" for each op, from `tools/record_gradient_ops.py`.
fn gradients_in_tensorflow() -> BTreeMap<&'static str, &'static str> {
    let rows = include_str!("gradient_ops.tsv").lines().filter_map(|row| row.split_once('\t'));
    // The C library refuses these two, and its clients test that it does.
    rows.filter(|(op, _)| !["ArgMax", "ArgMin"].contains(op)).collect()
}

#[test]
fn gradients_are_of_the_same_kind_as_in_tensorflow() {
    let theirs = gradients_in_tensorflow();
    let differs = |op: &weir_op::Op| match (&op.gradient, theirs.get(op.name).copied()) {
        (Gradient::Formula(_), theirs) => theirs != Some("yes"),
        (Gradient::Stops, theirs) => theirs != Some("stops"),
        (Gradient::Undefined, theirs) => theirs.is_some(),
    };
    assert_eq!(Vec::from_iter(weir::ops().filter(differs).map(|op| op.name)), [""; 0]);
}

#[test]
fn every_gradient_has_a_case() {
    let cases = fixture::load("").into_iter().filter(fixture::Case::has_success);
    let missing = uncovered(cases.flat_map(|case| case.differentiated_ops).collect());
    assert!(missing.is_empty(), "no case in tools/cases differentiates {missing:?}");
}

/// The other ops that have a formula.
pub fn uncovered(mut covered: BTreeSet<String>) -> Vec<&'static str> {
    // Its gradient is an error, which the C tests ask for.
    covered.insert("PreventGradient".into());
    let formulas = weir::ops().filter(|op| matches!(op.gradient, Gradient::Formula(_)));
    formulas.map(|op| op.name).filter(|&op| !covered.contains(op)).collect()
}
