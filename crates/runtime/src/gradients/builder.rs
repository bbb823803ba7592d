//! The emitter that adds nodes, to the graph being differentiated or to a function of their own.

use rustc_hash::FxHashMap;
use weir_core::{DType, PartialShape, Result, Tensor, bail};
use weir_graph::{Attr, Attrs, Edge, Fact, Graph, Input, Opened, Vertex};
use weir_op::gradient::{self, Emitter, ROWS_MARK, TensorId};

use super::pass::Pass;

/// These run in the forward pass, so that only their small results are kept.
pub const MEASURES: &[&str] = &["Rank", "Shape", "Size", "TensorListLength", "VariableShape"];

pub struct Builder<'a> {
    pub pass: &'a Pass,
    pub forward: &'a mut Graph,
    /// Where the gradient's nodes go, unless they join the forward ones.
    function: Option<GradientFunction>,
    tensors: Vec<Place>,
    forward_tensors: FxHashMap<Edge, TensorId>,
}

#[derive(Clone, Copy)]
enum Place {
    Forward(Edge),
    Backward(Edge),
}

/// The gradient of a function, or of one iteration of a loop.
#[derive(Default)]
pub struct GradientFunction {
    pub graph: Graph,
    pub parameters: Vec<Parameter>,
    /// The forward tensors that are copies of one outside the call or loop, each with that one.
    outer: FxHashMap<Edge, Edge>,
    /// Whether saved values come in lists, with an item for each iteration.
    repeats: bool,
    /// Whether a forward tensor may be dead.
    has_switches: bool,
    captured: FxHashMap<Edge, Edge>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub source: Source,
    pub arg: Edge,
    /// In a loop, its value for the next iteration.
    pub next: Edge,
}

/// What the caller passes to a gradient function.
#[derive(Clone, Copy)]
pub enum Source {
    /// One of its forward tensors.
    Outer(Edge),
    /// Zeros like one of those.
    Zeros(Edge, DType),
    /// One of its gradients.
    Given(TensorId),
    /// A tensor from inside the forward function or loop.
    Saved(Edge),
}

impl GradientFunction {
    pub fn new(outer: FxHashMap<Edge, Edge>, repeats: bool, has_switches: bool) -> Self {
        Self { outer, repeats, has_switches, ..Self::default() }
    }

    pub fn saved(&self) -> Vec<Edge> {
        let saved = |parameter: &Parameter| match parameter.source {
            Source::Saved(edge) => Some(edge),
            _ => None,
        };
        self.parameters.iter().filter_map(saved).collect()
    }

    pub fn into_opened(self, results: Vec<Edge>) -> Opened {
        let args = self.parameters.iter().map(|parameter| parameter.arg).collect();
        Opened { graph: self.graph, args, results, control_results: Vec::new() }
    }

    fn parameter(&mut self, source: Source, fact: &Fact) -> Result<Edge> {
        let arg = self.graph.add_argument(fact)?;
        self.parameters.push(Parameter { source, arg, next: arg });
        Ok(arg)
    }

    /// Brings a forward tensor in.
    fn capture(&mut self, pass: &Pass, forward: &mut Graph, edge: Edge) -> Result<Edge> {
        let edge = origin(forward.vertices(), edge);
        if let Some(&known) = self.captured.get(&edge) {
            return Ok(known);
        }
        let node = forward.vertex(edge.node)?.node.clone();
        let captured = match self.outer.get(&edge) {
            Some(_) if may_be_assigned(forward, edge)? => {
                bail!(
                    Unimplemented,
                    "the loop changes the reference variable of {node}, which its gradient reads"
                )
            }
            Some(&outer) => self.parameter(Source::Outer(outer), forward.fact(edge)?)?,
            None if node.op() == "Const" => {
                let attrs = node.attrs().iter().filter(|(name, _)| !name.starts_with('_'));
                let attrs = attrs.map(|(name, attr)| (name, attr.clone())).collect();
                pass.add(&mut self.graph, "Const", &[], &attrs, &[])?[0]
            }
            None if self.has_switches => self.save_maybe_dead(pass, forward, edge)?,
            None => self.save(pass, forward, edge)?,
        };
        self.captured.insert(edge, captured);
        Ok(captured)
    }

