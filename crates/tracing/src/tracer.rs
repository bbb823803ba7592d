//! Collects ops in a graph, and makes a function of them.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure, error};
use weir_eager::{Context, Handle, Symbol, check_room};
use weir_graph::{Attr, Edge, Extraction, Fact, Function, Graph, Library, NodeBuilder, NodeId};
use weir_op::Registry;
use weir_runtime::{Shapes, has_gradient};

use crate::scope::{self, Observer};
use crate::value::{Key, fact};
use crate::{Call, Value};

pub struct Tracer {
    name: String,
    observer: Observer,
    registry: &'static Registry,
    /// Whose ops it takes in, if it does not wait to be handed them.
    context: Option<Arc<Context>>,
    /// `None` once it has ended.
    trace: Mutex<Option<Trace>>,
}

#[derive(Default)]
struct Trace {
    graph: Graph,
    parameters: Vec<Edge>,
    /// Values from outside, each with the argument that stands for it.
    captures: Vec<(Value, Edge)>,
    /// What stands for each value from outside, which is kept so that its key stays its own.
    known: FxHashMap<Key, (Value, Edge)>,
    /// Whether every value from outside must become a constant.
    is_sealed: bool,
    /// Each stateful node waits for the one before, so effects come in the order of execution.
    last_effect: Option<NodeId>,
}

/// A finished function.
pub struct Traced {
    pub(crate) name: String,
    /// It, and those that it may call.
    pub(crate) functions: Vec<Arc<Function>>,
    pub(crate) parameters: Vec<Fact>,
    /// Its further arguments.
    pub(crate) captures: Vec<Value>,
}

impl Tracer {
    /// Starts the function of this name.
    pub fn new(name: &str, registry: &'static Registry) -> Arc<Self> {
        let (observer, trace) = (Observer::new(), Some(Trace::default()).into());
        Arc::new(Self { name: name.into(), observer, registry, context: None, trace })
    }

    /// Takes in the ops that this thread gives to `context` from now on. The name gets a suffix.
    pub fn begin(name: &str, context: &Arc<Context>) -> Arc<Self> {
        let (observer, trace) = (Observer::new(), Some(Trace::default()).into());
        let (name, registry) = (format!("{name}_{}", observer.number), context.registry());
        let tracer =
            Arc::new(Self { name, observer, registry, context: Some(context.clone()), trace });
        scope::enter_trace(&tracer);
        tracer
    }

    pub fn add_parameter(&self, dtype: DType, shape: PartialShape) -> Result<Value> {
        ensure!(dtype != DType::Invalid, "a parameter needs a data type");
        let is_checked = self.context.is_some() && dtype.is_plain() && shape.rank().is_some();
        let parameter = self.add_parameter_like(&Fact::new(dtype, shape.clone()))?;
        if !is_checked {
            return Ok(parameter);
        }
        // A plan assumes nothing of a function's arguments, but may rely on what this op has checked.
        let check = Call::new("EnsureShape").with("shape", Attr::Shape(shape));
        Ok(self.apply(&check, &[parameter], 1)?.remove(0))
    }

    /// Ends the trace, unless that fails.
    pub fn finish(&self, results: &[Value]) -> Result<Traced> {
        let name = &self.name;
        if self.context.is_none() && results.iter().any(|result| result.symbol().is_none()) {
            bail!(Unimplemented, "function '{name}' cannot return an eager tensor");
        }
        let traced = self.with_trace(|trace| {
            let outputs = self.edges(trace, results)?;
            let (captures, arguments): (Vec<_>, Vec<_>) = trace.captures.iter().cloned().unzip();
            let function = trace.graph.extract(&Extraction {
                name,
                inputs: [&trace.parameters[..], &arguments].concat(),
                outputs,
                control_outputs: Vec::from_iter(trace.last_effect),
                ..Extraction::default()
            })?;
            let mut functions = Vec::from_iter(trace.graph.library().iter().cloned());
            functions.push(function.into());
            let parameters = trace.parameters.iter().map(|&edge| trace.graph.fact(edge).cloned());
            let parameters = parameters.collect::<Result<_>>()?;
            Ok(Traced { name: name.clone(), functions, parameters, captures })
        })?;
        self.abandon();
        Ok(traced)
    }

    /// Ends the trace, though tapes may keep the tracer.
    pub fn abandon(&self) {
        // What it captured is dropped after the lock is released.
        let _trace = self.trace.lock().take();
    }

    pub fn context(&self) -> Option<&Arc<Context>> {
        self.context.as_ref()
    }

