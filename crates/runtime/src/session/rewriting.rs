//! Lets the graph optimizers of plugins rewrite a session's graph for one request.

use std::collections::BTreeSet;

use weir_core::{Bytes, DeviceName, Result, ensure, error, log};
use weir_graph::{Edge, Graph, ImportOptions, NodeId};
use weir_op::{Registry, Rewriter};

use super::Request;
use crate::Shapes;

/// Another graph, and the request as it reads there.
pub struct Rewritten {
    pub graph: Graph,
    feeds: Vec<Edge>,
    fetches: Vec<Edge>,
    targets: Vec<NodeId>,
}

impl Rewritten {
    /// `None` if there is no optimizer. As in TensorFlow, one that fails leaves the graph as it is.
    pub fn new(graph: &Graph, registry: &'static Registry, request: &Request<'_>) -> Option<Self> {
        registry.rewriters().next()?;
        let rewritten = Self::attempt(graph, registry, request);
        rewritten
            .inspect_err(|cause| log!(Error, "a plugin's graph optimizer failed: {cause}"))
            .ok()
    }

    pub fn request(&self) -> Request<'_> {
        Request { feeds: &self.feeds, fetches: &self.fetches, targets: &self.targets }
    }

    fn attempt(old: &Graph, registry: &'static Registry, request: &Request<'_>) -> Result<Self> {
        // Optimizers look for the nodes on their type of device, so every node must have one.
        let default_device = DeviceName::local_cpu(0).to_string();
        let options =
            ImportOptions { default_device, has_internal_names: true, ..Default::default() };
        let import = |encoded: &Bytes| {
            let mut graph = Graph::default();
            graph.import_with(encoded, &options, &Shapes::new(registry)).map(|_| graph)
        };
        let name = |id: NodeId| &old.vertices()[id].node.name;
        let tensors =
            request.fetches.iter().map(|edge| format!("{}:{}", name(edge.node), edge.index));
        let fetched =
            Vec::from_iter(tensors.chain(request.targets.iter().map(|&id| name(id).clone())));
        let ends = request
            .fetches
            .iter()
            .chain(request.feeds)
            .map(|edge| &edge.node)
            .chain(request.targets);
        let kept = Vec::from_iter(BTreeSet::from_iter(ends.map(|&id| name(id).clone())));
        let placed = import(&old.export().into())?.export().into();
        let rewrite =
            |encoded: Bytes, rewriter: &dyn Rewriter| rewriter.rewrite(&encoded, &fetched, &kept);
        let graph = import(&registry.rewriters().try_fold(placed, rewrite)?)?;

        let node = |&id: &NodeId| {
            graph.find(name(id)).ok_or_else(|| error!(NotFound, "it removed node '{}'", name(id)))
        };
        let edge = |&before: &Edge| {
            let after = Edge { node: node(&before.node)?, ..before };
            ensure!(
                graph.port(after)?.dtype == old.port(before)?.dtype,
                "it changed the type of '{}'",
                name(before.node)
            );
            Ok(after)
        };
        let feeds = request.feeds.iter().map(edge).collect::<Result<_>>()?;
        let fetches = request.fetches.iter().map(edge).collect::<Result<_>>()?;
        let targets = request.targets.iter().map(node).collect::<Result<_>>()?;
        Ok(Self { graph, feeds, fetches, targets })
    }
}
