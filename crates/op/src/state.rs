//! Small things that the ops on resources and variants share.

use std::sync::Arc;

use weir_core::{DType, Dim, Element, Opaque, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};

use crate::engine::combine::Combine;
use crate::{Descent, Effects, Kernel, Op, shape};

/// The shared name that asks for a fresh resource on every run.
pub const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// The container and the name of the resource that `node` stands for.
pub fn identity(node: &Node) -> Result<(String, String)> {
    let shared_name: &str = node.attr("shared_name")?;
    let name = if shared_name.is_empty() { &node.name } else { shared_name };
    Ok((node.attr::<&str>("container")?.into(), name.into()))
}

/// What tells `node` from the others of its session, since each function has names of its own.
pub fn full_name(node: &Node) -> &str {
    node.attr(Op::FULL_NAME).unwrap_or(&node.name)
}

/// The kernel of an op that gives the handle of the resource with its `shared_name`. `create` is
/// given that name, or none for an anonymous resource.
pub fn handle_op<T: Opaque>(
    node: &Node,
    create: impl Fn(Option<&str>) -> Result<T> + Send + Sync + 'static,
) -> Result<Kernel> {
    let container = node.attr::<&str>("container")?.to_owned();
    let name = node.attr::<&str>("shared_name")?.to_owned();
    Ok(Kernel::new(move |context, _| match &*name {
        ANONYMOUS => resource(create(None)?),
        name => context.resources.handle(&container, name, || create(Some(name))),
    }))
}

/// The effects of a [`handle_op`].
pub fn handle_effects(node: &Node) -> Effects {
    match node.attr("shared_name") {
        Ok(ANONYMOUS) => Effects::Volatile,
        _ => Effects::None,
    }
}

pub fn resource(value: impl Opaque) -> Result<Tensor> {
    Tensor::from_object(DType::Resource, Arc::new(value))
}

pub fn variant(value: impl Opaque) -> Result<Tensor> {
    Tensor::from_object(DType::Variant, Arc::new(value))
}

/// The element of a tensor that must have rank 0.
pub fn scalar<T: Element>(tensor: &Tensor) -> Result<&T> {
    tensor.with_rank::<0>()?;
    tensor.item()
}

/// A size or an index, which cannot be negative.
pub fn count(tensor: &Tensor) -> Result<usize> {
    let count = *scalar::<i32>(tensor)?;
    ensure!(count >= 0, "a size or an index cannot be {count}");
    Ok(count as usize)
}

/// Zeros for a gradient that a list or an optional holds, which may be such a one in turn.
pub fn zeros_like(held: &Tensor) -> Result<Tensor> {
    let _descent = Descent::begin()?;
    held.zeros_like()
}

/// The sum of two gradients that a list or an optional holds.
pub fn sum(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    ensure!(a.dtype() == b.dtype() && a.dims() == b.dims(), "cannot add {a:?} and {b:?}");
    if a.dtype() == DType::Variant {
        let _descent = Descent::begin()?;
        return a.plus_variants(b);
    }
    let mut sum = a.clone();
    Combine::Add.apply(&mut sum, b).map(|()| sum)
}

pub fn same_type(held: DType, wanted: DType) -> Result<()> {
    ensure!(held == wanted, "expected values of type {wanted}, but they have type {held}");
    Ok(())
}

/// The shape of the tensors inside a resource or variant, which must have type `dtype`.
pub fn held_shape(handle: &Fact, dtype: DType) -> Result<PartialShape> {
    let Some(held) = handle.handle.as_ref().filter(|held| held.dtype != DType::Invalid) else {
        return Ok(PartialShape::UNKNOWN);
    };
    same_type(held.dtype, dtype).map(|()| held.shape.clone())
}

/// `shape` with one more dimension in front.
pub fn with_first(first: Dim, shape: &PartialShape) -> PartialShape {
    let joined = |rest: &[Dim]| PartialShape::new([first].into_iter().chain(rest.iter().copied()));
    shape.dims().map_or(PartialShape::UNKNOWN, joined)
}

pub fn without_first(shape: &PartialShape) -> Result<PartialShape> {
    let Some(dims) = shape.dims() else { return Ok(PartialShape::UNKNOWN) };
    ensure!(!dims.is_empty(), "expected at least one dimension, but got a scalar");
    Ok(PartialShape::new(dims[1..].iter().copied()))
}

/// The shape function of an op whose inputs and outputs are all scalars.
pub fn only_scalars(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    shape::require_scalars(inputs)?;
    shape::scalars(node, inputs)
}

/// What a handle from `GetSessionHandleV2` holds. Feeding the handle feeds this.
#[derive(Debug)]
pub struct KeptTensor(pub Tensor);

impl Opaque for KeptTensor {}

impl KeptTensor {
    /// The tensor that `fed` is the handle of, or else `fed` itself.
    pub fn in_place_of(fed: &Tensor) -> Tensor {
        fed.object::<Self>().map_or(fed, |kept| &kept.0).clone()
    }
}
