//! A program laid out flat, as instructions over numbered slots.

mod prelude;
mod slots;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use prelude::Prelude;
pub use prelude::Snapshot;
use smallvec::SmallVec;
use weir_core::{DType, DeviceName, Error, Result, error};
use weir_graph::{FunctionRef, Node};
use weir_op::program::{Action, BlockId, Choice, Program, Route, Step, Strand, ValueId, Wait};
use weir_op::{Context, Kernel, Source};

use crate::callable::Callees;
use crate::lower::minds_device;

/// Concurrent runs share a plan, and own their slots.
pub struct Plan {
    pub instructions: Vec<Instruction>,
    /// A run's arguments arrive in the first slots.
    pub slot_count: usize,
    /// Whether it sends anything, and so needs a rendezvous.
    pub sends: bool,
    prelude: Prelude,
}

pub struct Instruction {
    pub code: Code,
    /// The inputs, then the guards.
    pub sources: SmallVec<[Source; 2]>,
    pub input_count: usize,
    /// The slots that nothing reads afterwards.
    pub releases: SmallVec<[usize; 2]>,
    /// The slot of each output that is ever read.
    pub outputs: SmallVec<[Option<usize>; 1]>,
    pub origin: Option<Origin>,
}

/// What errors and traces call an instruction.
#[derive(Clone)]
pub struct Origin {
    pub node: Arc<Node>,
    /// The fusion's name, if the instruction does the work of more nodes than this one.
    pub fusion: Option<&'static str>,
}

pub enum Code {
    Kernel(Kernel),
    Route(Route),
    /// The outputs become the inputs, dead or alive, all at once.
    Move,
    Fail(Error),
    Jump(usize),
    /// Goes to the target that the input picks.
    Branch(Choice, Vec<usize>),
    /// With the device that the call asks for.
    Call(FunctionRef, String),
    Return,
    /// Runs the strands, and goes on at the given instruction.
    Fork(Vec<Stretch>, usize),
    /// Ends a strand of the fork at the given instruction.
    Rejoin(usize),
    Send(Arc<str>),
    Receive(Arc<str>, DType),
}

/// A [`Strand`], laid out.
pub struct Stretch {
    pub instructions: Range<usize>,
    /// How many strands must end before it starts.
    pub source_count: usize,
    /// The strands that wait for its end.
    pub followers: Vec<usize>,
    pub wait: Wait,
}

/// An instruction whose values have no slots yet.
struct Draft {
    code: Code,
    operands: Vec<ValueId>,
    input_count: usize,
    outputs: Vec<ValueId>,
    origin: Option<Origin>,
}

impl Plan {
    /// Fails if every run would, so that nothing is half done.
    pub fn new(program: &Program, callees: &Callees) -> Result<Self> {
        let missing = missing_kernels(program);
        check_sure_steps(program, Program::ROOT, &missing)?;
        let mut layout =
            Layout { program, callees, missing, drafts: Vec::new(), prelude: Prelude::default() };
        layout.block(Program::ROOT);
        layout.push(Code::Return, &program[Program::ROOT].results, &[], None);
        let Layout { drafts, mut prelude, .. } = layout;
        let failures = drafts.iter().filter_map(|draft| match &draft.code {
            Code::Fail(error) => Some(error),
            _ => None,
        });
        // A plan is kept, and a lack of memory passes.
        if let Some(shortage) = failures.chain(prelude.failures()).find(|error| may_pass(error)) {
            return Err(shortage.clone());
        }
        let (instructions, slot_count) = slots::assign(program, drafts, &mut prelude);
        let sends = instructions.iter().any(|it| matches!(it.code, Code::Send(_)));
        Ok(Self { instructions, slot_count, sends, prelude })
    }

    /// The steady values, for the variables as they are now.
    #[inline]
    pub fn snapshot(&self, context: &Context<'_>) -> Arc<Snapshot> {
        self.prelude.snapshot(context)
    }
}

/// Whether another try may end otherwise.
fn may_pass(error: &Error) -> bool {
    use weir_core::Code::{Cancelled, DeadlineExceeded, ResourceExhausted};
    matches!(error.code(), Cancelled | DeadlineExceeded | ResourceExhausted)
}

/// The kernel of a step that is an op or a fusion, or `None` if we lack the op.
pub fn step_kernel(program: &Program, step: &Step, callees: &Callees) -> Option<Result<Kernel>> {
    if let Action::Fused(fused) = &step.action {
        return Some(fused.kernel());
    }
    let op = program.registry.find(step.node.op())?;
    Some(callees.op_kernel(op, &step.node).map(|kernel| placed(kernel, &step.node)))
}

/// `kernel`, run on the device that its node asks for if that matters and there is one.
fn placed(kernel: Kernel, node: &Node) -> Kernel {
    let wanted = (minds_device(node) && !node.device.is_empty()).then(|| node.device.parse());
    let Some(Ok::<DeviceName, _>(wanted)) = wanted else { return kernel };
    Kernel::multiple(move |context, inputs| {
        let elsewhere = (!wanted.matches(&context.device.name)).then(|| context.task.find(&wanted));
        match elsewhere.flatten() {
            Some(device) => context.on(&device, |context| kernel.run(context, inputs)),
            None => kernel.run(context, inputs),
        }
    })
}

