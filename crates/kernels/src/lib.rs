//! Loops on slices.

mod float_mode;
pub mod fork;
pub mod isa;
mod memory;
mod pool;
mod simd;

pub use float_mode::FloatMode;
pub use isa::{Isa, dispatch};
pub use memory::OutOfMemory;
pub use pool::{Pool, available_cores};
