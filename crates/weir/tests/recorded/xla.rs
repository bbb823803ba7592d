//! Replays the cases with every node on the device of a PJRT plugin.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use weir::{Request, RunOptions, SessionOptions, Trace};
use weir_core::{DeviceName, Result, Tensor};
use weir_kernels::available_cores;
use weir_op::compiler::{Compiler, Planner};
use weir_op::program::Program;

use crate::fixture::{self, Case, Tolerance};
use crate::replay::{Call, Verdict, build, check_calls};

/// The families whose cases are about ops that can be compiled.
const FAMILIES: &str = "array,control,functional,fusions,gradients_array,gradients_control,\
    gradients_math,gradients_nn,image,jax_models,linalg,math,nn,random,signal_fourier,sparse/Bincount,\
    sparse/DenseBincount,sparse_arithmetic/SparseTensorDenseMatMul,\
    state_dense,state_edges,state_lists,state_scatters,state_variables";

/// No recorded case has these in a form that can be compiled.
const TESTED_IN_PYTHON: [&str; 6] = [
    "DisableCopyOnRead",
    "EmptyTensorList",
    "IdentityN",
    "OptionalHasValue",
    "OptionalNone",
    "TensorListPushBack",
];

/// XLA has its own approximations and its own order of sums, so a few roundings may differ.
fn slack(case: &Case) -> f64 {
    let narrow = [("bfloat16", 2e-2), ("float16", 2e-3)];
    narrow.into_iter().find(|(name, _)| case.name.contains(name)).map_or(1e-5, |(_, slack)| slack)
}

/// Gives the plugin every node, and notes their ops.
#[derive(Debug)]
struct Everything {
    plugin: Arc<dyn Compiler>,
    ops: Mutex<BTreeSet<String>>,
}

impl Compiler for Everything {
    fn devices(&self) -> Vec<DeviceName> {
        self.plugin.devices()
    }

    fn folds_constants(&self) -> bool {
        false
    }

    fn cluster(&self, program: &mut Program, planner: &Planner) -> Result<()> {
        program.prune();
        for id in program.order() {
            Arc::make_mut(&mut program[id].node).device = self.devices()[0].to_string();
            self.ops.lock().extend(program[id].op().map(String::from));
        }
        self.plugin.cluster(program, planner)
    }

    fn moved(&self, tensor: Tensor, device: &DeviceName) -> Result<Tensor> {
        self.plugin.moved(tensor, device)
    }
}

#[test]
#[ignore = "it needs PJRT_NAMES_AND_LIBRARY_PATHS, which `cargo xtask test-xla` sets"]
fn compiled_cases_agree_with_tensorflow() {
    let options = weir::with_plugins(&SessionOptions::default()).unwrap();
    let plugin = options.compiler.expect("a plugin is loaded");
    weir_xla::Flags::change(|flags| flags.folds_constants = false);
    let selection = std::env::var("WEIR_CASES").ok();
    let cases = fixture::load(selection.as_deref().unwrap_or(FAMILIES));
    let (mut compiled, mut failures) = (BTreeSet::new(), String::new());
    let outcome = |case| catch_unwind(AssertUnwindSafe(|| replay(case, &plugin)));
    let queue = Mutex::new(cases.iter());
    let findings = Mutex::new((&mut compiled, &mut failures));
    let work = || {
        for case in std::iter::from_fn(|| queue.lock().next()) {
            match outcome(case).unwrap_or_else(|_| Err("it panicked".into())) {
                Ok(ops) => findings.lock().0.extend(ops),
                Err(cause) => *findings.lock().1 += &format!("\n{}\n    {cause}", case.name),
            }
        }
    };
    std::thread::scope(|scope| (0..available_cores()).for_each(|_| _ = scope.spawn(work)));
    let lacks_a_case = |op: &&str| {
        selection.is_none() && !compiled.contains(*op) && !TESTED_IN_PYTHON.contains(op)
    };
    let missing: BTreeSet<_> = weir_xla::lowered_ops().filter(lacks_a_case).collect();
    assert!(failures.is_empty() && missing.is_empty(), "{failures}\nno case compiles {missing:?}");
}

/// Gives the case's ops, unless a run failed or left compiled ones to our kernels after all.
fn replay(case: &Case, plugin: &Arc<dyn Compiler>) -> Verdict<BTreeSet<String>> {
    let Some(form) = case.forms.iter().find(|form| !form.is_refused) else {
        return Ok(BTreeSet::new());
    };
    let (graph, calls) = build(case, form)?;
    // Without the optimizer, ops such as `Shape` and `Identity` reach the compiler too.
    let optimize = case.name.contains("gradients") || case.name.starts_with("fusions");
    let compiler = Arc::new(Everything { plugin: plugin.clone(), ops: Mutex::default() });
    let options = SessionOptions {
        optimize,
        cpu_count: 4,
        compiler: Some(compiler.clone()),
        ..Default::default()
    };
    let session = weir::new_session(Arc::new(RwLock::new(graph)), &options);
    let Tolerance { of_largest, relative, .. } = case.tolerance;
    let tolerance = Tolerance {
        of_largest: of_largest + slack(case),
        relative: relative + slack(case),
        ..case.tolerance
    };
    let mut compiled = BTreeSet::new();
    check_calls(&calls, &tolerance, |Call { feeds, fetches, targets, .. }, values| {
        let (request, mut trace) = (Request { feeds, fetches, targets }, Trace::default());
        let outputs = session.run_traced(&request, values, &RunOptions::default(), &mut trace);
        let has = |label| trace.steps.iter().any(|step| step.fusion == Some(label));
        let ops = std::mem::take(&mut *compiler.ops.lock());
        if outputs.is_ok() && has("XlaLaunch") && !has("XlaFallback") {
            compiled.extend(ops);
        }
        outputs
    })?;
    Ok(compiled)
}
