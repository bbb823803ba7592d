//! One request, made ready to run.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use weir_core::{Error, PartialShape, Result, Tensor, bail, ensure, error};
use weir_graph::{Edge, Fact, Graph, Node, NodeId};
use weir_op::Registry;
use weir_op::compiler::Compiler;
use weir_op::state::KeptTensor;

use super::Request;
use super::rewriting::Rewritten;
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

/// A feed whose shape is not the declared one, and the error that says so.
type Misfit = (Edge, Error);

pub struct Compiled {
    pub plan: Plan,
    /// The graph's revision when this was made.
    pub revision: u64,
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
    /// If there are `examples` of the feeds, their shapes count as the declared ones.
    pub fn new(
        graph: &Graph,
        registry: &'static Registry,
        compiler: Option<&Arc<dyn Compiler>>,
        request: &Request<'_>,
        effort: Effort,
        examples: &[Tensor],
    ) -> Result<Self> {
        if request.fetches.is_empty() && request.targets.is_empty() {
            bail!(InvalidArgument, "Must specify at least one target to fetch or execute");
        }
        let describe = |&edge: &Edge| {
            let fact = graph.fact(edge)?;
            Ok((graph.vertex(edge.node)?.node.clone(), Fact::new(fact.dtype, fact.shape.clone())))
        };
        let mut declared = request.feeds.iter().map(describe).collect::<Result<Vec<_>>>()?;
        for ((_, fact), example) in declared.iter_mut().zip(examples) {
            fact.shape = fact.shape.merge(&PartialShape::known(example.dims()))?;
        }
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
        let rewritten =
            (effort != Effort::Plain).then(|| Rewritten::new(graph, registry, request)).flatten();
        let (source, asked) =
            rewritten.as_ref().map_or((graph, *request), |it| (&it.graph, it.request()));
        let callees = Callees::new(registry, source.library().clone(), effort != Effort::Plain)
            .for_compiler(compiler);
        let feeds = declared.iter().map(assume).collect();
        let program = callees.lowering().request(source.vertices(), &asked, feeds)?;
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
    pub fn serves(&self, request: &Request<'_>, effort: Effort) -> bool {
        // Loops, since `memcmp` takes a slow path on the dangling address of an empty list.
        self.effort == effort
            && self.fetches.iter().eq(request.fetches)
            && self.feeds.iter().eq(request.feeds)
            && self.targets.iter().eq(request.targets)
    }

    /// Whether `values` have the declared types and shapes.
    #[inline]
    pub fn admits(&self, values: &[Tensor]) -> bool {
        let fits = |(value, (_, fact)): (&Tensor, &(_, Fact))| {
            value.dtype() == fact.dtype && fact.shape.admits(value.dims())
        };
        values.len() == self.declared.len() && values.iter().zip(&self.declared).all(fits)
    }

    /// Gives the values that `values` stand for, which have the right types, and the feeds whose
    /// shapes are not the declared ones.
    pub fn misfits(&self, values: &[Tensor]) -> Result<(Vec<Tensor>, Vec<Misfit>)> {
        ensure!(
            values.len() == self.feeds.len(),
            "{} values for {} feeds",
            values.len(),
            self.feeds.len()
        );
        let (mut checked, mut misfits) = (Vec::new(), Vec::new());
        for ((value, &edge), (node, fact)) in values.iter().zip(&self.feeds).zip(&self.declared) {
            let value = checked_feed(node, edge.index, value)?;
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
            checked.push(value);
        }
        Ok((checked, misfits))
    }
}

/// `value`, or the tensor that it is a handle of, if that has the type of this output of `node`.
pub fn checked_feed(node: &Node, index: usize, value: &Tensor) -> Result<Tensor> {
    let wanted = node.outputs()[index].dtype;
    let value =
        if value.dtype() == wanted { value.clone() } else { KeptTensor::in_place_of(value) };
    let (name, given) = (&node.name, value.dtype());
    ensure!(given == wanted, "feed '{name}:{index}' has type {given}, but must be {wanted}");
    Ok(value)
}
