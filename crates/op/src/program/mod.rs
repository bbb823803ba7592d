//! The form in which one request is optimized: steps in the order that they run.
//!
//! Functions are inlined, control edges have become order, and every value is defined once.
//! Branches and loops own blocks, whose steps use outer values directly, so one pass sees through
//! all of it. A program holds for every input that its facts admit, not for one shape.

mod choice;
mod prune;
mod rewrite;

use std::any::Any;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

pub use choice::Choice;
pub use rewrite::{Pass, Rule, Rules};
use weir_core::{Error, Result, Tensor};
use weir_graph::{Fact, FunctionRef, Node};

use crate::{Effects, Kernel, Registry, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockId(pub usize);

pub struct Program {
    pub registry: &'static Registry,
    /// The values that a caller supplies.
    pub inputs: Vec<ValueId>,
    /// The block that [`Program::push`] adds to.
    pub cursor: BlockId,
    values: Vec<ValueInfo>,
    steps: Vec<Step>,
    blocks: Vec<Block>,
}

pub struct ValueInfo {
    pub fact: Fact,
    pub producer: Option<StepId>,
    /// Whether it is the same in every run until a variable is assigned from outside the program.
    /// Steady values are computed ahead of the runs.
    pub is_steady: bool,
    /// Whether it lies on a TensorFlow 1 branch, which may not be taken.
    pub may_be_dead: bool,
    uses: usize,
    replacement: Option<ValueId>,
}

pub struct Step {
    pub action: Action,
    /// The node that the step stands for, which errors and traces name.
    pub node: Arc<Node>,
    pub inputs: Vec<ValueId>,
    /// Values that the step does not read, but is skipped without if they are dead.
    pub guards: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    pub effects: Effects,
    block: BlockId,
    is_removed: bool,
}

#[derive(Clone)]
pub enum Action {
    /// Runs the kernel of the step's node.
    Op,
    Fused(Arc<dyn Fused>),
    Constant(Value),
    Fail(Error),
    /// Calls a function that could not be inlined.
    Call(FunctionRef),
    /// Runs the branch that the only input picks. Its results are the outputs.
    Choose {
        by: Choice,
        branches: Vec<BlockId>,
    },
    /// The outputs start as the inputs. While `test`'s result is true, `body`'s results replace
    /// them. Both blocks read them, and what `test` defines is still there after the loop.
    Loop {
        test: BlockId,
        body: BlockId,
    },
    Route(Route),
    /// Runs every strand once. What a strand defines is there for later strands, and afterwards.
    Fork(Vec<Strand>),
    /// Sends the first input, dead or alive, under a key that begins so. Inside a TensorFlow 1 loop,
    /// one more input has the frame and the iteration that end the key.
    Send(Arc<str>),
    /// The output, dead or alive, is what was sent under such a key.
    Receive(Arc<str>),
}

/// A part of a block whose [blocking](crate::Op::blocking) steps must not wait for each other.
#[derive(Clone)]
pub struct Strand {
    pub block: BlockId,
    /// The earlier strands that must end before it starts.
    pub after: Vec<usize>,
    pub wait: Wait,
}

/// How a strand may be held up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    #[default]
    Never,
    /// It is one [`Action::Receive`], which needs no thread to wait.
    ForParcel,
    InKernel,
}

/// The steps that make and consume dead values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The outputs are the inputs.
    Forward,
    /// Input 0 goes to output 0 if input 1 is false, else to output 1. The other is dead.
    Switch,
    /// The first live input, and its index.
    Merge,
    AnyLive,
    AllLive,
}

/// Work that no single op describes. Later rules may downcast it to absorb more.
pub trait Fused: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn kernel(&self) -> Result<Kernel>;
}

#[derive(Default)]
pub struct Block {
    pub steps: Vec<StepId>,
    pub results: Vec<ValueId>,
}

/// A state of a program to go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    values: usize,
    steps: usize,
    blocks: usize,
}

impl Program {
    /// The outermost block. Its results are the program's.
    pub const ROOT: BlockId = BlockId(0);

