//! How an op's gradient is written: once, as formulas over other ops.
//!
//! A [`GradientFn`] is handed a [`Backward`], and gives it a [`Term`] for each input that is wanted.
//! Terms ask an [`Emitter`] for the ops that they stand for, which may add nodes or execute them.
//! The first failure is kept and later requests are ignored, so a formula needs no `?`.
//!
//! ```
//! # use weir_op::gradient::GradientFn;
//! let tanh: GradientFn = |op| op.give(0, || op.dy() * (1.0 - op.y() * op.y()).conj());
//! ```
//!
//! As in TensorFlow, a complex gradient is multiplied by the conjugate of the derivative. The
//! gradient of a variable's handle is that of its value, and that of a list is a list.

mod backward;
mod call;
mod gather;
mod shapes;
mod term;

pub use backward::{Backward, Forward, zeros};
pub use call::{Call, apply};
pub use gather::ROWS_MARK;
pub use term::{Operand, Term};
use weir_core::{Result, Tensor};
use weir_graph::{Attrs, Fact};

pub type GradientFn = fn(&Backward<'_>);

/// What happens to a gradient that reaches an op's outputs.
#[derive(Clone, Copy)]
pub enum Gradient {
    /// It is an error.
    Undefined,
    /// It goes no further.
    Stops,
    Formula(GradientFn),
}

/// An emitter's name for one of its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorId(pub usize);

/// Carries out the ops of a gradient.
pub trait Emitter {
    /// List arguments are spread out in `inputs`, and the attributes that those imply are left out.
    fn emit(&mut self, op: &str, inputs: &[TensorId], attrs: Attrs) -> Result<Vec<TensorId>>;

    fn constant(&mut self, value: &Tensor) -> Result<TensorId>;

    fn fact(&self, tensor: TensorId) -> Result<&Fact>;

    /// Tells this backward pass from any other over the same tensors.
    fn pass_name(&self) -> &str;
}

/// The gradient of an op that returns its first input's values.
pub fn unchanged(op: &Backward<'_>) {
    op.give(0, || op.dy());
}

/// The gradient of an op that is flat wherever it is continuous. Like TensorFlow, it gives none.
pub fn stepwise(_: &Backward<'_>) {}
