//! One request, made ready to run.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use weir_core::{Error, Result, Tensor, bail, ensure, error};
use weir_graph::{Edge, Fact, Graph, Node, NodeId};
use weir_op::Registry;

use super::Request;
use crate::callable::Callees;
use crate::plan::Plan;

/// How far a plan may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Plain,
    /// Optimized for feeds of any shape.
    AnyShape,
    /// Optimized for feeds of the shapes that the graph declares.
    DeclaredShapes,
}

pub struct Compiled {
    pub plan: Plan,
    /// The graph's revision when this was made.
    revision: u64,
    effort: Effort,
    feeds: Vec<Edge>,
    fetches: Vec<Edge>,
    targets: Vec<NodeId>,
    /// The node and the declared fact of each feed.
    declared: Vec<(Arc<Node>, Fact)>,
    pub fetched_nodes: Vec<Arc<Node>>,
    pub callees: Callees,
}

impl Compiled {
    pub fn new(
        graph: &Graph,
        registry: &'static Registry,
        request: &Request<'_>,
        effort: Effort,
    ) -> Result<Self> {
        if request.fetches.is_empty() && request.targets.is_empty() {
            bail!(InvalidArgument, "Must specify at least one target to fetch or execute");
        }
        let describe = |&edge: &Edge| {
            let fact = graph.fact(edge)?;
            Ok((graph.vertex(edge.node)?.node.clone(), Fact::new(fact.dtype, fact.shape.clone())))
        };
        let declared = request.feeds.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let fetched = request.fetches.iter().map(|edge| describe(edge).map(|(node, _)| node));
        let fetched_nodes = fetched.collect::<Result<_>>()?;
        request.targets.iter().try_for_each(|&id| graph.vertex(id).map(drop))?;
        let mut seen = FxHashSet::default();
        for (edge, (node, _)) in request.feeds.iter().zip(&declared) {
            ensure!(
                seen.insert(edge),
                "tensor '{}:{}' is fed more than once",
                node.name,
                edge.index
            );
        }

        if let Some(edge) = request.fetches.iter().find(|edge| seen.contains(edge)) {
            let name = &graph.vertex(edge.node)?.node.name;
            bail!(InvalidArgument, "tensor '{name}:{}' is both fed and fetched", edge.index);
        }

        let assume = |(_, fact): &(_, Fact)| match effort {
            Effort::DeclaredShapes => fact.clone(),
            _ => Fact::new(fact.dtype, Default::default()),
        };
        let callees = Callees::new(registry, graph.library().clone(), effort != Effort::Plain);
        let feeds = declared.iter().map(assume).collect();
        let program = callees.lowering().request(graph.vertices(), request, feeds)?;
        Ok(Self {
            plan: callees.finish(program)?,
            revision: graph.revision(),
            effort,
            feeds: request.feeds.to_vec(),
            fetches: request.fetches.to_vec(),
            targets: request.targets.to_vec(),
            declared,
            fetched_nodes,
            callees,
        })
    }

    #[inline]
    pub fn serves(&self, request: &Request<'_>, effort: Effort, revision: u64) -> bool {
        (self.effort, self.revision) == (effort, revision)
            && self.fetches == request.fetches
            && self.feeds == request.feeds
            && self.targets == request.targets
    }

    /// Whether `values` have the declared types and shapes.
    #[inline]
    pub fn admits(&self, values: &[Tensor]) -> bool {
        let fits = |(value, (_, fact)): (&Tensor, &(_, Fact))| {
            value.dtype() == fact.dtype && fact.shape.admits(value.dims())
        };
        values.len() == self.declared.len() && values.iter().zip(&self.declared).all(fits)
    }

    /// Checks the types of `values`, and gives the feeds whose shapes are not the declared ones.
    pub fn misfits(&self, values: &[Tensor]) -> Result<Vec<(Edge, Error)>> {
        ensure!(
            values.len() == self.feeds.len(),
            "{} values for {} feeds",
            values.len(),
            self.feeds.len()
        );
        let mut misfits = Vec::new();
        for ((value, &edge), (node, fact)) in values.iter().zip(&self.feeds).zip(&self.declared) {
            check_feed_type(node, edge.index, value)?;
            let (name, dims) = (&node.name, value.dims());
            if !fact.shape.admits(dims) {
                let shape = &fact.shape;
                misfits.push((
                    edge,
                    error!(
                        InvalidArgument,
                        "feed '{name}:{}' has shape {dims:?}, but must be {shape}", edge.index
                    ),
                ));
            }
        }
        Ok(misfits)
    }
}

#[inline]
pub fn check_feed_type(node: &Node, index: usize, value: &Tensor) -> Result<()> {
    let (name, given, wanted) = (&node.name, value.dtype(), node.outputs()[index].dtype);
    ensure!(given == wanted, "feed '{name}:{index}' has type {given}, but must be {wanted}");
    Ok(())
}