    pub fn new(registry: &'static Registry) -> Self {
        let (inputs, values, steps) = Default::default();
        Self { registry, inputs, cursor: Self::ROOT, values, steps, blocks: vec![Block::default()] }
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// A value that no step produces yet.
    pub fn declare(&mut self, fact: Fact) -> ValueId {
        let (producer, replacement) = (None, None);
        let (is_steady, may_be_dead) = (false, false);
        self.values.push(ValueInfo {
            fact,
            producer,
            is_steady,
            may_be_dead,
            uses: 0,
            replacement,
        });
        ValueId(self.values.len() - 1)
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() - 1)
    }

    /// Adds a step that produces the declared `outputs`.
    pub fn push(
        &mut self,
        action: Action,
        node: Arc<Node>,
        effects: Effects,
        inputs: Vec<ValueId>,
        outputs: Vec<ValueId>,
    ) -> StepId {
        let (id, block) = (StepId(self.steps.len()), self.cursor);
        inputs.iter().for_each(|&input| self[input].uses += 1);
        outputs.iter().for_each(|&output| self[output].producer = Some(id));
        let (guards, is_removed) = (Vec::new(), false);
        self.steps.push(Step { action, node, inputs, guards, outputs, effects, block, is_removed });
        self[block].steps.push(id);
        id
    }

    pub fn constant(&mut self, node: &Arc<Node>, tensor: Tensor) -> ValueId {
        let value = self.declare(Fact::of(&tensor));
        self[value].is_steady = true;
        let action = Action::Constant(Value::Host(tensor));
        self.push(action, node.clone(), Effects::None, vec![], vec![value]);
        value
    }

    /// Every step, each before the steps of its own blocks.
    pub fn order(&self) -> Vec<StepId> {
        let mut order = Vec::with_capacity(self.steps.len());
        let mut open = vec![self[Self::ROOT].steps.iter()];
        while let Some(steps) = open.last_mut() {
            let Some(&id) = steps.next() else {
                open.pop();
                continue;
            };
            order.push(id);
            open.extend(self[id].blocks().into_iter().rev().map(|block| self[block].steps.iter()));
        }
        order
    }

    /// Moves the steps of steady values to the very start, so that any step may use them.
    pub fn lift_steady_steps(&mut self) {
        let is_steady =
            |id: &StepId| self[*id].outputs.first().is_some_and(|&out| self[out].is_steady);
        let lifted: Vec<_> = self.order().into_iter().filter(is_steady).collect();
        let others =
            |block: &Block| block.steps.iter().copied().filter(|id| !is_steady(id)).collect();
        let others: Vec<Vec<_>> = self.blocks.iter().map(others).collect();
        self.blocks.iter_mut().zip(others).for_each(|(block, steps)| block.steps = steps);
        lifted.iter().for_each(|&id| self[id].block = Self::ROOT);
        self[Self::ROOT].steps.splice(..0, lifted);
    }

    pub fn mark(&self) -> Mark {
        Mark { values: self.values.len(), steps: self.steps.len(), blocks: self.blocks.len() }
    }

    /// Forgets what was added since `mark`, all of which must lie in blocks added since.
    pub fn rewind(&mut self, mark: Mark) {
        self.values.truncate(mark.values);
        self.steps.truncate(mark.steps);
        self.blocks.truncate(mark.blocks);
    }
}

impl Step {
    pub fn blocks(&self) -> Vec<BlockId> {
        match &self.action {
            Action::Choose { branches, .. } => branches.clone(),
            Action::Loop { test, body } => vec![*test, *body],
            Action::Fork(strands) => strands.iter().map(|strand| strand.block).collect(),
            _ => Vec::new(),
        }
    }

    /// The inputs, then the guards.
    pub fn operands(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.inputs.iter().chain(&self.guards).copied()
    }

    /// The op's name, if the step runs an ordinary op.
    pub fn op(&self) -> Option<&str> {
        matches!(self.action, Action::Op).then(|| self.node.op())
    }

    pub fn fused<T: Fused>(&self) -> Option<&T> {
        let Action::Fused(fused) = &self.action else { return None };
        (&**fused as &dyn Any).downcast_ref()
    }
}

macro_rules! index_by {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0]
            }
        }

        impl IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0]
            }
        }
    )*};
}

index_by!(ValueId => values: ValueInfo, StepId => steps: Step, BlockId => blocks: Block);
