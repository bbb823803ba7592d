//! The gradients of the ops that move elements: most move the gradient back.

mod indexing;
mod moves;

pub use indexing::*;
pub use moves::*;
