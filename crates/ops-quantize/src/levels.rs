//! The integers of a quantized type, held as `f64`, which is exact for them all.

use weir_core::{DType, Result, Tensor};
use weir_op::Context;
use weir_op::engine::cast::converted;

/// The first and the last integer of a type.
pub fn ends(dtype: DType) -> [f64; 2] {
    let count = 2f64.powi(8 * dtype.width() as i32);
    let first = if matches!(dtype, DType::QU8 | DType::QU16) { 0.0 } else { -count / 2.0 };
    [first, first + count - 1.0]
}

/// `change` of each element.
pub fn mapped(context: &Context, tensor: &Tensor, change: impl Fn(f64) -> f64) -> Result<Tensor> {
    mapped_by_position(context, tensor, |x, _| change(x))
}

/// `change` of each element and its position.
pub fn mapped_by_position(
    context: &Context,
    tensor: &Tensor,
    change: impl Fn(f64, usize) -> f64,
) -> Result<Tensor> {
    let mut values = converted(context, tensor, DType::F64)?;
    values.elements_mut::<f64>()?.iter_mut().enumerate().for_each(|(at, x)| *x = change(*x, at));
    Ok(values)
}
