//! Variants that hold some tensors or nothing. Conditionals pass values to their gradients in them.

use std::sync::Arc;

use weir_core::{
    Bool, DType, Object, Opaque, PartialShape, Result, Tensor, VariantParts, bail, ensure,
};
use weir_graph::{Fact, Node};
use weir_op::state::{same_type, sum, variant, zeros_like};
use weir_op::{Kernel, Op, shape};

use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("OptionalNone", shape::scalars, |_| Ok(Kernel::new(|_, _| variant(Optional(None))))),
    Op::new("OptionalFromValue", shape::scalars, from_value)
        .with_gradient(gradient::optional_from_value),
    Op::new("OptionalHasValue", shape::scalars, has_value),
    Op::new("OptionalGetValue", get_value_shape, get_value)
        .with_gradient(gradient::optional_get_value),
];

#[derive(Debug)]
struct Optional(Option<Vec<Tensor>>);

pub const TYPE_NAME: &str = "tensorflow::data::Optional";

/// The metadata is one byte, which says whether there is a value.
pub fn assemble(parts: VariantParts) -> Object {
    let has_value = parts.metadata.first().is_some_and(|&flag| flag != 0);
    Object::new(Arc::new(Optional(has_value.then_some(parts.tensors))))
}

impl Opaque for Optional {
    fn parts(&self) -> Result<VariantParts> {
        let metadata = vec![u8::from(self.0.is_some())].into();
        let tensors = self.0.clone().unwrap_or_default();
        Ok(VariantParts { type_name: TYPE_NAME.into(), metadata, tensors })
    }

    fn zeros_like(&self) -> Result<Object> {
        let zeros = self.0.as_ref().map(|tensors| tensors.iter().map(zeros_like).collect());
        Ok(Object::new(Arc::new(Self(zeros.transpose()?))))
    }

    fn plus(&self, other: &Object) -> Result<Object> {
        let sums = match (&self.0, &other.get::<Self>()?.0) {
            (None, None) => None,
            (Some(a), Some(b)) if a.len() == b.len() => {
                Some(a.iter().zip(b).map(|(a, b)| sum(a, b)).collect::<Result<_>>()?)
            }
            _ => bail!(
                InvalidArgument,
                "cannot add optionals that hold different numbers of tensors"
            ),
        };
        Ok(Object::new(Arc::new(Self(sums))))
    }
}

fn from_value(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let tensors = inputs.iter().map(|tensor| tensor.clone().into_private());
        variant(Optional(Some(tensors.collect::<Result<_>>()?)))
    }))
}

fn has_value(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        context.scalar(Bool::from(inputs[0].object::<Optional>()?.0.is_some()))
    }))
}

fn output_shapes(node: &Node) -> Result<Vec<PartialShape>> {
    let shapes: Vec<PartialShape> = node.attr("output_shapes")?;
    ensure!(shapes.len() == node.outputs().len(), "each output needs one type and one shape");
    Ok(shapes)
}

fn get_value_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(output_shapes(node)?.into_iter().map(Fact::from).collect())
}

fn get_value(node: &Node) -> Result<Kernel> {
    let (dtypes, shapes) = (node.attr::<Vec<DType>>("output_types")?, output_shapes(node)?);
    Ok(Kernel::multiple(move |_, inputs| {
        let Optional(Some(tensors)) = inputs[0].object()? else {
            bail!(InvalidArgument, "the optional has no value");
        };
        let (held, wanted) = (tensors.len(), dtypes.len());
        ensure!(held == wanted, "the optional holds {held} tensors, not {wanted}");
        for ((tensor, &dtype), shape) in tensors.iter().zip(&dtypes).zip(&shapes) {
            same_type(tensor.dtype(), dtype)?;
            let dims = tensor.dims();
            ensure!(shape.admits(dims), "the optional holds shape {dims:?}, not {shape}");
        }
        Ok(tensors.iter().cloned().collect())
    }))
}
