//! What every export needs: checked pointers, a barrier for failures, and the host's memory.

mod barrier;
mod callback;
mod counted;
mod host_memory;
mod pointer;
mod tensor;

pub use barrier::{barrier, catch, outcome, releasing, shielded};
pub use callback::{HostData, OwnedData, call_host};
pub use counted::Counted;
pub use host_memory::HostMemory;
pub use pointer::{
    Out, Required, Shared, Text, array, bytes, c_string, cleared, count, fill, nth, texts, utf8,
};
pub use tensor::HostTensor;
