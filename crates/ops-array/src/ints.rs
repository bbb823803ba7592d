//! Reads and writes the small integer tensors that hold shapes, axes and bounds.

use smallvec::SmallVec;
use weir_core::{DType, Dims, Result, Tensor, ensure, error, with_element};
use weir_op::Context;

use crate::facts::size;

pub type Ints = SmallVec<[i64; 8]>;

/// The elements of a tensor of any signed integer type.
#[inline]
pub fn all(tensor: &Tensor) -> Result<Ints> {
    with_element!(tensor.dtype(), T in [i32, i64, i16, i8] => tensor.elements::<T>().map(widened))
}

#[inline]
pub fn vector(tensor: &Tensor, name: &str) -> Result<Ints> {
    ensure!(tensor.rank() == 1, "{name} must be a vector, but has shape {:?}", tensor.dims());
    all(tensor)
}

/// The shape that a vector spells.
pub fn dims(shape: &Tensor) -> Result<Dims> {
    vector(shape, "a shape")?.into_iter().map(|dim| size(dim.into())).collect()
}

#[inline]
pub fn scalar(tensor: &Tensor, name: &str) -> Result<i64> {
    check_scalar(tensor, name)?;
    tensor.to_int()
}

#[inline]
pub fn check_scalar(tensor: &Tensor, name: &str) -> Result<()> {
    ensure!(tensor.rank() == 0, "{name} must be a scalar, but has shape {:?}", tensor.dims());
    Ok(())
}

/// An int32 or int64 tensor of shape `dims`.
pub fn tensor(
    context: &Context,
    dtype: DType,
    dims: &[usize],
    ints: impl IntoIterator<Item = i64>,
) -> Result<Tensor> {
    let mut tensor = context.allocate(dtype, dims)?;
    if dtype == DType::I64 {
        tensor.elements_mut()?.iter_mut().zip(ints).for_each(|(cell, int)| *cell = int);
        return Ok(tensor);
    }
    for (cell, int) in tensor.elements_mut::<i32>()?.iter_mut().zip(ints) {
        *cell =
            int.try_into().map_err(|_| error!(InvalidArgument, "{int} does not fit in int32"))?;
    }
    Ok(tensor)
}

fn widened<T: Copy + Into<i64>>(ints: &[T]) -> Ints {
    ints.iter().map(|&int| int.into()).collect()
}
