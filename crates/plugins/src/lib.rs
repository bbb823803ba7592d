//! What plugins add to the library: ops, kernels and graph optimizers.
//!
//! The C functions that a plugin hands over arrive here behind traits. Nothing that has been
//! registered is ever taken back, and a refused registration changes nothing.

#![forbid(unsafe_code)]

mod call;
mod kernels;
mod ops;
mod optimizer;
mod rows;
mod spec;
mod variables;
pub mod variants;

pub use call::Call;
pub use kernels::{Code, Instance, Site, kernel_defs, register_kernel};
pub use ops::{ShapeRule, recording, register_op};
pub use optimizer::Properties;
pub use spec::OpSpec;
