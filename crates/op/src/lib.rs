//! The contract that an op implements, and the engines that ops share.
//!
//! An op is one [`Op`] row. Its shape function works on facts. Its kernel function runs once for
//! each node and reads the attributes, and the [`Kernel`] that it returns runs on tensors.

#![forbid(unsafe_code)]

pub mod compiler;
mod context;
mod descent;
pub mod engine;
mod functions;
pub mod gradient;
mod inputs;
mod kernel;
mod op;
pub mod program;
mod registry;
pub mod rendezvous;
mod resources;
pub mod shape;
pub mod state;
mod task;
pub mod text;
mod variable;
mod waiting;

pub use context::Context;
pub use descent::Descent;
pub use functions::{Drawing, FunctionalKernelFn, Functions};
pub use inputs::{Inputs, Source, Value};
pub use kernel::{Kernel, Outputs};
pub use op::{Effects, ExpansionFn, KernelFn, Op, ShapeFn};
pub use registry::{Registry, Rewriter};
pub use resources::Resources;
pub use task::{Device, Link, RemoteCall, Task};
pub use variable::Variable;
pub use waiting::{Interruptions, Monitor, Pace};