    pub(crate) fn registry(&self) -> &'static Registry {
        self.registry
    }

    pub(crate) fn takes_ops_of(&self, context: &Arc<Context>) -> bool {
        self.context().is_some_and(|own| Arc::ptr_eq(own, context)) && self.trace.lock().is_some()
    }

    /// For a function that will be called with its parameters alone.
    pub(crate) fn seal(&self) -> Result<()> {
        self.with_trace(|trace| {
            trace.is_sealed = true;
            Ok(())
        })
    }

    pub(crate) fn add_parameter_like(&self, fact: &Fact) -> Result<Value> {
        self.with_trace(|trace| {
            let edge = trace.graph.add_argument(fact)?;
            trace.parameters.push(edge);
            self.value(trace, edge)
        })
    }

    pub(crate) fn constant(&self, tensor: &Tensor) -> Result<Value> {
        self.with_trace(|trace| {
            self.add_constant(trace, tensor).and_then(|it| self.value(trace, it))
        })
    }

    pub(crate) fn apply(&self, call: &Call, inputs: &[Value], room: usize) -> Result<Vec<Value>> {
        // As when a graph is built by hand, an unknown op is an invalid argument.
        let signature = self.library_for(call)?.signature(&call.op);
        let signature = signature.map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        if self.context.is_some() {
            let count =
                call.completed(&signature, inputs)?.node(signature.clone())?.outputs().len();
            check_room(count, room)?;
        }
        self.with_trace(|trace| {
            let edges = self.edges(trace, inputs)?;
            let wish = if call.name.is_empty() { "op" } else { &call.name };
            let name = trace.unused_name(wish);
            let mut builder = NodeBuilder::with_inputs(&signature, &name, &edges, &call.attrs)?;
            builder.device.clone_from(&call.device);
            if let Some(effect) = trace.last_effect.filter(|_| signature.is_stateful) {
                builder.control(effect);
            }
            let node = builder.finish(&mut trace.graph, &Shapes::new(self.registry))?;
            if signature.is_stateful {
                trace.last_effect = Some(node);
            }
            let count = trace.graph.vertex(node)?.node.outputs().len();
            (0..count).map(|index| self.value(trace, Edge { node, index })).collect()
        })
    }

    pub(crate) fn add_function(&self, function: Arc<Function>) -> Result<()> {
        self.with_trace(|trace| trace.graph.library_mut().add(function))
    }

    /// The trace's functions, after it has taken those that `call` needs from its context.
    pub(crate) fn library_for(&self, call: &Call) -> Result<Library> {
        if let Some(context) = &self.context {
            let functions = context.library().reachable(call.callees())?;
            functions.into_iter().try_for_each(|function| self.add_function(function))?;
        }
        self.with_trace(|trace| Ok(trace.graph.library().clone()))
    }

    fn with_trace<R>(&self, work: impl FnOnce(&mut Trace) -> Result<R>) -> Result<R> {
        let ended = || error!(FailedPrecondition, "the trace of '{}' has ended", self.name);
        work(self.trace.lock().as_mut().ok_or_else(ended)?)
    }

    fn value(&self, trace: &Trace, edge: Edge) -> Result<Value> {
        let fact = trace.graph.fact(edge)?.clone();
        Ok(Handle::symbolic(Symbol { trace: self.observer.number, edge, fact }))
    }

    fn edges(&self, trace: &mut Trace, values: &[Value]) -> Result<Vec<Edge>> {
        let name = &self.name;
        let edge = |value: &Value| match value.symbol() {
            Some(symbol) if symbol.trace == self.observer.number => Ok(symbol.edge),
            _ if self.context.is_some() => self.capture(trace, value),
            Some(_) => bail!(InvalidArgument, "function '{name}' cannot use another one's tensor"),
            None => bail!(InvalidArgument, "function '{name}' cannot use an eager tensor"),
        };
        values.iter().map(edge).collect()
    }

    /// Small integers and strings become constants, from which shapes follow. The rest become
    /// arguments, so that a tape around a call can reach them.
    fn capture(&self, trace: &mut Trace, value: &Value) -> Result<Edge> {
        let key = Key::of(value);
        if let Some(&(_, edge)) = trace.known.get(&key) {
            return Ok(edge);
        }
        value.wait()?;
        let is_data =
            |tensor: &&Tensor| !matches!(tensor.dtype(), DType::Resource | DType::Variant);
        let is_small = |tensor: &Tensor| tensor.len() <= Fact::MAX_ELEMENTS;
        let edge = match value.ready_value().filter(is_data) {
            Some(tensor)
                if trace.is_sealed || is_small(tensor) && !has_gradient(tensor.dtype()) =>
            {
                self.add_constant(trace, tensor)?
            }
            _ if trace.is_sealed => bail!(
                Unimplemented,
                "inside a function, a custom gradient can use only its arguments and plain values"
            ),
            _ => {
                let edge = trace.graph.add_argument(&fact(value))?;
                trace.captures.push((value.clone(), edge));
                edge
            }
        };
        trace.known.insert(key, (value.clone(), edge));
        Ok(edge)
    }

    fn add_constant(&self, trace: &mut Trace, tensor: &Tensor) -> Result<Edge> {
        let mut builder = NodeBuilder::new("Const", &trace.unused_name("constant"));
        builder.attr("dtype", Attr::Type(tensor.dtype())).attr("value", Attr::tensor(tensor)?);
        Ok(Edge { node: builder.finish(&mut trace.graph, &Shapes::new(self.registry))?, index: 0 })
    }
}

impl Trace {
    fn unused_name(&self, wish: &str) -> String {
        let mut name = wish.to_owned();
        while self.graph.find(&name).is_some() {
            name += &format!("_{}", self.graph.vertices().len());
        }
        name
    }
}
