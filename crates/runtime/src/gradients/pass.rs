//! What all the graphs of one backward pass share: names, limits and the way to add a node.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use weir_core::{DType, Result, ResultExt, Tensor, bail};
use weir_graph::{
    Attr, Attrs, Body, Edge, Extraction, Fact, FunctionRef, Graph, Narrower, Node, NodeBuilder,
    NodeId, Opened, Vertex,
};
use weir_op::Registry;
use weir_op::gradient::Gradient;

use super::custom::CustomGradients;
use crate::Shapes;
use crate::lower::{MAX_EXPANSION, cpu_version, signed};

/// Differentiating recurses once for each function inside another.
const MAX_DEPTH: usize = 48;
/// The most nodes of functions that one pass visits: a small library can expand exponentially.
const MAX_WORK: usize = 1 << 20;
/// An output without a gradient gets zeros, which take several nodes, and one attribute can claim
/// a great many outputs. So a pass allows this many, beyond the few that any op may have.
const MAX_IDLE_OUTPUTS: usize = 1 << 14;
const FREE_IDLE_OUTPUTS: usize = 8;

pub struct Pass {
    pub registry: &'static Registry,
    pub scope: String,
    pub custom: Option<Arc<dyn CustomGradients>>,
    /// The functions being differentiated, outermost first.
    calling: RefCell<Vec<String>>,
    work: Cell<usize>,
    idle_outputs: Cell<usize>,
    /// How many more functions may be opened, once the first has been.
    calls_left: Cell<Option<usize>>,
    /// The edits to the caller's graph.
    widened: RefCell<Vec<Narrower>>,
}

impl Pass {
    pub fn new(registry: &'static Registry, scope: String) -> Self {
        let (calling, work, idle_outputs, calls_left, widened) = Default::default();
        Self { registry, scope, custom: None, calling, work, idle_outputs, calls_left, widened }
    }

    pub fn with_custom(self, custom: Option<Arc<dyn CustomGradients>>) -> Self {
        Self { custom, ..self }
    }

    /// Whether no gradient passes this type of op.
    pub fn stops_at(&self, op: &str) -> bool {
        matches!(self.registry.find(op).map(|op| op.gradient), Some(Gradient::Stops))
            && !self.custom.as_ref().is_some_and(|custom| custom.has(op))
    }

    /// Adds a node and gives its outputs. List arguments share the inputs that the others leave.
    pub fn add(
        &self,
        graph: &mut Graph,
        op: &str,
        inputs: &[Edge],
        attrs: &Attrs,
        controls: &[NodeId],
    ) -> Result<Vec<Edge>> {
        let signature = graph.library().signature(op)?;
        let mut builder =
            NodeBuilder::with_inputs(&signature, &self.name(graph, op), inputs, attrs)?;
        for &id in controls {
            builder.control(id);
        }
        let node = builder.finish(graph, &Shapes::new(self.registry))?;
        Ok(outputs(graph, node))
    }

    /// The first output of a new node with default attributes.
    pub fn apply(&self, graph: &mut Graph, op: &str, inputs: &[Edge]) -> Result<Edge> {
        Ok(self.add(graph, op, inputs, &Attrs::default(), &[])?[0])
    }

    pub fn constant(&self, graph: &mut Graph, value: &Tensor, after: &[NodeId]) -> Result<Edge> {
        let attrs = [("dtype", Attr::Type(value.dtype())), ("value", Attr::tensor(value)?)];
        Ok(self.add(graph, "Const", &[], &attrs.into_iter().collect(), after)?[0])
    }

    /// Stands where a value of this type is due, and is never read.
    pub fn filler(&self, graph: &mut Graph, dtype: DType, after: &[NodeId]) -> Result<Edge> {
        match dtype {
            DType::Resource => {
                bail!(Unimplemented, "a gradient cannot use a resource that a branch produces")
            }
            DType::Variant => {
                Ok(self.add(graph, "OptionalNone", &[], &Attrs::default(), after)?[0])
            }
            _ => self.constant(graph, &Tensor::zeros(dtype, &[])?, after),
        }
    }

