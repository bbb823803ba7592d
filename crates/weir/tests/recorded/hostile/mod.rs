//! Every op meets spoiled inputs and attributes. It may refuse them or not, but it must not panic,
//! abort, hang or take memory behind the budget's back.
//!
//! A seed stands for one op. It takes a valid use of that op from the recorded cases (`specimen`),
//! spoils it in many ways (`spoil`), and runs each result (`attempts`). `WEIR_CASES` selects the
//! cases, and `WEIR_OPS=Conv2D,Tile` the ops. `refusals` and `dead_ends` have the
//! statuses of what earlier sweeps have found.

mod attempts;
mod dead_ends;
mod refusals;
mod specimen;
mod spoil;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use weir_core::{DType, Sandbox, Tensor};
use weir_fuzz::{Fuzzer, describe, tally};
use weir_graph::signature::{ArgType, catalog};

use self::specimen::{Specimen, Trial};
use self::spoil::Spoiler;
use crate::eager::runs_eagerly;
use crate::fixture::{self, Case};

/// Without it, a budget would limit each request but not their sum.
#[global_allocator]
static ALLOCATOR: weir_kernels::heap::Allocator = weir_kernels::heap::Allocator;

/// Small, so that a job which is legal but large is refused and not done.
const BUDGET: usize = 4 << 20;
/// For each attempt in a graph, which costs far more.
const ATTEMPTS_ON_KERNEL: usize = 20;

#[test]
fn hostile_arguments_harm_no_op() {
    weir_fuzz::run(crate::op_names().count() as u64, || {
        let sweep = Sweep::new();
        move |random: &mut Fuzzer| sweep.attempt(random)
    });
}

struct Sweep {
    cases: Vec<Case>,
    /// For each op, the cases that have a node of it and that TensorFlow can run.
    uses: BTreeMap<String, Vec<usize>>,
    ops: Vec<&'static str>,
    /// Whether `ops` are all that there are.
    is_whole: bool,
    folder: PathBuf,
}

impl Sweep {
    fn new() -> Self {
        let [selection, wanted] =
            ["WEIR_CASES", "WEIR_OPS"].map(|it| env::var(it).unwrap_or_default());
        let mut cases = fixture::load(&selection);
        cases.retain(|case| case.has_success() && case.forms.iter().any(|form| !form.is_refused));
        let mut uses = BTreeMap::<_, Vec<_>>::new();
        for (index, case) in cases.iter().enumerate() {
            for op in BTreeSet::from_iter(specimen::ops_of(case)) {
                uses.entry(op).or_default().push(index);
            }
        }
        let is_wanted = |op: &&str| wanted.is_empty() || wanted.split(',').any(|it| it == *op);
        let (ops, missing): (Vec<_>, Vec<_>) =
            crate::op_names().filter(is_wanted).partition(|&op| uses.contains_key(op));
        assert!(missing.is_empty() || !selection.is_empty(), "no case has a node of {missing:?}");
        assert!(!ops.is_empty(), "no op is selected");

        // The cases name their files from two folders down.
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hostile");
        fs::create_dir_all(folder.join("crates/weir")).unwrap();
        env::set_current_dir(folder.join("crates/weir")).unwrap();
        Self { is_whole: ops.len() == crate::op_names().count(), cases, uses, ops, folder }
    }

    fn attempt(&self, random: &mut Fuzzer) {
        let op = self.ops[random.turn(self.ops.len())];
        // The first round of the ops is the one that CI makes.
        let effort = if random.turn(usize::MAX) < self.ops.len() { 1 } else { 6 };
        let specimen = self.specimen(op, random);
        let strangers = self.strangers(&specimen.trial, random);
        // The sandbox refuses writes. So ops that write also get to run outside it, with the paths
        // that their case has, and with no output that could become part of a path.
        let may_write =
            ["state_files/", "summary/"].iter().any(|it| specimen.case.name.starts_with(it))
                && specimen.trial.node.outputs().is_empty()
                && random.below(2) == 0;
        let _inside = (!may_write).then(|| Sandbox::new(BUDGET, Some(&self.folder)).enter());
        let functions = specimen.graph.library().iter().map(|it| it.name().into()).collect();
        let mut spoiler = Spoiler { random, strangers, functions, keeps_strings: may_write };

        // Most changes are refused at once. Building on one that was not leads deep into a kernel.
        let (task, mut accepted) = (attempts::task(), specimen.trial.clone());
        for _ in 0..effort * ATTEMPTS_ON_KERNEL {
            let is_fresh = spoiler.random.below(8) == 0;
            let trial = spoiler.trial(if is_fresh { &specimen.trial } else { &accepted });
            let claims = spoiler.claims(&trial.values());
            describe(format_args!("{trial}, declared with {:.200}", format!("{claims:?}")));
            attempts::infer(&trial, &claims, spoiler.random);
            let is_accepted = attempts::call(&trial, &task);
            // A few ops may well take everything, or nothing.
            if self.is_whole {
                tally(is_accepted);
            }
            if is_accepted {
                accepted = trial;
            }
        }
        // These mean little outside a graph.
        let needs_graph = weir::registry()
            .find(op)
            .is_none_or(|op| op.functional_kernel.is_some() || op.expansion.is_some())
            || !runs_eagerly(op);
        for round in 0..if needs_graph { 4 * effort } else { effort } {
            let trial = match round % 3 {
                0 => spoiler.trial(&specimen.trial),
                1 => spoiler.trial(&accepted),
                _ => accepted.clone(),
            };
            describe(format_args!("{trial} in {}", specimen.case.name));
            attempts::in_graph(&trial, &specimen, &mut spoiler);
        }
        let valid = specimen.inputs();
        for _ in (0..effort / 2).filter(|_| !may_write && !valid.is_empty()) {
            let values = spoiler.tensors(&valid);
            let is_true = spoiler.random.below(4) > 0;
            let claims = spoiler.claims(if is_true { &values } else { &valid });
            describe(format_args!("{op} in {} has {values:?} as {claims:?}", specimen.case.name));
            attempts::with_inputs(&values, &claims, &specimen);
        }
    }

    fn specimen(&self, op: &str, random: &mut Fuzzer) -> Specimen<'_> {
        let case = &self.cases[*random.pick(&self.uses[op])];
        describe(format_args!("{op} as it is in {}", case.name));
        Specimen::new(case, op, random)
    }

    /// Resources and variants of other uses of the op, and of other ops, if the trial takes any.
    fn strangers(&self, trial: &Trial, random: &mut Fuzzer) -> Vec<Tensor> {
        let is_handle = |dtype| matches!(dtype, DType::Resource | DType::Variant);
        let Some(port) = trial.node.inputs().iter().find(|port| is_handle(port.dtype)) else {
            return Vec::new();
        };
        let takes_one = |op: &&String| {
            let first = catalog::find(op).and_then(|signature| signature.inputs.first());
            first.is_some_and(|arg| arg.dtype == ArgType::Fixed(port.dtype))
        };
        let others: Vec<_> = self.uses.keys().filter(takes_one).map(String::as_str).collect();
        let other = if others.is_empty() { trial.node.op() } else { *random.pick(&others) };
        let specimens = [trial.node.op(), other].map(|op| self.specimen(op, random));
        let operands = specimens.iter().flat_map(|specimen| &specimen.trial.operands);
        operands.filter_map(|it| it.tensor().ok()).filter(|it| is_handle(it.dtype())).collect()
    }
}
