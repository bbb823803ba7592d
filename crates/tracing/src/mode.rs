//! What executing and tracing have in common.

use std::sync::Arc;

use weir_core::{Result, Tensor, error};
use weir_eager::{Context, Handle, Handles, Operation};
use weir_graph::{Library, Signature};
use weir_op::Registry;

use crate::{Call, Traced, Tracer, Value, scope, tape};

#[derive(Clone)]
pub enum Mode {
    Executing(Arc<Context>),
    Tracing(Arc<Tracer>),
}

/// Like [`Operation::execute`], under the thread's trace and tapes.
pub fn execute(op: &mut Operation, room: usize) -> Result<Handles> {
    let mode = Mode::current(op.context());
    if matches!(mode, Mode::Executing(_)) && tape::following(&mode, op.inputs()).is_empty() {
        return op.execute(room);
    }
    op.check_description()?;
    let outputs = mode.apply(&Call::of(op), op.inputs(), room)?;
    op.give_up_inputs();
    Ok(outputs.into())
}

/// Like [`Context::copy`], under the thread's trace and tapes.
pub fn copy(context: &Arc<Context>, value: &Value, device: &str) -> Result<Value> {
    let mode = Mode::current(context);
    if matches!(mode, Mode::Tracing(_)) {
        return mode.one(
            &Call { device: device.into(), ..Call::new("Identity") },
            std::slice::from_ref(value),
        );
    }
    let copy = context.copy(value, device)?;
    tape::record_copy(&mode, value, &copy);
    Ok(copy)
}

impl Mode {
    /// What becomes of the ops that this thread gives to `context`.
    pub fn current(context: &Arc<Context>) -> Self {
        scope::trace(context).map_or_else(|| Self::Executing(context.clone()), Self::Tracing)
    }

    /// Gives the outputs, and lets the thread's tapes record them. Lists among `inputs` are spread
    /// out. An op of a context is refused beforehand if it has more than `room` outputs.
    pub fn apply(&self, call: &Call, inputs: &[Value], room: usize) -> Result<Vec<Value>> {
        match tape::following(self, inputs) {
            tapes if tapes.is_empty() => self.run(call, inputs, room),
            tapes => tape::run_and_record(self, &tapes, call, inputs, room),
        }
    }

    /// The first output.
    pub fn one(&self, call: &Call, inputs: &[Value]) -> Result<Value> {
        let first = self.apply(call, inputs, usize::MAX)?.into_iter().next();
        first.ok_or_else(|| error!(Internal, "{} has no output", call.op))
    }

    /// Lets a function be called by its name.
    pub fn register(&self, traced: &Traced) -> Result<()> {
        traced.functions.iter().try_for_each(|function| match self {
            Self::Executing(context) => context.add_function(function.clone()),
            Self::Tracing(tracer) => tracer.add_function(function.clone()),
        })
    }

    /// Like [`Self::apply`], unseen by tapes.
    pub(crate) fn run(&self, call: &Call, inputs: &[Value], room: usize) -> Result<Vec<Value>> {
        let context = match self {
            Self::Executing(context) => context,
            Self::Tracing(tracer) => return tracer.apply(call, inputs, room),
        };
        let mut operation = call.operation(context)?;
        let signature = operation.signature().clone();
        for (arg, share) in signature.deal(inputs, &call.attrs)? {
            match share {
                [one] if !arg.is_list() => operation.add_input(one.clone()),
                list => operation.add_input_list(list)?,
            }
        }
        Ok(operation.execute(room)?.into_vec())
    }

    pub(crate) fn constant(&self, tensor: Tensor) -> Result<Value> {
        match self {
            Self::Executing(_) => Ok(Handle::new(tensor)),
            Self::Tracing(tracer) => tracer.constant(&tensor),
        }
    }

    /// A trace that was begun without one has none.
    pub(crate) fn context(&self) -> Option<&Arc<Context>> {
        match self {
            Self::Executing(context) => Some(context),
            Self::Tracing(tracer) => tracer.context(),
        }
    }

    pub(crate) fn registry(&self) -> &'static Registry {
        match self {
            Self::Executing(context) => context.registry(),
            Self::Tracing(tracer) => tracer.registry(),
        }
    }

    /// The functions, with those that `call` needs among them.
    pub(crate) fn library_for(&self, call: &Call) -> Result<Library> {
        match self {
            Self::Executing(context) => Ok(context.library()),
            Self::Tracing(tracer) => tracer.library_for(call),
        }
    }

    pub(crate) fn signature(&self, call: &Call) -> Result<Arc<Signature>> {
        match self {
            Self::Executing(context) => Ok(context.signature(&call.op)?.into_owned()),
            Self::Tracing(tracer) => tracer.library_for(call)?.signature(&call.op),
        }
    }
}

impl PartialEq for Mode {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Executing(a), Self::Executing(b)) => Arc::ptr_eq(a, b),
            (Self::Tracing(a), Self::Tracing(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}
