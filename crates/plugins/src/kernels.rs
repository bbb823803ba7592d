//! The kernels of plugins: which one serves a node, and how long its state lasts.

use std::fmt::{self, Debug};
use std::sync::{Arc, OnceLock};

use weir_core::{DeviceName, Ledger, Opaque, Result, ensure};
use weir_graph::{Attr, Library, Node};
use weir_op::state::full_name;
use weir_op::{Context, Inputs, Kernel, Op, Outputs, Registry};
use weir_proto::{KernelDef, NodeDef};

use crate::rows;

/// A plugin's functions for one kernel.
pub trait Code: Send + Sync {
    fn instantiate(&'static self, site: &Site) -> Result<Box<dyn Instance>>;

    /// Whether a call may end on another thread.
    fn is_async(&self) -> bool;
}

pub trait Instance: Send + Sync {
    fn compute(
        &self,
        site: &Site,
        context: &Context<'_>,
        inputs: &mut Inputs<'_>,
    ) -> Result<Outputs>;
}

/// The node that a kernel is made for, with what a plugin may ask about it.
pub struct Site {
    pub node: Node,
    /// Empty outside graphs.
    pub input_names: Vec<String>,
    pub library: Library,
    pub def: &'static KernelDef,
}

impl Site {
    pub fn node_def(&self) -> NodeDef {
        let Node { name, device, .. } = self.node.clone();
        let (op, attr) = (self.node.op().into(), self.node.attrs().to_proto());
        NodeDef { name, op, input: self.input_names.clone(), device, attr }
    }
}

pub struct Registration {
    pub def: KernelDef,
    pub code: Box<dyn Code>,
    /// Each attribute that must hold only certain values.
    constraints: Vec<(String, Vec<Attr>)>,
}

static KERNELS: Ledger<Registration> = Ledger::new();

pub fn register_kernel(registry: &Registry, def: KernelDef, code: Box<dyn Code>) -> Result<()> {
    ensure!(!def.op.is_empty(), "the kernel names no op");
    let mut constraints = Vec::new();
    for constraint in &def.constraint {
        let allowed = constraint.allowed_values.as_ref().map(Attr::from_proto).transpose()?;
        let allowed = allowed.as_ref().map_or(&[][..], items);
        ensure!(!allowed.is_empty(), "the constraint on '{}' allows nothing", constraint.name);
        constraints.push((constraint.name.clone(), allowed.to_vec()));
    }
    let op = def.op.clone();
    KERNELS.add(&op, Registration { def, code, constraints });
    rows::refresh(registry, &op);
    Ok(())
}

/// Of every plugin's kernel, in no particular order.
pub fn kernel_defs() -> impl Iterator<Item = &'static KernelDef> {
    KERNELS.iter().map(|(_, registration)| &registration.def)
}

pub fn registrations(op: &str) -> impl Iterator<Item = &'static Registration> {
    KERNELS.all(op)
}

/// Among the kernels that suit, those for the node's device come first, then those of the highest
/// priority, and then the latest.
pub fn choose(node: &Node) -> Option<&'static Registration> {
    let kind = node.device.parse::<DeviceName>().ok().and_then(|device| device.kind);
    let kinds = ["DEFAULT", "CPU", kind.as_deref().unwrap_or("CPU")];
    let rank = |it: &Registration| kinds.iter().rposition(|kind| *kind == it.def.device_type);
    let suitable = registrations(node.op()).filter(|it| rank(it).is_some() && it.suits(node));
    suitable.max_by_key(|it| (rank(it), it.def.priority))
}

fn items(attr: &Attr) -> &[Attr] {
    if let Attr::List(items) = attr { items } else { std::slice::from_ref(attr) }
}

impl Registration {
    fn suits(&self, node: &Node) -> bool {
        let holds = |(name, allowed): &(String, Vec<Attr>)| {
            let values = node.attrs().find(name).map(items);
            values.is_some_and(|values| values.iter().all(|value| allowed.contains(value)))
        };
        self.def.label == rows::label(node) && self.constraints.iter().all(holds)
    }

    pub fn kernel(&'static self, node: &Node, library: Library) -> Result<Kernel> {
        let names: Vec<&str> = node.attr(Op::INPUT_NAMES).unwrap_or_default();
        let (input_names, mut attrs) =
            (names.into_iter().map(Into::into).collect(), node.attrs().clone());
        attrs.remove(Op::INPUT_NAMES);
        attrs.remove(Op::FULL_NAME);
        let site = Site { node: node.with_attrs(attrs)?, input_names, library, def: &self.def };
        if node.signature().is_stateful {
            // A function's nodes may get other attributes from each call.
            let name = format!("{}{}", full_name(node), site.node.attrs());
            return Ok(self.stateful_kernel(site, name));
        }
        let instance = self.code.instantiate(&site)?;
        Ok(Kernel::multiple(move |context, inputs| instance.compute(&site, context, inputs)))
    }

    fn stateful_kernel(&'static self, site: Site, name: String) -> Kernel {
        let known = OnceLock::new();
        Kernel::multiple(move |context, inputs| {
            let instance = match known.get() {
                Some(instance) => instance,
                None => {
                    let instance = self.kept_instance(&site, &name, context)?;
                    known.get_or_init(|| instance)
                }
            };
            instance.0.compute(&site, context, inputs)
        })
    }

    /// A stateful node has one instance in its session, however many plans it is part of.
    fn kept_instance(
        &'static self,
        site: &Site,
        name: &str,
        context: &Context<'_>,
    ) -> Result<Arc<Kept>> {
        let create = || self.code.instantiate(site).map(Kept);
        if !context.has_many_plans {
            return create().map(Arc::new);
        }
        let handle = context.task.resources.handle(site.node.op(), name, create)?;
        let instance = handle.cells::<weir_core::Object>()?[0].share()?;
        Ok(instance)
    }
}

struct Kept(Box<dyn Instance>);

impl Opaque for Kept {}

impl Debug for Kept {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a plugin's kernel")
    }
}
