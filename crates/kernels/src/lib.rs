//! Loops on slices: products, convolutions, vector math, reductions, and the threads they run on.
//!
//! The interface is safe. A function panics if its slices do not fit its shapes, never reads past
//! a slice, and overwrites whatever its output held. One that takes a [`Pool`] gives the same bits
//! on any number of threads, provided that the caller is in [`FloatMode`] as the workers are.
//! The others run on the caller, who can split their rows with [`Pool::for_rows`].
//!
//! ```
//! use weir_kernels::gemm::{Matrix, PackedMatrix, gemm};
//! use weir_kernels::{Activation, Epilogue, Pool};
//!
//! let weights = PackedMatrix::new(Matrix::new(&[1.0, -1.0, 2.0, -2.0], 2, 2))?;
//! let layer = Epilogue { bias: Some(&[0.5, 0.5]), activation: Activation::RELU, ..Default::default() };
//! let mut out = [0.0; 2];
//! gemm(&Pool::single(), Matrix::new(&[3.0, 4.0], 1, 2), &weights, &mut out, 2, &layer)?;
//! assert_eq!(out, [11.5, 0.0]);
//! # Ok::<(), weir_kernels::OutOfMemory>(())
//! ```

pub mod arithmetic;
pub mod attention;
pub mod conv;
pub mod convert;
pub mod depthwise;
mod epilogue;
mod float_mode;
pub mod fork;
pub mod gemm;
pub mod heap;
pub mod isa;
mod memory;
pub mod normalize;
mod pool;
pub mod pooling;
mod recurrent;
pub mod reduce;
mod simd;
#[cfg(test)]
mod tests;
mod transpose;
pub mod vecmath;

pub use epilogue::Epilogue;
pub use float_mode::FloatMode;
pub use isa::{Isa, dispatch};
pub use memory::{OutOfMemory, prefault, prefer_huge_pages};
pub use pool::{Pool, available_cores};
pub use recurrent::{gru_cell, lstm_cell};
pub use transpose::transpose;
pub use vecmath::Activation;
