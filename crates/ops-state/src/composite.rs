//! Variants that hold the components of a composite tensor, such as a ragged one.

use weir_core::{Bytes, DType, Object, Opaque, Result, Tensor, ensure, error};
use weir_graph::Node;
use weir_op::state::variant;
use weir_op::{Kernel, Op, shape};
use weir_proto::{Message, TypeSpecProto, wire};

use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("CompositeTensorVariantFromComponents", shape::scalars, from_components)
        .with_gradient(gradient::from_components),
    Op::new("CompositeTensorVariantToComponents", shape::unknown, to_components)
        .with_gradient(gradient::to_components),
];

#[derive(Debug)]
struct Composite {
    class: i32,
    components: Vec<Tensor>,
}

impl Opaque for Composite {}

/// The number of the kind of composite. That is all of the metadata that TensorFlow compares.
fn class_of(node: &Node) -> Result<i32> {
    const TYPE_SPEC_FIELD: u32 = 1;
    let specs = wire::submessages(&node.attr::<Bytes>("metadata")?, TYPE_SPEC_FIELD);
    let spec = specs.and_then(|specs| TypeSpecProto::decode(&specs.concat()[..]));
    let spec =
        spec.map_err(|cause| error!(InvalidArgument, "the metadata is unreadable: {cause}"))?;
    Ok(spec.type_spec_class)
}

fn from_components(node: &Node) -> Result<Kernel> {
    let class = class_of(node)?;
    Ok(Kernel::new(move |_, inputs| {
        let components = inputs.iter().map(|tensor| tensor.clone().into_private());
        variant(Composite { class, components: components.collect::<Result<_>>()? })
    }))
}

fn to_components(node: &Node) -> Result<Kernel> {
    let (wanted, dtypes) = (class_of(node)?, node.attr::<Vec<DType>>("Tcomponents")?);
    Ok(Kernel::multiple(move |_, inputs| {
        ensure!(!inputs[0].is_empty(), "the encoded tensor is empty");
        let Composite { class, components } = inputs[0].cells::<Object>()?[0].get()?;
        ensure!(*class == wanted, "the composite has TypeSpec class {class}, not {wanted}");
        let held: Vec<DType> = components.iter().map(Tensor::dtype).collect();
        ensure!(held == dtypes, "the components have types {held:?}, not {dtypes:?}");
        Ok(components.iter().cloned().collect())
    }))
}
