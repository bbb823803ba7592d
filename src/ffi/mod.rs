//! What every export needs: checked pointers, a barrier for failures, and the host's memory.

mod barrier;
mod host_memory;
mod pointer;
mod tensor;

pub use barrier::{barrier, catch, outcome};
pub use host_memory::HostMemory;
pub use pointer::{Out, Required, Shared, Text, array, bytes, c_string, cleared, count, fill};
pub use tensor::HostTensor;
