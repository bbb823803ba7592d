//! The gradients that are too long for their rows.

mod elementwise;
mod products;
mod reductions;

pub use elementwise::*;
pub use products::*;
pub use reductions::*;
