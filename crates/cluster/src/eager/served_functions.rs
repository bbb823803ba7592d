//! The functions that a client gives a server: whole ones, and the parts of those that span tasks.

use std::sync::{Arc, OnceLock};

use weir_core::{Bytes, Result, ensure, error};
use weir_graph::{Attrs, Function, Library, Node};
use weir_op::Kernel;
use weir_rpc::wire::{Operation, RegisterFunction, RunComponentFunctionResponse};

use super::components::{kernel_of, run_part};
use super::served::Served;
use super::store::UNNUMBERED;
use crate::step::Step;

pub struct Component {
    function: Arc<Function>,
    library: Library,
    kernel: OnceLock<Result<Kernel>>,
}

impl Served {
    pub(super) fn register(&self, request: RegisterFunction) -> Result<()> {
        // Copies, since a function would otherwise keep its connection's whole buffer alive.
        let decode =
            |encoded: &Bytes| Function::decode(Bytes::copy_from_slice(encoded)).map(Arc::new);
        let (function, brought) =
            (decode(&request.function_def)?, request.library.unwrap_or_default().function);
        let brought = brought.iter().map(decode).collect::<Result<Vec<_>>>()?;
        if !request.is_component_function {
            let mut lacking = brought.into_iter().filter(|it| {
                it.name() != function.name() && self.context.function(it.name()).is_err()
            });
            lacking.try_for_each(|it| self.context.add_function(it))?;
            return self.context.add_function(function);
        }
        // The client's optimizer may have rewritten functions that the context has too.
        let mut library = self.context.library();
        for other in brought {
            _ = library.remove(other.name());
            library.add(other)?;
        }
        _ = library.remove(function.name());
        let component = Component { function, library, kernel: OnceLock::new() };
        self.components.lock().insert(component.function.name().into(), Arc::new(component));
        Ok(())
    }

    pub(super) fn unregister(&self, name: &str) -> Result<()> {
        let component = self.components.lock().remove(name);
        component.map_or_else(|| self.context.remove_function(name), |_| Ok(()))
    }

    /// Keeps the results as the outputs with these `numbers`.
    pub(super) fn run_component(
        &self,
        operation: &Operation,
        numbers: &[i32],
        step: &Step,
    ) -> Result<RunComponentFunctionResponse> {
        let component = self.components.lock().get(&operation.name).cloned();
        let component = component
            .ok_or_else(|| error!(NotFound, "there is no function '{}'", operation.name))?;
        let (function, attrs) = (&component.function, Attrs::from_proto(&operation.attrs)?);
        let args = self
            .store
            .inputs(operation)?
            .iter()
            .map(|input| input.on_cpu()?.tensor())
            .collect::<Result<Vec<_>>>()?;
        let node = Node::new(operation.name.clone(), function.signature().clone(), attrs.clone())?;
        node.check_inputs(
            args.iter().map(|arg| weir_graph::Port { dtype: arg.dtype(), is_ref: false }),
        )?;
        let (host, device) = (&self.connection.host, operation.device.parse()?);
        let kernel = component
            .kernel
            .get_or_init(|| kernel_of(host, function, component.library.clone(), &device, attrs));
        let results = run_part(&self.context, &kernel.clone()?, step, args)?;
        ensure!(
            numbers.is_empty() || numbers.len() == results.len(),
            "each result needs one number"
        );
        let handles = results.into_iter().map(|result| self.store.hold(result, &operation.device));
        let (handles, mut response) =
            (handles.collect::<Result<_>>()?, RunComponentFunctionResponse::default());
        match operation.id {
            UNNUMBERED => response.tensor = self.store.export(operation, &handles)?,
            id => {
                response.shape = self.store.keep(id, numbers.iter().copied().chain(0..), handles)?
            }
        }
        Ok(response)
    }
}
