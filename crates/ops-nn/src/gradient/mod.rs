//! The gradients of layers. Most call an op made for the purpose, whose own gradient is here too.

mod activations;
mod normalization;
mod windows;

pub use activations::*;
pub use normalization::*;
pub use windows::*;
