//! Runs graphs. It is handed a registry, and knows no kernel.
//!
//! A request takes one way: `lower` prunes the graph and inlines its functions into a program,
//! `optimize` rewrites that, `plan` lays it out over numbered slots, and `executor` follows the
//! plan. A `session` keeps the plans, and the state that outlives a run. `gradients` differentiates
//! a graph by adding nodes to it, and `callable` makes a kernel of a function.

#![forbid(unsafe_code)]

mod callable;
mod executor;
mod gradients;
mod lower;
mod optimize;
mod plan;
mod session;
mod shapes;
mod trace;

pub use callable::kernel_for;
pub use gradients::{
    CustomGradient, CustomGradients, Derivative, DerivativeRequest, Give, GradientRequest, Need,
    add_gradients, derive, has_gradient,
};
pub use lower::{ALWAYS_LIVE, Item, Role, Schedule, cpu_version, needed_nodes};
pub use session::{
    Master, Obstacle, Prepared, Request, RunOptions, Session, SessionOptions, SharedGraph,
};
pub use shapes::Shapes;
pub use trace::{Trace, TracedStep};

/// The ops that the runtime carries out itself, so that no registry holds them.
pub fn built_in_ops() -> impl Iterator<Item = &'static str> {
    lower::BUILT_IN.iter().map(|(name, _)| *name)
}