/// Gives the error of the first step that is sure to run and to fail.
fn check_sure_steps(program: &Program, block: BlockId, missing: &Error) -> Result<()> {
    let mut steps = program[block].steps.iter().map(|&id| &program[id]);
    steps.try_for_each(|step| match &step.action {
        Action::Fail(error) => Err(error.clone()),
        Action::Fork(strands) => {
            strands.iter().try_for_each(|strand| check_sure_steps(program, strand.block, missing))
        }
        _ if step.operands().any(|value| program[value].may_be_dead) => Ok(()),
        _ if lacks_kernel(program, step) => Err(missing.clone()),
        _ => Ok(()),
    })
}

fn lacks_kernel(program: &Program, step: &Step) -> bool {
    step.op().is_some_and(|op| program.registry.find(op).is_none())
}

/// The error of a run that reaches an op that we lack. It lists them all.
fn missing_kernels(program: &Program) -> Error {
    let steps = program.order().into_iter().map(|id| &program[id]);
    let nodes: Vec<_> =
        steps.filter(|step| lacks_kernel(program, step)).map(|step| &step.node).collect();
    let ops = Vec::from_iter(nodes.iter().map(|node| node.op()).collect::<BTreeSet<_>>());
    let error = error!(Unimplemented, "no kernel for these ops: {}", ops.join(", "));
    nodes.first().map_or(error.clone(), |node| error.within(node))
}

struct Layout<'a> {
    program: &'a Program,
    callees: &'a Callees,
    missing: Error,
    drafts: Vec<Draft>,
    prelude: Prelude,
}

impl Layout<'_> {
    fn block(&mut self, block: BlockId) {
        self.program[block].steps.iter().for_each(|&id| self.step(&self.program[id]));
    }

    fn step(&mut self, step: &Step) {
        let program = self.program;
        let code = match &step.action {
            Action::Constant(value) => {
                return self.prelude.add_constant(step.outputs[0], value.clone());
            }
            Action::Choose { by, branches } => return self.choose(step, *by, branches),
            Action::Loop { test, body } => return self.repeat(step, *test, *body),
            Action::Fork(strands) => return self.fork(strands),
            Action::Fail(error) => Code::Fail(error.clone()),
            Action::Call(function) => Code::Call(function.clone(), step.node.device.clone()),
            Action::Route(route) => Code::Route(*route),
            Action::Send(key) => Code::Send(key.clone()),
            Action::Receive(key) => Code::Receive(key.clone(), step.node.outputs()[0].dtype),
            Action::Op | Action::Fused(_) => {
                let kernel = self.kernel(step);
                if step.outputs.first().is_some_and(|&output| program[output].is_steady) {
                    return self.prelude.add_step(step, kernel);
                }
                kernel.map_or_else(Code::Fail, Code::Kernel)
            }
        };
        let at = self.push(code, &step.inputs, &step.outputs, Some(step));
        self.drafts[at].operands.extend(&step.guards);
    }

    fn kernel(&self, step: &Step) -> Result<Kernel> {
        let kernel = step_kernel(self.program, step, self.callees);
        let kernel = kernel.ok_or_else(|| self.missing.clone())?;
        kernel.map_err(|error| error.within(&step.node))
    }

    fn choose(&mut self, step: &Step, by: Choice, branches: &[BlockId]) {
        let fork = self.push(Code::Return, &step.inputs, &[], Some(step));
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for &branch in branches {
            starts.push(self.drafts.len());
            self.block(branch);
            self.push(Code::Move, &self.program[branch].results, &step.outputs, None);
            ends.push(self.push(Code::Return, &[], &[], None));
        }
        // The targets are known only now.
        self.drafts[fork].code = Code::Branch(by, starts);
        let join = self.drafts.len();
        ends.into_iter().for_each(|end| self.drafts[end].code = Code::Jump(join));
    }

    fn repeat(&mut self, step: &Step, test: BlockId, body: BlockId) {
        let top = self.push(Code::Move, &step.inputs, &step.outputs, None) + 1;
        self.block(test);
        let fork = self.push(Code::Return, &self.program[test].results, &[], Some(step));
        self.block(body);
        self.push(Code::Move, &self.program[body].results, &step.outputs, None);
        let end = self.push(Code::Jump(top), &[], &[], None) + 1;
        self.drafts[fork].code = Code::Branch(Choice::Truth, vec![end, fork + 1]);
    }

    fn fork(&mut self, strands: &[Strand]) {
        let fork = self.push(Code::Return, &[], &[], None);
        let mut stretches: Vec<Stretch> = Vec::with_capacity(strands.len());
        for (id, Strand { block, after, wait }) in strands.iter().enumerate() {
            let start = self.drafts.len();
            self.block(*block);
            let instructions = start..self.push(Code::Rejoin(fork), &[], &[], None) + 1;
            after.iter().for_each(|&source| stretches[source].followers.push(id));
            let (source_count, followers) = (after.len(), Vec::new());
            stretches.push(Stretch { instructions, source_count, followers, wait: *wait });
        }
        self.drafts[fork].code = Code::Fork(stretches, self.drafts.len());
    }

    fn push(
        &mut self,
        code: Code,
        inputs: &[ValueId],
        outputs: &[ValueId],
        step: Option<&Step>,
    ) -> usize {
        let origin = step.map(|step| Origin {
            node: step.node.clone(),
            fusion: if let Action::Fused(fused) = &step.action { Some(fused.name()) } else { None },
        });
        let (operands, input_count, outputs) = (inputs.to_vec(), inputs.len(), outputs.to_vec());
        self.drafts.push(Draft { code, operands, input_count, outputs, origin });
        self.drafts.len() - 1
    }
}
