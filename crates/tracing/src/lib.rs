//! Executes ops, traces them into functions, and records them on gradient tapes.
//!
//! Every op passes through [`Mode::apply`], as a [`Call`] on [`Value`]s. So the same code trains
//! step by step, or becomes one function.

#![forbid(unsafe_code)]

mod call;
mod draft;
mod function;
mod mode;
mod scope;
mod tape;
mod tracer;
mod value;

pub use call::Call;
pub use draft::Draft;
pub use function::{Function, Registration};
pub use mode::{Mode, copy, execute};
pub use scope::is_observed;
pub use tape::{
    Gradient, Rule, Tape, TapeOptions, attach_gradient, check_gradient, register_gradient,
};
pub use tracer::{Traced, Tracer};
pub use value::Value;
