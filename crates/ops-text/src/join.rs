//! Joins the corresponding strings of several tensors.

use weir_core::{Bytes, DType, PartialShape, Result, ensure};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[Op::new("StringJoin", join_shape, join).stopping_gradients()];

/// Scalars go with every element of the other inputs.
fn join_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let mut shapes = inputs.iter().map(|input| &input.shape);
    if shapes.clone().all(|shape| shape.rank() == Some(0)) {
        return Ok(vec![Fact::scalar()]);
    }
    let merged = shapes.try_fold(PartialShape::UNKNOWN, |merged, shape| match shape.rank() {
        Some(1..) => merged.merge(shape),
        _ => Ok(merged),
    });
    Ok(vec![merged?.into()])
}

fn join(node: &Node) -> Result<Kernel> {
    let separator: Bytes = node.attr("separator")?;
    Ok(Kernel::new(move |context, inputs| {
        let mut shapes = inputs.iter().map(|input| input.dims()).filter(|dims| !dims.is_empty());
        let dims = shapes.next().unwrap_or_default();
        ensure!(shapes.all(|other| other == dims), "every input must be a scalar or {dims:?}");
        let columns = inputs.iter().map(|input| input.elements());
        let columns: Vec<&[Bytes]> = columns.collect::<Result<_>>()?;
        let mut output = context.allocate(DType::String, dims)?;
        let mut pieces: Vec<&[u8]> = Vec::new();
        for (index, joined) in output.elements_mut::<Bytes>()?.iter_mut().enumerate() {
            pieces.clear();
            pieces.extend(columns.iter().map(|column| &column[index % column.len()][..]));
            *joined = pieces.join(&separator[..]).into();
        }
        Ok(output)
    }))
}
