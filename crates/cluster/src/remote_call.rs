//! `RemoteCall` to another task. The function runs there as a graph of one node.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{Bytes, Code, DeviceName, Result, Tensor};
use weir_graph::{Attr, Function, FunctionRef, Node};
use weir_op::{Context, RemoteCall};

use crate::master::Parts;
use crate::split::{Flat, Placer};
use crate::view::{View, survey};

/// How many functions stay registered. The oldest goes first.
const MAX_FUNCTIONS: usize = 256;

pub struct RemoteFunctions {
    pub view: Arc<View>,
    registered: Mutex<Vec<Registered>>,
}

struct Registered {
    device: DeviceName,
    function: FunctionRef,
    /// Tells the function from a later one of its name.
    def: Arc<Function>,
    parts: Arc<Parts>,
}

impl RemoteFunctions {
    pub fn new(view: Arc<View>) -> Self {
        Self { view, registered: Mutex::default() }
    }

    pub fn call(&self, context: &Context<'_>, call: RemoteCall<'_>) -> Result<Vec<Tensor>> {
        let (host, parts) = (&self.view.host, self.parts(context, &call)?);
        let here = context.device.name.to_string();
        let values =
            call.args.iter().map(|arg| host.customs.export(arg, &here)).collect::<Result<_>>()?;
        let run = parts.clone().run(values, call.result_types.len(), false);
        let outcome = host.reactor.wait(run, || context.may_wait()).inspect_err(|cause| {
            // A task that has lost the graph must be given it again.
            if cause.code() == Code::Aborted {
                self.registered.lock().retain(|known| !Arc::ptr_eq(&known.parts, &parts));
            }
        });
        outcome?.0.iter().map(|result| host.customs.import(result)).collect()
    }

    fn parts(&self, context: &Context<'_>, call: &RemoteCall<'_>) -> Result<Arc<Parts>> {
        let (def, view) = (call.library.get(&call.function.name)?, &self.view);
        let is_it = |known: &&Registered| {
            known.device == *call.device
                && known.function == *call.function
                && Arc::ptr_eq(&known.def, def)
        };
        if let Some(known) = self.registered.lock().iter().find(is_it) {
            return Ok(known.parts.clone());
        }
        let (reactor, mut devices) = (&view.host.reactor, view.devices.clone());
        if view.device(&call.device.task_name()).is_err() {
            let asked = vec![(call.device.task_name(), view.peer(call.device)?)];
            devices.extend(
                reactor
                    .wait(survey(asked, reactor.settings.startup_wait), || context.may_wait())?,
            );
        }
        let attrs = [
            ("f", Attr::Function(Arc::new(call.function.clone()))),
            ("Tin", Attr::List(call.args.iter().map(|arg| Attr::Type(arg.dtype())).collect())),
            ("Tout", Attr::List(call.result_types.iter().copied().map(Attr::Type).collect())),
        ];
        let signature = call.library.signature("StatefulPartitionedCall")?;
        let mut node = Node::new("call".into(), signature, attrs.into_iter().collect())?;
        node.device = call.device.to_string();
        let (flat, _) = Flat::of_call(view.host.registry, call.library, &node)?;
        let parts = flat.split(&Placer::new(&devices, call.device, false), None)?;
        let parts = parts.iter().map(|part| part.to_graph(call.library)).collect::<Result<_>>()?;
        let parts = reactor
            .wait(Parts::register(view.clone(), parts, Bytes::new()), || context.may_wait())?;

        let mut registered = self.registered.lock();
        if registered.len() == MAX_FUNCTIONS {
            registered.remove(0);
        }
        let (device, function) = (call.device.clone(), call.function.clone());
        registered.push(Registered { device, function, def: def.clone(), parts: parts.clone() });
        Ok(parts)
    }
}
