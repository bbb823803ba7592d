//! How a kernel runs functions that its attributes name, at times of its own choosing.

use std::sync::Arc;

use weir_core::{Bytes, Result};
use weir_graph::{Edge, Fact, FunctionRef, Library, Node, Sketch};

use crate::{Kernel, Registry};

/// Like [`crate::KernelFn`], for an op that may keep `functions` for as long as it likes.
pub type FunctionalKernelFn = fn(&Node, &Arc<dyn Functions>) -> Result<Kernel>;

/// Gives a sketch's results from its arguments.
pub type Drawing<'a> = &'a dyn Fn(&mut Sketch<'_>, &[Edge]) -> Result<Vec<Edge>>;

/// The functions of the graph or context that a node came from.
pub trait Functions: Send + Sync {
    /// Each such kernel has state of its own, such as its place in a random sequence.
    fn kernel(&self, function: &FunctionRef) -> Result<Kernel>;

    /// A kernel without inputs that computes the tensor named `fetch` of a whole GraphDef.
    fn graph_kernel(&self, graph_def: &Bytes, fetch: &str) -> Result<Kernel>;

    /// A kernel that computes what `draw` sketches. It must be given inputs that `args` admit.
    fn sketch_kernel(&self, name: &str, args: &[&Fact], draw: Drawing<'_>) -> Result<Kernel>;

    fn library(&self) -> &Library;

    fn registry(&self) -> &'static Registry;
}
