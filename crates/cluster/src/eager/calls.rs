//! Decides how a function runs: whole in one task, or as one part in each of several.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{DType, DeviceName, Result};
use weir_eager::{Call, Handle, Handles};
use weir_graph::{Attrs, Function, Node};
use weir_op::Kernel;
use weir_rpc::shielded;

use super::components::kernel_of;
use super::connection::{Connection, Members};
use super::worker::Worker;
use crate::ids::fresh_handle;
use crate::split::{Flat, Part, Placer, callees};
use crate::tensors::foreign_home;
use crate::view::KnownDevice;

/// How many plans are kept. The one unused for longest goes first.
const MAX_PLANS: usize = 1024;

#[derive(Default)]
pub struct Plans(Mutex<Vec<Arc<Plan>>>);

#[derive(PartialEq)]
struct Key {
    op: String,
    device: DeviceName,
    /// For each input, its device if that matters: a resource's, or one in another task.
    homes: Vec<Option<DeviceName>>,
    is_cancellable: bool,
    places_softly: bool,
    attrs: Attrs,
}

pub struct Plan {
    key: Key,
    /// All that the call may reach.
    functions: Arc<[Arc<Function>]>,
    /// `None` if it runs whole where it is placed.
    pub components: Option<Vec<Component>>,
}

/// One task's part, as a function of its own.
pub struct Component {
    pub function: Arc<Function>,
    pub library: Vec<Arc<Function>>,
    pub device: KnownDevice,
    /// Which input of the call each argument is.
    pub args: Vec<usize>,
    /// Which output of the call each result is, and its device.
    pub results: Vec<(usize, KnownDevice)>,
    pub runner: Runner,
}

pub enum Runner {
    Here(Kernel),
    There(Arc<Worker>),
}

impl Plans {
    pub fn forget(&self, function: &str) {
        let reaches = |plan: &mut Arc<Plan>| plan.functions.iter().any(|it| it.name() == function);
        let _stale = Vec::from_iter(self.0.lock().extract_if(.., reaches));
    }

    pub fn clear(&self) {
        let _stale = std::mem::take(&mut *self.0.lock());
    }

    fn find_or(&self, key: Key, make: impl FnOnce(Key) -> Result<Plan>) -> Result<Arc<Plan>> {
        let mut plans = self.0.lock();
        match plans.iter().rposition(|plan| plan.key == key) {
            Some(index) => plans[index..].rotate_left(1),
            None => plans.push(Arc::new(make(key)?)),
        }
        if plans.len() > MAX_PLANS {
            plans.remove(0);
        }
        Ok(plans[plans.len() - 1].clone())
    }
}

impl Drop for Component {
    fn drop(&mut self) {
        if let Runner::There(worker) = &self.runner {
            shielded(|| worker.unteach(self.function.name()));
        }
    }
}

impl Connection {
    /// Runs an op that calls functions, unless all of it belongs in this task.
    pub(super) fn call(&self, call: &Call<'_>, members: &Members) -> Result<Option<Handles>> {
        let home = |input: &Arc<Handle>| {
            let matters = input.dtype() == DType::Resource || input.location().is_remote();
            let foreign = input.ready_value().and_then(foreign_home);
            foreign.or_else(|| matters.then(|| call.context.device_of(input)))
        };
        let key = Key {
            op: call.node.op().into(),
            device: call.location.name.clone(),
            homes: call.inputs.iter().map(home).collect(),
            // An op in a stream cannot be called back, but a part has a request of its own.
            is_cancellable: call.cancellation.is_some() && call.location.is_remote(),
            places_softly: call.places_softly,
            attrs: call.node.attrs().clone(),
        };
        let plan = self.plans.find_or(key, |key| self.plan(call, members, key))?;
        match (&plan.components, call.location.is_remote()) {
            (Some(_), _) => self.run_components(call, members, plan).map(Some),
            (None, true) => self.send(call, members, plan.functions.clone()).map(Some),
            (None, false) => Ok(None),
        }
    }

    fn plan(&self, call: &Call<'_>, members: &Members, key: Key) -> Result<Plan> {
        let Call { context, node, library, .. } = call;
        let names = [vec![node.op().to_owned()], node.attrs().function_names()].concat();
        let functions = library.reachable(names)?.into();
        let own = context.task().devices().into_iter();
        let own = own.map(|it| KnownDevice { name: it.name.clone(), incarnation: it.incarnation });
        let others = members.view.devices.iter().filter(|it| !members.view.is_own(&it.name));
        let devices = Vec::from_iter(own.chain(others.cloned()));
        let placer = Placer::new(&devices, &key.device, key.places_softly);

        let mut named = Node::clone(node);
        named.name = "call".into();
        let (mut flat, root) = Flat::of_call(self.host.registry, library, &named)?;
        // A resource of a task that has left is refused when its handle cannot be fetched.
        let is_known = |home: &&DeviceName| devices.iter().any(|it| it.name == **home);
        let homes = key.homes.iter().map(|home| home.as_ref().filter(is_known).cloned());
        flat.pins =
            flat.args.iter().zip(homes).filter_map(|(&arg, home)| Some((arg, home?))).collect();
        let is_wide = placer.is_wide(&flat, root, &placer.place(&flat, &flat.needed())?);
        if callees(node, library).is_empty() || !is_wide && !key.is_cancellable {
            return Ok(Plan { key, functions, components: None });
        }
        let parts = flat.split(&placer, Some(root))?;
        let components = parts.iter().map(|part| self.component(call, members, part));
        Ok(Plan { components: Some(components.collect::<Result<_>>()?), key, functions })
    }

    fn component(&self, call: &Call<'_>, members: &Members, part: &Part) -> Result<Component> {
        let function = part.to_function(&format!("{}_part_{}", call.node.op(), fresh_handle()))?;
        let (library, device) =
            (part.functions(&call.library)?, members.view.device(&part.task)?.clone());
        let runner = match members.view.is_own(&part.task) {
            true => Runner::Here(kernel_of(
                &self.host,
                &function,
                call.library.clone(),
                &device.name,
                Attrs::default(),
            )?),
            false => Runner::There(members.worker(&part.task)?.clone()),
        };
        let results = part
            .results
            .iter()
            .map(|&(position, edge)| (position, part.devices[edge.node].clone()));
        Ok(Component {
            function,
            library,
            device,
            args: part.feeds()?,
            results: results.collect(),
            runner,
        })
    }
}
