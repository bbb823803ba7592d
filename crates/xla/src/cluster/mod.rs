//! Replaces each run of steps that one device wants, and XLA can do, with a launch.

mod outline;

use std::sync::Arc;

pub use outline::Outline;
use rustc_hash::FxHashSet;
use weir_core::{DType, Error, Result, error};
use weir_graph::{Attr, FunctionRef, Library, Node};
use weir_op::compiler::Planner;
use weir_op::program::{Action, BlockId, Program, Step, StepId, ValueId};
use weir_op::{Effects, Value};

use crate::launch::Launch;
use crate::placement::{Demand, Wish, Xla};
use crate::{Flags, ops};

/// These only name a variable, so they run on the host even where all must be compiled.
const HANDLES: [&str; 3] = ["VarHandleOp", "Variable", "VariableV2"];
/// These do too little to count towards the size of a cluster.
const TRIVIAL: [&str; 4] = ["Const", "ReadVariableOp", "Identity", "DisableCopyOnRead"];

pub struct Clustering<'a> {
    pub xla: &'a Xla,
    pub flags: Flags,
    pub planner: &'a Planner,
}

/// The steps that have been gathered for the next launch.
struct Cluster<'a> {
    wish: Wish<'a>,
    steps: Vec<StepId>,
    defined: FxHashSet<ValueId>,
}

impl<'a> Clustering<'a> {
    pub fn run(&self, program: &mut Program) -> Result<()> {
        program.prune();
        let mut blocks = vec![Program::ROOT];
        while let Some(block) = blocks.pop() {
            self.block(program, block)?;
            blocks.extend(program[block].steps.iter().flat_map(|&id| program[id].blocks()));
        }
        program.cursor = Program::ROOT;
        program.prune();
        Ok(())
    }

    fn block(&self, program: &mut Program, block: BlockId) -> Result<()> {
        program.cursor = block;
        let mut open: Option<Cluster<'a>> = None;
        for id in std::mem::take(&mut program[block].steps) {
            let wish = self.wish(program, id)?;
            let ends = |cluster: &mut Cluster<'a>| match wish {
                Some(wish) => wish != cluster.wish,
                None => !may_go_ahead(program, id, cluster),
            };
            if let Some(cluster) = open.take_if(ends) {
                self.close(program, cluster)?;
            }
            let Some(wish) = wish else {
                program[block].steps.push(id);
                continue;
            };
            let cluster = open.get_or_insert_with(|| Cluster {
                wish,
                steps: Vec::new(),
                defined: FxHashSet::default(),
            });
            cluster.steps.push(id);
            cluster.defined.extend(nested(program, &[id]).flat_map(|step| &step.outputs));
        }
        open.map_or(Ok(()), |cluster| self.close(program, cluster))
    }

    /// The device that wants a step, if it can have the step with all that is nested in it.
    fn wish(&self, program: &Program, id: StepId) -> Result<Option<Wish<'a>>> {
        let step = &program[id];
        let stays = matches!(step.action, Action::Constant(_) | Action::Fail(_) | Action::Fork(_))
            || step.op().is_some_and(|op| HANDLES.contains(&op));
        let Some(wish) = self.xla.wish(&step.node, &self.flags).filter(|_| !stays) else {
            return Ok(None);
        };
        let is_obstacle = |inner: &&Step| {
            let is_constant = matches!(inner.action, Action::Constant(_));
            let agrees = || {
                wish.demand == Demand::Required
                    || self.xla.wish(&inner.node, &self.flags) == Some(wish)
            };
            !(can_lower(program, inner, wish.demand) && (is_constant || agrees()))
        };
        match nested(program, &[id]).find(is_obstacle) {
            None => Ok(Some(wish)),
            Some(obstacle) if wish.demand == Demand::Required => Err(refusal(&obstacle.node)),
            Some(_) => Ok(None),
        }
    }

    fn close(&self, program: &mut Program, Cluster { wish, steps, .. }: Cluster<'a>) -> Result<()> {
        let counts = |step: &&Step| step.op().is_some_and(|op| !TRIVIAL.contains(&op));
        let size = nested(program, &steps).filter(counts).count();
        if wish.demand == Demand::Optional && size < self.flags.min_cluster_size.max(1) {
            let block = program.cursor;
            program[block].steps.extend(steps);
            return Ok(());
        }
        let outline = Outline::of(program, &steps);
        let node = Arc::new(launch_node(program, &steps, &outline, wish)?);
        let writes = nested(program, &steps).any(|step| step.effects == Effects::Writes);
        let launch = Launch::new(outline.copy(program, &steps), wish, self.flags, self.planner);
        // Rules visit every block, even one that no step owns.
        for block in Vec::from_iter(nested(program, &steps).flat_map(Step::blocks)) {
            program[block] = Default::default();
        }
        let effects = if writes { Effects::Writes } else { Effects::Volatile };
        program.push(
            Action::Fused(Arc::new(launch)),
            node,
            effects,
            outline.inputs,
            outline.outputs,
        );
        Ok(())
    }
}