    pub fn save(&mut self, pass: &Pass, forward: &mut Graph, mut edge: Edge) -> Result<Edge> {
        if forward.port(edge)?.is_ref {
            edge = pass.apply(forward, "Identity", &[edge])?;
        }
        let fact = forward.fact(edge)?;
        if !self.repeats {
            return self.parameter(Source::Saved(edge), fact);
        }
        let list = self.graph.add_argument(&list_of(fact))?;
        let any_shape = pass.constant(&mut self.graph, &Tensor::scalar(-1)?, &[])?;
        let attrs = Attrs::from_iter([("element_dtype", Attr::Type(fact.dtype))]);
        let popped =
            pass.add(&mut self.graph, "TensorListPopBack", &[list, any_shape], &attrs, &[])?;
        self.parameters.push(Parameter { source: Source::Saved(edge), arg: list, next: popped[0] });
        Ok(popped[1])
    }

    /// A dead value cannot be returned or stored. A filler travels in its place, and dies on arrival.
    fn save_maybe_dead(&mut self, pass: &Pass, forward: &mut Graph, edge: Edge) -> Result<Edge> {
        let none = Attrs::default();
        // The filler waits for the value, so the merge takes it only if the value is dead.
        let trigger = forward.vertices().len();
        pass.add(forward, "ControlTrigger", &[], &none, &[edge.node])?;
        let filler = pass.filler(forward, forward.port(edge)?.dtype, &[trigger])?;
        let merged = pass.add(forward, "Merge", &[edge, filler], &none, &[])?;
        let (value, index) =
            (self.save(pass, forward, merged[0])?, self.save(pass, forward, merged[1])?);
        let zero = pass.constant(&mut self.graph, &Tensor::scalar(0)?, &[])?;
        let is_filler = pass.apply(&mut self.graph, "NotEqual", &[index, zero])?;
        pass.apply(&mut self.graph, "Switch", &[value, is_filler])
    }
}

impl<'a> Builder<'a> {
    pub fn new(pass: &'a Pass, forward: &'a mut Graph, function: Option<GradientFunction>) -> Self {
        Self { pass, forward, function, tensors: Vec::new(), forward_tensors: FxHashMap::default() }
    }

    pub fn is_outermost(&self) -> bool {
        self.function.is_none()
    }

    pub fn forward_tensor(&mut self, edge: Edge) -> TensorId {
        *self.forward_tensors.entry(edge).or_insert_with(|| {
            self.tensors.push(Place::Forward(edge));
            TensorId(self.tensors.len() - 1)
        })
    }

    /// `tensor` in the graph that the gradient's nodes go to.
    pub fn edge(&mut self, tensor: TensorId) -> Result<Edge> {
        match (self.tensors[tensor.0], &mut self.function) {
            (Place::Forward(edge), Some(function)) => {
                function.capture(self.pass, self.forward, edge)
            }
            (Place::Forward(edge) | Place::Backward(edge), _) => Ok(edge),
        }
    }

    pub fn zeros(&mut self, like: Edge, dtype: DType) -> Result<TensorId> {
        gradient::zeros(self.forward_tensor(like), dtype, self)
    }

    /// For a gradient that is zero but for some rows, the three tensors that [`ROWS_MARK`] describes.
    pub fn rows(&mut self, gradient: TensorId) -> Option<[TensorId; 3]> {
        let Place::Backward(edge) = self.tensors[gradient.0] else { return None };
        let Vertex { node, inputs, .. } = &self.backward().vertices()[edge.node];
        let parts: [Edge; 3] = node.attrs().find(ROWS_MARK).and(inputs[..].try_into().ok())?;
        Some(parts.map(|part| self.backward_tensor(part)))
    }

    /// The gradient of which [`Self::rows`] gives these `parts`.
    pub fn spread(&mut self, parts: &[TensorId]) -> Result<TensorId> {
        let mark = Attrs::from_iter([(ROWS_MARK, Attr::Bool(true))]);
        Ok(self.emit("UnsortedSegmentSum", parts, mark)?[0])
    }

    /// The type of the gradient of a forward tensor.
    pub fn gradient_type(&self, edge: Edge) -> Result<DType> {
        let fact = self.forward.fact(edge)?;
        let held = fact.handle.as_ref().filter(|_| fact.dtype == DType::Resource);
        Ok(held.map_or(fact.dtype, |held| held.dtype))
    }