    /// `function` as a graph, for arguments like `args`.
    pub fn open(&self, caller: &Graph, function: &FunctionRef, args: &[Fact]) -> Result<Opened> {
        let substitute = cpu_version(function, caller.library());
        let function = substitute.as_ref().unwrap_or(function);
        let (library, name) = (caller.library(), &function.name);
        let body = library.get(name)?.instantiate(&function.attrs, library)?;
        self.work.set(self.work.get() + body.vertices.len());
        if self.work.get() > MAX_WORK {
            bail!(ResourceExhausted, "the functions expand to more than {MAX_WORK} nodes");
        }
        let allowed = MAX_EXPANSION * (caller.vertices().len() + library.size());
        let Some(left) = self.calls_left.get().unwrap_or(allowed).checked_sub(1) else {
            bail!(ResourceExhausted, "the functions expand to over {MAX_EXPANSION} calls a node");
        };
        self.calls_left.set(Some(left));
        // Its copy will have another name, and must go on with the same random numbers.
        let sign = |it: &Vertex| Vertex { node: signed(&it.node, name), ..it.clone() };
        let body = Body {
            vertices: body.vertices.iter().map(sign).collect(),
            arg_count: body.arg_count,
            results: body.results.clone(),
            control_results: body.control_results.clone(),
        };
        let opened = body.open(args, library, &Shapes::new(self.registry));
        opened.within(|| format!("function '{name}'"))
    }

    /// Notes that so many outputs of `node` have no gradient.
    pub fn count_idle_outputs(&self, node: &Node, count: usize) -> Result<()> {
        self.idle_outputs.update(|all| all + count.saturating_sub(FREE_IDLE_OUTPUTS));
        if self.idle_outputs.get() > MAX_IDLE_OUTPUTS {
            bail!(ResourceExhausted, "over {MAX_IDLE_OUTPUTS} outputs need zeros (in {node})");
        }
        Ok(())
    }

    /// Does `work` on the graph of the function `name`.
    pub fn inside<T>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.calling.borrow().iter().any(|outer| outer == name) {
            bail!(Unimplemented, "function '{name}' is recursive, so it needs a gradient function");
        }
        if self.calling.borrow().len() == MAX_DEPTH {
            bail!(ResourceExhausted, "functions nest more than {MAX_DEPTH} deep");
        }
        self.calling.borrow_mut().push(name.into());
        let result = work();
        self.calling.borrow_mut().pop();
        result.within(|| format!("function '{name}'"))
    }

    /// Gives node `id` another op or other `attrs`, and more inputs and outputs. Returns the latter.
    pub fn widen(
        &self,
        graph: &mut Graph,
        id: NodeId,
        op: &str,
        mut attrs: Attrs,
        inputs: &[Edge],
        facts: Vec<Fact>,
    ) -> Result<Vec<Edge>> {
        let old = graph.vertex(id)?.node.clone();
        let types = facts.iter().map(|fact| Attr::Type(fact.dtype));
        let shapes = facts.iter().map(|fact| Attr::Shape(fact.shape.clone()));
        let (types, shapes): (Vec<_>, Vec<_>) = (types.collect(), shapes.collect());
        let lists = [
            ("T", &types),
            ("Tout", &types),
            ("output_shapes", &shapes),
            ("_output_shapes", &shapes),
        ];
        for (name, more) in lists {
            if let Some(Attr::List(items)) = attrs.find(name)
                && !items.is_empty()
            {
                attrs.set(name, Attr::List([&items[..], more].concat()));
            }
        }
        let mut node = Node::new(old.name.clone(), graph.library().signature(op)?, attrs)?;
        node.device.clone_from(&old.device);
        let narrower = graph.widen(id, node, inputs, facts)?;
        if self.calling.borrow().is_empty() {
            self.widened.borrow_mut().push(narrower);
        }
        Ok(outputs(graph, id).split_off(old.outputs().len()))
    }

    pub fn undo(&self, graph: &mut Graph) {
        self.widened.take().into_iter().rev().for_each(|narrower| graph.narrow(narrower));
    }

    /// It depends only on `graph`, so that equal gradients become one function.
    fn name(&self, graph: &Graph, op: &str) -> String {
        let plain = format!("{}/{op}", self.scope);
        let numbered = [1]
            .into_iter()
            .chain(graph.vertices().len()..)
            .map(|number| format!("{plain}_{number}"));
        let mut names = [plain.clone()].into_iter().chain(numbered);
        names.find(|name| graph.find(name).is_none()).unwrap_or_default()
    }
}

pub fn outputs(graph: &Graph, node: NodeId) -> Vec<Edge> {
    (0..graph.vertices()[node].node.outputs().len()).map(|index| Edge { node, index }).collect()
}

/// Makes `opened` a function that `caller` can call, with a name that begins with `name`.
pub fn close(opened: Opened, name: &str, caller: &mut Graph) -> Result<FunctionRef> {
    let function = opened.graph.extract(&Extraction {
        name,
        appends_hash: true,
        inputs: opened.args,
        outputs: opened.results,
        control_outputs: opened.control_results,
        ..Extraction::default()
    })?;
    let reference = FunctionRef { name: function.name().into(), attrs: Attrs::default() };
    let library = caller.library_mut();
    for callee in opened.graph.library().iter() {
        if library.find(callee.name()).is_none() {
            library.add(callee.clone())?;
        }
    }
    library.add(Arc::new(function)).map(|()| reference)
}
