//! The functions of a context, and making an operation ready to run.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{Bytes, DeviceName, Result, ResultExt, bail, error};
use weir_graph::{Body, Edge, Function, FunctionRef, Library, Node, Signature};
use weir_kernels::FloatMode;
use weir_op::Effects;
use weir_runtime::{SessionOptions, kernel_for};

use crate::Context;
use crate::attrs::{GivenAttrs, check_described, lacking_attr};
use crate::cache::{Prepared, Sharing};
use crate::device::{Cpu, Location};
use crate::unpacking::unpacking;

#[derive(Default)]
pub struct Functions {
    library: Library,
    /// How often each has been added. It stays until it has been removed as often.
    additions: FxHashMap<String, usize>,
}

impl Context {
    pub fn add_function(&self, function: Arc<Function>) -> Result<()> {
        let mut functions = self.functions.write();
        functions.library.add(function.clone())?;
        *functions.additions.entry(function.name().into()).or_default() += 1;
        Ok(())
    }

    pub fn remove_function(&self, name: &str) -> Result<()> {
        let mut functions = self.functions.write();
        let Some(additions) = functions.additions.get_mut(name) else {
            bail!(InvalidArgument, "Tried to remove non-existent function '{name}'");
        };
        *additions -= 1;
        if *additions == 0 {
            functions.additions.remove(name);
            functions.library.remove(name)?;
            self.forget_kernels(|prepared| prepared.functions.iter().any(|used| used == name));
            drop(functions);
            self.cluster().iter().for_each(|cluster| cluster.forget_function(name));
        }
        Ok(())
    }

    pub fn function(&self, name: &str) -> Result<Arc<Function>> {
        self.functions.read().library.get(name).cloned()
    }

    /// The functions as they are now.
    pub fn library(&self) -> Library {
        self.functions.read().library.clone()
    }

    pub(crate) fn forget_kernels(&self, is_stale: impl Fn(&Prepared) -> bool) {
        self.all_cpus().iter().for_each(|cpu| cpu.kernels.lock().forget(&is_stale));
    }

    #[inline]
    pub(crate) fn prepared(
        &self,
        cpu: &Cpu,
        signature: &Arc<Signature>,
        attrs: &GivenAttrs,
    ) -> Result<Arc<Prepared>> {
        if let Some(prepared) = cpu.kernels.lock().find(signature, attrs) {
            return Ok(prepared);
        }
        // Held to the end, so that no kernel enters the cache after its function has left.
        let functions = self.functions.read();
        let prepared = Arc::new(self.prepare(cpu, signature, attrs, &functions.library)?);
        // A constant is seldom made twice, and may be large.
        let is_kept = !attrs.has_tensor() && !self.task.is_ending();
        Ok(if is_kept { cpu.kernels.lock().insert(attrs, prepared) } else { prepared })
    }

    #[cold]
    fn prepare(
        &self,
        cpu: &Cpu,
        signature: &Arc<Signature>,
        attrs: &GivenAttrs,
        library: &Library,
    ) -> Result<Prepared> {
        let _mode = FloatMode::enter();
        let name = &signature.name;
        library.signature(name)?;
        let node = Arc::new(node_for(signature, attrs, &cpu.device.name)?);
        let (runner, library) = unpacking(&node, &cpu.device.name, library)?;
        let functions = self.reachable(&runner, &library)?;
        let output_locations = match callee(&runner, &library) {
            Some(callee) => self.result_locations(cpu, &*body_of(&callee, &library)?)?,
            None => Vec::new(),
        };
        let kernel =
            kernel_for(&runner, self.registry, &library, self.optimizes, self.compiler.as_ref())
                .within(|| name)?;
        let functions = functions.into_iter().chain(library.find(name).map(|_| name.clone()));
        let on_cpu = self.registry.find(name).filter(|_| cpu.location.kind() == c"CPU");
        Ok(Prepared {
            signature: signature.clone(),
            sharing: match on_cpu {
                Some(op) if (op.is_shareable)(&runner) => Sharing::WhileContextLasts,
                Some(op) if op.effects(&runner) == Effects::None => Sharing::Anyone,
                _ => Sharing::Nobody,
            },
            node: runner,
            kernel,
            functions: functions.collect(),
            output_locations,
        })
    }

    /// The functions that `node` may call at any depth. All their nodes must have a device.
    fn reachable(&self, node: &Node, library: &Library) -> Result<BTreeSet<String>> {
        let names = [vec![node.op().to_owned()], node.attrs().function_names()].concat();
        let config = node.attr::<Bytes>("config_proto").unwrap_or_default();
        let is_soft = SessionOptions::from_config(&config).is_ok_and(|config| config.places_softly);
        let reached = library.reachable(names)?;
        for function in &reached {
            for def in function.def().node_def.iter().filter(|def| !def.device.is_empty()) {
                let place = || format!("node '{}' of function '{}'", def.name, function.name());
                def.device
                    .parse()
                    .and_then(|name| self.select(&name, &def.op, is_soft))
                    .within(place)?;
            }
        }
        Ok(reached.iter().map(|function| function.name().into()).collect())
    }

    /// A result is where its node asks to be, or else where the tensor is that it hands on.
    fn result_locations(&self, cpu: &Cpu, body: &Body) -> Result<Vec<Arc<Location>>> {
        let location = |result: &Edge| {
            let sources = std::iter::successors(Some(&body.vertices[result.node]), |vertex| {
                (vertex.node.op() == "Identity").then(|| &body.vertices[vertex.inputs[0].node])
            });
            let mut nodes = sources.take(body.vertices.len()).map(|vertex| &vertex.node);
            let wanted = nodes.find(|node| !node.device.is_empty()).map(|node| node.device.parse());
            Ok(match wanted.transpose()?.filter(|name| !cpu.suits(name)) {
                Some(name) => self.find_cpu(&name).map(|cpu| cpu.location.clone()),
                None => None,
            })
        };
        let or_here = |found: Result<Option<_>>| Ok(found?.unwrap_or_else(|| cpu.location.clone()));
        body.results.iter().map(location).map(or_here).collect()
    }
}

/// The node that an operation stands for.
pub(crate) fn node_for(
    signature: &Arc<Signature>,
    attrs: &GivenAttrs,
    device: &DeviceName,
) -> Result<Node> {
    let (name, attrs) = (&signature.name, attrs.named(signature));
    if signature.inputs.iter().all(|arg| lacking_attr(arg, signature, &attrs).is_none()) {
        signature.outputs.iter().try_for_each(|arg| check_described(arg, signature, &attrs))?;
    }
    let mut node = Node::new(name.clone(), signature.clone(), attrs)?;
    node.device = device.to_string();
    if node.inputs().iter().chain(node.outputs()).any(|port| port.is_ref) {
        bail!(InvalidArgument, "{name} works on a reference variable, so only in a graph");
    }
    Ok(node)
}

/// The function that `node` does nothing but call.
pub(crate) fn callee(node: &Node, library: &Library) -> Option<FunctionRef> {
    match node.op() {
        "PartitionedCall" | "StatefulPartitionedCall" => {
            node.attr::<&FunctionRef>("f").ok().cloned()
        }
        name => library
            .find(name)
            .map(|_| FunctionRef { name: name.into(), attrs: node.attrs().clone() }),
    }
}

pub(crate) fn body_of(function: &FunctionRef, library: &Library) -> Result<Arc<Body>> {
    let missing = || error!(NotFound, "the context has no function '{}'", function.name);
    library.find(&function.name).ok_or_else(missing)?.instantiate(&function.attrs, library)
}