    /// A new argument of the gradient function, and its position. It is a gradient of `like`.
    pub fn parameter(
        &mut self,
        source: Source,
        like: Edge,
        dtype: DType,
    ) -> Result<(TensorId, usize)> {
        let like = self.forward.fact(like)?;
        let shape = if like.dtype == dtype { like.shape.clone() } else { PartialShape::UNKNOWN };
        let function = self.function.get_or_insert_default();
        let arg = function.parameter(source, &Fact::new(dtype, shape))?;
        let position = function.parameters.len() - 1;
        Ok((self.backward_tensor(arg), position))
    }

    /// What to pass for `parameters`. The forward node now has the outputs `saved`.
    pub fn arguments(
        &mut self,
        parameters: &[Parameter],
        saved: Vec<Edge>,
    ) -> Result<Vec<TensorId>> {
        let mut saved = saved.into_iter();
        let argument = |parameter: &Parameter| match parameter.source {
            Source::Outer(edge) => Ok(self.forward_tensor(edge)),
            Source::Zeros(like, dtype) => self.zeros(like, dtype),
            Source::Given(tensor) => Ok(tensor),
            Source::Saved(edge) => Ok(self.forward_tensor(saved.next().unwrap_or(edge))),
        };
        parameters.iter().map(argument).collect()
    }

    pub fn into_function(self) -> GradientFunction {
        self.function.unwrap_or_default()
    }

    fn backward_tensor(&mut self, edge: Edge) -> TensorId {
        self.tensors.push(Place::Backward(edge));
        TensorId(self.tensors.len() - 1)
    }

    fn backward(&mut self) -> &mut Graph {
        let Some(function) = &mut self.function else { return self.forward };
        function.graph.library_mut().clone_from(self.forward.library());
        &mut function.graph
    }
}

impl Emitter for Builder<'_> {
    fn emit(&mut self, op: &str, inputs: &[TensorId], attrs: Attrs) -> Result<Vec<TensorId>> {
        if let (Some(function), &[input]) = (&self.function, inputs)
            && let Place::Forward(edge) = self.tensors[input.0]
            && MEASURES.contains(&op)
            && !function.outer.contains_key(&origin(self.forward.vertices(), edge))
        {
            let measure = self.pass.add(self.forward, op, &[edge], &attrs, &[])?[0];
            return Ok(vec![self.forward_tensor(measure)]);
        }
        let inputs = inputs.iter().map(|&input| self.edge(input)).collect::<Result<Vec<_>>>()?;
        let outputs = self.pass.add(self.backward(), op, &inputs, &attrs, &[])?;
        Ok(outputs.into_iter().map(|edge| self.backward_tensor(edge)).collect())
    }

    fn constant(&mut self, value: &Tensor) -> Result<TensorId> {
        let edge = self.pass.constant(self.backward(), value, &[])?;
        Ok(self.backward_tensor(edge))
    }

    fn fact(&self, tensor: TensorId) -> Result<&Fact> {
        match (self.tensors[tensor.0], &self.function) {
            (Place::Backward(edge), Some(function)) => function.graph.fact(edge),
            (Place::Forward(edge) | Place::Backward(edge), _) => self.forward.fact(edge),
        }
    }

    fn pass_name(&self) -> &str {
        &self.pass.scope
    }
}

/// The tensor that `edge` is a plain copy of.
pub fn origin(vertices: &[Vertex], edge: Edge) -> Edge {
    let copied = |edge: &Edge| {
        let Vertex { node, inputs, .. } = &vertices[edge.node];
        let is_value = |input: &Edge| !vertices[input.node].node.outputs()[input.index].is_ref;
        inputs.first().copied().filter(|input| node.op() == "Identity" && is_value(input))
    };
    // The bound is for a cycle of copies.
    std::iter::successors(Some(edge), copied).take(vertices.len()).last().unwrap_or(edge)
}

fn may_be_assigned(graph: &Graph, edge: Edge) -> Result<bool> {
    let takes_reference =
        |input: &Input| graph.vertices()[input.node].node.inputs()[input.index].is_ref;
    Ok(graph.consumers(edge)?.iter().any(takes_reference))
}

pub fn list_of(item: &Fact) -> Fact {
    let mut list = Fact::holding(item.dtype, item.shape.clone());
    list.dtype = DType::Variant;
    list
}
