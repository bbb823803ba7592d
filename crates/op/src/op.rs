//! The row that declares an op.

use weir_core::{Result, bail};
use weir_graph::{Edge, Fact, Node, Sketch};

use crate::gradient::{Gradient, GradientFn};
use crate::{FunctionalKernelFn, Kernel};

/// Gives a fact for each output, or refuses inputs that can never work. The number and types of
/// the inputs have been checked. It need not compute values: when every input's is known, the
/// kernel is run.
pub type ShapeFn = fn(&Node, &[&Fact]) -> Result<Vec<Fact>>;

pub type KernelFn = fn(&Node) -> Result<Kernel>;

/// Gives a node's outputs as a formula over its inputs, or `None` if too little is known of them.
pub type ExpansionFn = fn(&Node, &mut Sketch<'_>, &[Edge]) -> Result<Option<Vec<Edge>>>;

/// What running an op does besides computing its outputs. The optimizer's freedom follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effects {
    /// The same inputs give the same outputs for as long as the session lasts.
    None,
    /// The outputs also depend on the variables among the inputs.
    ReadsVariables,
    /// The outputs may differ on every run, but nothing is lost if they are not computed.
    Volatile,
    /// It must run, and may change the resources among its inputs.
    Writes,
}

impl Effects {
    /// What must be assumed of a node whose op says nothing.
    pub fn assumed(node: &Node) -> Self {
        let takes_reference = node.inputs().iter().any(|port| port.is_ref);
        if node.signature().is_stateful || takes_reference { Self::Writes } else { Self::None }
    }
}

#[derive(Clone, Copy)]
pub struct Op {
    pub name: &'static str,
    pub shape: ShapeFn,
    pub kernel: KernelFn,
    /// What the runtime calls in place of `kernel`. See [`Self::functional`].
    pub functional_kernel: Option<FunctionalKernelFn>,
    /// See [`Self::expanding`].
    pub expansion: Option<ExpansionFn>,
    pub gradient: Gradient,
    /// See [`Self::blocking`].
    pub is_blocking: bool,
    /// See [`Self::opaque`].
    pub is_opaque: bool,
    /// Whether one kernel may serve a node on any device, although the op has effects.
    pub is_shareable: fn(&Node) -> bool,
    /// Whether the node that `kernel` gets has the attribute [`Self::INPUT_NAMES`] in a graph.
    pub reads_input_names: bool,
    effects: Option<Effects>,
    effects_of: fn(&Node) -> Effects,
}

impl Op {
    pub const INPUT_NAMES: &str = "_input_names";
    /// The attribute that names a stateful node of a function among all those of its session.
    pub const FULL_NAME: &str = "_full_name";

    pub const fn new(name: &'static str, shape: ShapeFn, kernel: KernelFn) -> Self {
        Self {
            name,
            shape,
            kernel,
            functional_kernel: None,
            expansion: None,
            gradient: Gradient::Undefined,
            is_blocking: false,
            is_opaque: false,
            is_shareable: |_| false,
            reads_input_names: false,
            effects: None,
            effects_of: Effects::assumed,
        }
    }

    /// An op whose kernel can run [`crate::Functions`].
    pub const fn functional(
        name: &'static str,
        shape: ShapeFn,
        kernel: FunctionalKernelFn,
    ) -> Self {
        let alone: KernelFn = |node| bail!(Internal, "{node} has no kernel without its functions");
        Self { functional_kernel: Some(kernel), ..Self::new(name, shape, alone) }
    }

    /// An op that the runtime replaces with others before it optimizes.
    pub const fn expanding(name: &'static str, shape: ShapeFn, expansion: ExpansionFn) -> Self {
        let alone: KernelFn = |node| bail!(Internal, "{node} has no kernel but its expansion");
        Self { expansion: Some(expansion), ..Self::new(name, shape, alone) }
    }

    /// Gives the op a kernel that can run functions. An [expanding](Self::expanding) op uses it
    /// where its expansion declines.
    pub const fn or_functional(self, kernel: FunctionalKernelFn) -> Self {
        Self { functional_kernel: Some(kernel), ..self }
    }

    pub const fn with_gradient(self, formula: GradientFn) -> Self {
        Self { gradient: Gradient::Formula(formula), ..self }
    }

    /// No gradient passes through this op, and that is no error.
    pub const fn stopping_gradients(self) -> Self {
        Self { gradient: Gradient::Stops, ..self }
    }

    /// The kernel may wait for another op, or end another's wait. Such ops of one run proceed side
    /// by side, unless one depends on the other.
    pub const fn blocking(self) -> Self {
        Self { is_blocking: true, ..self.opaque() }
    }

    /// Any variable may change while the kernel runs, so none is read ahead of it.
    pub const fn opaque(self) -> Self {
        Self { is_opaque: true, effects: Some(Effects::Writes), ..self }
    }

    /// Overrides [`Effects::assumed`].
    pub const fn with_effects(self, effects: Effects) -> Self {
        Self { effects: Some(effects), ..self }
    }

    /// Like [`Self::with_effects`], for an op whose attributes decide.
    pub const fn with_effects_of(self, effects_of: fn(&Node) -> Effects) -> Self {
        Self { effects_of, effects: None, ..self }
    }

    pub fn effects(&self, node: &Node) -> Effects {
        self.effects.unwrap_or_else(|| (self.effects_of)(node))
    }
}
