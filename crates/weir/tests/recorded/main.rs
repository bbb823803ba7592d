//! Replays the cases that `tools/record_cases.py` recorded from real TensorFlow.
//!
//! `WEIR_CASES=array,math/Add` selects the cases whose `family/name` begins with either.

mod compare;
mod differences;
mod eager;
mod fixture;
mod fuzz;
mod gradients;
mod hostile;
mod jax;
mod kernel_types;
mod mutants;
mod op_list;
mod replay;
mod tape;
mod xla;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use weir_kernels::Isa;

#[test]
fn cases_agree_with_tensorflow() {
    let selection = std::env::var("WEIR_CASES").unwrap_or_default();
    let mut cases = fixture::load(&selection);
    assert!(!cases.is_empty(), "no case is named '{selection}'");
    if std::env::var_os("WEIR_MAX_ISA").is_some() {
        // The forms between these two differ only in what is known of the shapes.
        let is_constant =
            |form: &fixture::Form| form.inputs.iter().any(|input| input.shape.is_none());
        for case in &mut cases {
            let mut is_first = true;
            case.forms.retain(|form| std::mem::take(&mut is_first) || is_constant(form));
        }
    }
    let failure = |case: &fixture::Case| {
        let outcome = catch_unwind(AssertUnwindSafe(|| replay::replay(case)));
        let cause = outcome.unwrap_or_else(|_| Err("it panicked".into())).err()?;
        Some(format!("{}\n    {cause}\n", case.name))
    };
    let failures: Vec<String> = cases.iter().filter_map(failure).collect();
    let (count, isa) = (failures.len(), Isa::current().name());
    assert!(count == 0, "\n{}{count} of {} cases fail on {isa}", failures.concat(), cases.len());
}

/// The same pass finds the samples on which the other data types are tried.
#[test]
fn cases_agree_eagerly_and_ops_take_tensorflows_types() {
    // These check that a session refuses a feed, or a node's name in an output.
    let need_a_graph = ["control/fed and fetched", "summary/TensorSummary("];
    let selection = std::env::var("WEIR_CASES").unwrap_or_default();
    let mut cases = fixture::load(&selection);
    cases.retain(|case| !need_a_graph.iter().any(|prefix| case.name.starts_with(prefix)));
    let mut samples = eager::Samples::new();
    let failure = |case: &fixture::Case| {
        Some(format!("\n{}\n    {}", case.name, replay::replay_eagerly(case, &mut samples).err()?))
    };
    let mut failures: String = cases.iter().filter_map(failure).collect();

    let has_run = |op: &str| samples.get(op).is_some_and(|sample| sample.inputs.is_some());
    let lacks_a_case = |op: &&str| {
        selection.is_empty()
            && eager::runs_eagerly(op)
            && !eager::is_placeholder(op)
            && !has_run(op)
    };
    failures
        .extend(op_names().filter(lacks_a_case).map(|op| format!("\nno case runs {op} eagerly")));
    failures.extend(kernel_types::refusals(&samples));
    assert!(failures.is_empty(), "{failures}");
}

/// A process chooses its instruction set once, so each needs its own.
#[test]
fn older_instruction_sets_agree_with_tensorflow() {
    let older = [Isa::Portable, Isa::Avx2].into_iter().filter(|&isa| isa < Isa::current());
    for isa in older {
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "cases_agree_with_tensorflow"])
            .env("WEIR_MAX_ISA", isa.name())
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&child.stdout);
        assert!(child.status.success() && report.contains(" 1 passed"), "{report}");
    }
}

/// Right answers alone would not show that a pattern has stopped matching.
#[test]
fn patterns_are_fused_and_near_misses_are_not() {
    let mut wrong = Vec::new();
    for case in fixture::load("fusions/") {
        let Some((claim, _)) = case.name["fusions/".len()..].split_once(':') else { continue };
        let fusion = claim.trim_start_matches("not ");
        if replay::steps(&case).unwrap().contains(fusion) != (fusion == claim) {
            wrong.push(case.name);
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn every_op_has_a_case_that_runs() {
    let cases = fixture::load("");
    let covered: BTreeSet<String> =
        cases.iter().filter(|case| case.has_success()).flat_map(fixture::Case::ops).collect();
    let missing: BTreeSet<&str> = op_names().filter(|&name| !covered.contains(name)).collect();
    assert!(missing.is_empty(), "no case in tools/cases runs {missing:?}");
}

#[test]
fn no_op_is_registered_twice() {
    let mut seen = BTreeSet::new();
    let repeated: Vec<&str> = op_names().filter(|&name| !seen.insert(name)).collect();
    assert!(repeated.is_empty(), "{repeated:?} are registered twice");
}

fn op_names() -> impl Iterator<Item = &'static str> {
    // No session runs the ends of a function. The parts of those in python_tests/cluster have them.
    let all = weir::ops().map(|op| op.name).chain(weir::built_in_ops());
    all.filter(|name| !["_Arg", "_Retval"].contains(name))
}
