//! The integers of a quantized type, held as `f64`, which is exact for them all, and the floats
//! that they stand for.

use weir_core::{DType, Result, Tensor};
use weir_op::Context;
use weir_op::engine::cast::converted;

/// The first and the last integer of a type.
pub fn ends(dtype: DType) -> [f64; 2] {
    let count = 2f64.powi(8 * dtype.width() as i32);
    let first = if matches!(dtype, DType::QU8 | DType::QU16) { 0.0 } else { -count / 2.0 };
    [first, first + count - 1.0]
}

/// The step and the offset that make a float of an integer, in TensorFlow's mode `MIN_FIRST`: the
/// range is shifted so that zero is exact.
pub fn step_and_offset(dtype: DType, [least, greatest]: [f32; 2]) -> [f32; 2] {
    let ([first, last], width) = (ends(dtype), greatest - least);
    let step = (f64::from(width) / (last - first)) as f32;
    let start = if width == 0.0 { least } else { (least / step).round() * step };
    [step, start - first as f32 * step]
}

/// The first and the last integer of a type that an `f32` can hold. The last int32 would round up.
pub fn single_ends(dtype: DType) -> [f32; 2] {
    ends(dtype).map(|end| (end as f32).min((i32::MAX as f32).next_down()))
}

/// The elements as `f64`, in a new tensor.
pub fn doubles(context: &Context, tensor: &Tensor) -> Result<Tensor> {
    converted(context, tensor, DType::F64)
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
    let mut values = doubles(context, tensor)?;
    values.elements_mut::<f64>()?.iter_mut().enumerate().for_each(|(at, x)| *x = change(*x, at));
    Ok(values)
}