/// These steps, each before those of its blocks.
fn nested<'p>(program: &'p Program, steps: &[StepId]) -> impl Iterator<Item = &'p Step> + use<'p> {
    let mut pending = Vec::from_iter(steps.iter().rev().copied());
    std::iter::from_fn(move || {
        let step = &program[pending.pop()?];
        pending.extend(step.blocks().iter().flat_map(|&block| &program[block].steps).rev());
        Some(step)
    })
}

fn can_lower(program: &Program, step: &Step, demand: Demand) -> bool {
    let is_known = match &step.action {
        // A cluster that sometimes runs on our kernels would have two places in one random stream.
        Action::Op if demand == Demand::Optional && ops::has_stream(step.node.op()) => false,
        Action::Op => ops::find(&step.node).is_some(),
        Action::Constant(Value::Host(_)) | Action::Choose { .. } | Action::Loop { .. } => true,
        _ => false,
    };
    is_known
        && !step
            .operands()
            .chain(step.outputs.iter().copied())
            .any(|value| program[value].may_be_dead)
}

/// Whether a step that stays with our kernels can run before the steps gathered so far.
fn may_go_ahead(program: &Program, id: StepId, cluster: &Cluster<'_>) -> bool {
    let step = &program[id];
    matches!(step.effects, Effects::None | Effects::Volatile)
        && step.blocks().is_empty()
        && !step.operands().any(|value| cluster.defined.contains(&value))
        && (step.effects == Effects::None
            || step.node.inputs().iter().all(|port| port.dtype.is_plain() && !port.is_ref))
}

fn refusal(node: &Node) -> Error {
    let mut types =
        Vec::from_iter(node.inputs().iter().chain(node.outputs()).map(|port| port.dtype.name()));
    types.sort_unstable();
    types.dedup();
    error!(
        InvalidArgument,
        "XLA cannot compile {node} (of {}), which is in a function with jit_compile",
        types.join(", ")
    )
}

/// What errors and traces call a launch: it has the name of its last node. Its inputs tell the
/// optimizer which variables it may change.
fn launch_node(
    program: &Program,
    steps: &[StepId],
    outline: &Outline,
    wish: Wish<'_>,
) -> Result<Node> {
    let mut handles = FxHashSet::default();
    for step in nested(program, steps).filter(|step| step.op().is_some()) {
        let ports = step.inputs.iter().zip(step.node.inputs());
        handles.extend(ports.filter(|(_, port)| port.is_ref).map(|(&input, _)| input));
    }
    let dtype = |value: &ValueId| {
        if handles.contains(value) { DType::Resource } else { program[*value].fact.dtype }
    };
    let types = |values: &[ValueId]| Attr::List(values.iter().map(dtype).map(Attr::Type).collect());
    let name = program[steps[steps.len() - 1]].node.name.clone();
    let attrs = [
        ("Tconstants", types(&[])),
        ("Targs", types(&outline.inputs)),
        ("Nresources", Attr::Int(0)),
        ("Tresults", types(&outline.outputs)),
        (
            "function",
            Attr::Function(Arc::new(FunctionRef { name: name.clone(), attrs: Default::default() })),
        ),
    ];
    let mut node =
        Node::new(name, Library::default().signature("XlaLaunch")?, attrs.into_iter().collect())?;
    node.device = wish.target.name.to_string();
    Ok(node)
}
