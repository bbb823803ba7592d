//! How the runtime hands parts of a program to a compiler that has devices of its own.

use std::fmt::Debug;
use std::sync::Arc;

use weir_core::{DeviceName, Result, Tensor};

use crate::Kernel;
use crate::program::Program;

/// The attribute of a function or a node that `jit_compile=True` sets.
pub const MUST_COMPILE: &str = "_XlaMustCompile";
/// The attribute that asks for automatic clustering, or forbids it.
pub const MAY_COMPILE: &str = "_XlaCompile";

/// Makes a kernel that runs a program on our own kernels.
pub type Planner = Arc<dyn Fn(Program) -> Result<Kernel> + Send + Sync>;

pub trait Compiler: Debug + Send + Sync {
    /// The type and the index of each of its devices.
    fn devices(&self) -> Vec<DeviceName>;

    /// Whether work on constants alone is done before anything is compiled.
    fn folds_constants(&self) -> bool;

    /// Replaces the steps that it wants with steps of its own. A node inside a call has the call's
    /// two attributes where they are true, and its device if that is no CPU.
    fn cluster(&self, program: &mut Program, planner: &Planner) -> Result<()>;

    /// `tensor` in the memory of `device`, if that is one of its own and can hold it.
    fn moved(&self, tensor: Tensor, device: &DeviceName) -> Result<Tensor>;
}
