//! What stands in for a session's own runtime when a cluster runs its graph.

use std::fmt::Debug;
use std::sync::Arc;

use weir_core::{Bytes, Result, Tensor};
use weir_op::Device;

use super::{Request, RunOptions, SharedGraph};

/// Serves one session, and is always given that one's graph.
pub trait Master: Debug + Send + Sync {
    /// Gives the fetched tensors and the encoded `RunMetadata`. `partial` names a partial run.
    fn run(
        &self,
        graph: &SharedGraph,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
        partial: Option<&str>,
    ) -> Result<(Vec<Tensor>, Bytes)>;

    fn start_partial_run(&self, graph: &SharedGraph, request: &Request<'_>) -> Result<String>;

    /// Hands over the nodes that have been added.
    fn extend(&self, graph: &SharedGraph) -> Result<()>;

    fn devices(&self, graph: &SharedGraph) -> Result<Vec<Arc<Device>>>;

    fn close(&self) -> Result<()>;

    /// Closes every session of the master, and empties these containers on all its workers.
    fn reset(&self, containers: &[&str]) -> Result<()>;
}
