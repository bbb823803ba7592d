//! How a kernel runs functions that its attributes name, at times of its own choosing.

use std::sync::Arc;

use weir_core::{Bytes, Result};
use weir_graph::{FunctionRef, Library, Node};

use crate::{Kernel, Registry};

/// Like [`crate::KernelFn`], for an op that may keep `functions` for as long as it likes.
pub type FunctionalKernelFn = fn(&Node, &Arc<dyn Functions>) -> Result<Kernel>;

/// The functions of the graph or context that a node came from.
pub trait Functions: Send + Sync {
    /// Each such kernel has state of its own, such as its place in a random sequence.
    fn kernel(&self, function: &FunctionRef) -> Result<Kernel>;

    /// A kernel without inputs that computes the tensor named `fetch` of a whole GraphDef.
    fn graph_kernel(&self, graph_def: &Bytes, fetch: &str) -> Result<Kernel>;

    fn library(&self) -> &Library;

    fn registry(&self) -> &'static Registry;
}
