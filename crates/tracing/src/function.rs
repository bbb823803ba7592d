//! Functions that belong to a context, with the variables and tensors that they close over.

use std::sync::{Arc, Weak};

use weir_core::{Result, ensure, error};
use weir_eager::Context;
use weir_graph::Fact;

use crate::value::fact;
use crate::{Call, Mode, Traced, Value};

/// Keeps functions in a context for as long as it lasts.
pub struct Registration {
    context: Weak<Context>,
    names: Vec<String>,
}

impl Registration {
    pub fn new(context: &Arc<Context>, functions: &[Arc<weir_graph::Function>]) -> Result<Self> {
        let mut registration = Self { context: Arc::downgrade(context), names: Vec::new() };
        for function in functions {
            context.add_function(function.clone())?;
            registration.names.push(function.name().into());
        }
        Ok(registration)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(context) = self.context.upgrade() {
            // One that the host has removed by name is gone already.
            self.names.iter().for_each(|name| _ = context.remove_function(name));
        }
    }
}

pub struct Function {
    name: String,
    parameters: Vec<Fact>,
    captures: Vec<Value>,
    result_count: usize,
    registration: Arc<Registration>,
}

impl Function {
    /// The function of this name in `registration`, which takes `parameters` and then `captures`.
    pub fn new(
        name: &str,
        parameters: Vec<Fact>,
        captures: Vec<Value>,
        registration: Arc<Registration>,
    ) -> Result<Self> {
        let mut function =
            Self { name: name.into(), parameters, captures, result_count: 0, registration };
        function.result_count = function.context()?.function(name)?.signature().outputs.len();
        Ok(function)
    }

    pub fn of(traced: Traced, context: &Arc<Context>) -> Result<Self> {
        let registration = Registration::new(context, &traced.functions)?;
        Self::new(&traced.name, traced.parameters, traced.captures, registration.into())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn parameter_count(&self) -> usize {
        self.parameters.len()
    }

    pub fn result_count(&self) -> usize {
        self.result_count
    }

    pub fn captures(&self) -> &[Value] {
        &self.captures
    }

    /// Executes or traces a call, which tapes record.
    pub fn call(&self, inputs: &[Value]) -> Result<Vec<Value>> {
        let (name, wanted, given) = (&self.name, self.parameters.len(), inputs.len());
        ensure!(wanted == given, "function '{name}' takes {wanted} inputs, not {given}");
        for (index, (input, wanted)) in inputs.iter().map(fact).zip(&self.parameters).enumerate() {
            ensure!(
                input.dtype == wanted.dtype && input.shape.merge(&wanted.shape).is_ok(),
                "input {index} of function '{name}' must be {} {}, not {} {}",
                wanted.dtype,
                wanted.shape,
                input.dtype,
                input.shape
            );
        }
        let arguments = [inputs, &self.captures].concat();
        Mode::current(&self.context()?).apply(&Call::new(name), &arguments, usize::MAX)
    }

    fn context(&self) -> Result<Arc<Context>> {
        let context = self.registration.context.upgrade().filter(|it| !it.task().is_ending());
        context.ok_or_else(|| error!(FailedPrecondition, "the function's context has been deleted"))
    }
}
