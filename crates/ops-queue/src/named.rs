//! What the resources of this crate have in common: how nodes find them, and how long they wait.

use std::time::{Duration, Instant};

use weir_core::{Opaque, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::state::{ANONYMOUS, identity, resource};
use weir_op::{Context, Interruptions, Kernel};

/// The kernel that gives the handle of a node's resource. Nodes that share one must have the same
/// attributes.
pub fn maker<T: Opaque>(
    node: &Node,
    create: impl Fn(&str) -> T + Send + Sync + 'static,
) -> Result<Kernel> {
    #[derive(Debug)]
    struct Claim(String);
    impl Opaque for Claim {}

    let (container, name) = identity(node)?;
    let declared = node.signature().attrs.iter().filter(|spec| !spec.name.contains("seed"));
    let form = format!("{:?}", Vec::from_iter(declared.map(|it| node.attrs().find(&it.name))));
    // Eager nodes of one op have one name.
    let is_private = node.attr("shared_name") == Ok("");
    let key = if is_private { format!("{name}\0{form}") } else { name.clone() };
    let claim_key = format!("{key}\0{}", std::any::type_name::<T>());
    Ok(Kernel::new(move |context, _| {
        if name == ANONYMOUS {
            return resource(create("anonymous"));
        }
        let claim = context.resources.handle(&container, &claim_key, || Ok(Claim(form.clone())))?;
        ensure!(claim.object::<Claim>()?.0 == form, "'{name}' exists with other attributes");
        context.resources.handle(&container, &key, || Ok(create(&name)))
    }))
}

/// In TensorFlow an old handle refers to a container and a name.
pub fn handle_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    let is_old = node.outputs()[0].is_ref;
    Ok(vec![if is_old { PartialShape::known(&[2]).into() } else { Fact::scalar() }])
}

/// For an op without a handle, the way to the resource that its attributes name.
pub fn finder<T: Opaque + Default>(
    node: &Node,
) -> Result<impl Fn(&Context) -> Result<Tensor> + use<T>> {
    let (container, name) = identity(node)?;
    Ok(move |context: &Context| context.resources.handle(&container, &name, || Ok(T::default())))
}

/// How long one op may wait, besides the limits of its run.
#[derive(Clone, Copy, Default)]
pub struct Patience(Option<Duration>);

impl Patience {
    pub fn of(node: &Node) -> Self {
        // A negative limit is none for a queue, and has passed already for `Unbatch`.
        let millis = node.attr::<usize>("timeout_ms").map(|it| Duration::from_millis(it as u64));
        let micros = node.attr::<i64>("timeout_micros").map(|it| it.max(0).cast_unsigned());
        Self(millis.ok().or(micros.ok().map(Duration::from_micros)))
    }

    /// The check of a wait that begins now.
    pub fn begin<'a>(self, context: &'a Context) -> impl Fn() -> Result<()> + Copy + 'a {
        let deadline = self.0.and_then(|limit| Instant::now().checked_add(limit));
        move || context.may_wait().and(Interruptions { is_cancelled: None, deadline }.check())
    }
}

pub fn size(count: usize) -> Result<Tensor> {
    Tensor::scalar(i32::try_from(count).unwrap_or(i32::MAX))
}

/// Copies what the host may still write to.
pub fn stored<'a>(tensors: impl Iterator<Item = &'a Tensor>) -> Result<Vec<Tensor>> {
    tensors.map(|tensor| tensor.clone().into_private()).collect()
}
