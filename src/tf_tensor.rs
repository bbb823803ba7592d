//! Tensors: a type, a shape, and elements in row-major order. A string element is a TF_TString.
//!
//! ```c
//! #include <stdbool.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_datatype.h"
//! #include "tensorflow/c/tf_status.h"
//!
//! /* Where a kernel wants a tensor to be allocated. */
//! typedef struct TF_AllocatorAttributes {
//!   size_t struct_size;
//!   TF_Bool on_host;
//! } TF_AllocatorAttributes;
//!
//! #define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)
//! ```

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use weir_core::{ALIGNMENT, DType, Dims, Result, Tensor, element_count, error};

use crate::ffi::{HostMemory, HostTensor, Required, Shared, array, barrier, catch, count, nth};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;

/// A tensor. Its elements stay at one address, where the caller may read and rewrite them.
pub struct TF_Tensor {
    contents: HostTensor,
    /// Whether TF_DeleteTensor must leave the handle alone, whatever it holds by then.
    is_on_loan: bool,
}

impl TF_Tensor {
    #[inline]
    fn new(contents: HostTensor) -> Self {
        Self { contents, is_on_loan: false }
    }

    #[inline]
    pub(crate) fn expose(tensor: Tensor) -> Result<Box<Self>> {
        Ok(Box::new(Self::new(HostTensor::expose(tensor)?)))
    }

    pub(crate) fn borrow(dtype: DType, dims: Dims, memory: HostMemory) -> Result<Box<Self>> {
        Ok(Box::new(Self::new(HostTensor::borrow(dtype, dims, memory)?)))
    }

    pub(crate) fn share(tensor: Tensor) -> Result<Box<Self>> {
        Ok(Box::new(Self::new(HostTensor::share(tensor)?)))
    }

    #[inline]
    pub(crate) fn lend(tensor: &Tensor) -> Result<Box<Self>> {
        HostTensor::lend(tensor, Self::new)
    }

    /// Like [`Self::lend`], for a handle that stays ours even if the plugin deletes it.
    pub(crate) fn on_loan(tensor: &Tensor) -> Result<Box<Self>> {
        let mut lent = Self::lend(tensor)?;
        lent.is_on_loan = true;
        Ok(lent)
    }

    pub(crate) fn aliasing(tensor: &HostTensor) -> Box<Self> {
        Box::new(Self::new(tensor.alias()))
    }

    #[inline]
    pub(crate) fn value(&self) -> Result<Tensor> {
        self.contents.value()
    }

    #[inline]
    pub(crate) fn lent_value(&self) -> Option<&Tensor> {
        self.contents.lent_value()
    }

    pub(crate) fn shared_value(&self) -> Result<Tensor> {
        self.contents.shared_value()
    }

    pub(crate) fn assign(&mut self, tensor: Tensor) -> Result<()> {
        self.contents = HostTensor::expose(tensor)?;
        Ok(())
    }

    /// Like [`Self::assign`], for elements that stay in a device's memory.
    pub(crate) fn leave_on_device(&mut self, tensor: Tensor) {
        self.contents = HostTensor::out_of_reach(tensor);
    }
}

/// # Safety
/// `dims` is null or has `num_dims` elements.
#[inline]
pub(crate) unsafe fn read_dims(dims: *const i64, num_dims: c_int) -> Result<Dims> {
    // SAFETY: The caller promises the elements.
    let sizes = unsafe { array(dims, num_dims, "dims") }?.iter().map(|&size| {
        usize::try_from(size)
            .map_err(|_| error!(InvalidArgument, "a dimension cannot have size {size}"))
    });
    sizes.collect()
}

/// It is dropped in its box, since moving it out would be much of a small run.
#[inline]
fn release(tensor: Box<TF_Tensor>) {
    if tensor.is_on_loan {
        mem::forget(tensor);
    } else if tensor.contents.holds_objects() {
        barrier(None, (), move || {
            drop(tensor);
            Ok(())
        });
    } else {
        HostMemory::releasing(|| drop(tensor));
    }
}

/// Returns a tensor over the caller's `len` bytes, or null if they are too few. Free it with
/// TF_DeleteTensor.
///
/// Numbers at a multiple of TF_TensorDefaultAlignment are used in place and never written. Other
/// numbers are copied. Strings are neither copied nor read here, and are the deallocator's to free.
/// The deallocator runs exactly once, on a thread of the caller's: before this returns, if the
/// bytes were copied or refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewTensor(
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    data: *mut c_void,
    len: usize,
    deallocator: Option<unsafe extern "C" fn(data: *mut c_void, len: usize, arg: *mut c_void)>,
    deallocator_arg: *mut c_void,
) -> Option<Box<TF_Tensor>> {
    HostMemory::releasing(|| {
        catch(None, None, || {
            // SAFETY: The host promises `len` bytes until the deallocator runs, and the sizes.
            let (memory, dims) = unsafe {
                (
                    HostMemory::new(data, len, deallocator, deallocator_arg)?,
                    read_dims(dims, num_dims),
                )
            };
            let tensor = HostTensor::adopt(DType::from_number(dtype)?, dims?, memory)?;
            Ok(Some(Box::new(TF_Tensor::new(tensor))))
        })
    })
}

/// Returns the alignment, in bytes, at which TF_NewTensor needs no copy.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorDefaultAlignment() -> usize {
    ALIGNMENT
}

/// Returns a tensor over `len` fresh bytes, or null if they are too few or memory ran out. Strings
/// start empty. TF_DeleteTensor frees the tensor and its strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AllocateTensor(
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    len: usize,
) -> Option<Box<TF_Tensor>> {
    catch(None, None, || {
        // SAFETY: The host promises `num_dims` sizes.
        let dims = unsafe { read_dims(dims, num_dims) }?;
        let tensor = HostTensor::allocate(DType::from_number(dtype)?, dims, len)?;
        Ok(Some(Box::new(TF_Tensor::new(tensor))))
    })
}

/// Returns `tensor` if the library allocated its bytes and no other tensor shares them, else null.
/// Either way, the caller still frees `tensor`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorMaybeMove(tensor: Shared<TF_Tensor>) -> Shared<TF_Tensor> {
    if tensor.get().is_some_and(|tensor| tensor.contents.is_exclusive()) {
        tensor
    } else {
        Shared::NULL
    }
}

/// Frees a tensor.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteTensor(tensor: Option<Box<TF_Tensor>>) {
    if let Some(tensor) = tensor {
        release(tensor);
    }
}

/// Returns the type of the elements.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorType(tensor: Option<&TF_Tensor>) -> TF_DataType {
    tensor.map_or(0, |tensor| tensor.contents.dtype as TF_DataType)
}

/// Gives the same bytes another shape. A tensor whose shape needs more bytes cannot be fed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetShape(
    tensor: Option<&mut TF_Tensor>,
    dims: *const i64,
    num_dims: c_int,
) {
    catch(None, (), || {
        // SAFETY: The host promises `num_dims` sizes.
        let dims = unsafe { read_dims(dims, num_dims) }?;
        element_count(&dims)?;
        tensor.required("tensor")?.contents.dims = dims;
        Ok(())
    });
}

/// Returns the number of dimensions.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NumDims(tensor: Option<&TF_Tensor>) -> c_int {
    tensor.map_or(0, |tensor| count(tensor.contents.dims.len()))
}

/// Returns the size of one dimension, or -1 if there is no such dimension.
#[unsafe(no_mangle)]
pub extern "C" fn TF_Dim(tensor: Option<&TF_Tensor>, dim_index: c_int) -> i64 {
    let size = tensor.and_then(|tensor| nth(&tensor.contents.dims[..], dim_index));
    size.map_or(-1, |&size| size as i64)
}

/// Returns the number of bytes at TF_TensorData.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorByteSize(tensor: Option<&TF_Tensor>) -> usize {
    tensor.map_or(0, |tensor| tensor.contents.len)
}

/// Returns the elements, which the tensor still owns. Null for a fetched resource or variant.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorData(tensor: Option<&TF_Tensor>) -> *mut c_void {
    tensor.map_or(ptr::null_mut(), |tensor| tensor.contents.data.cast())
}

/// Returns the product of the dimensions.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorElementCount(tensor: Option<&TF_Tensor>) -> i64 {
    tensor.map_or(0, |tensor| tensor.contents.dims.iter().product::<usize>() as i64)
}

/// Makes `to` share the bytes of `from`, as elements of `dtype` with the shape given. The sizes in
/// bytes must agree. The caller still frees both tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorBitcastFrom(
    from: *const TF_Tensor,
    dtype: TF_DataType,
    to: *mut TF_Tensor,
    new_dims: *const i64,
    num_new_dims: c_int,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        // SAFETY: The host promises null or a live tensor, and `num_new_dims` sizes.
        let (from, dims) = unsafe { (from.as_ref(), read_dims(new_dims, num_new_dims)?) };
        let view = from.required("from")?.contents.bitcast(DType::from_number(dtype)?, dims)?;
        // SAFETY: The same promise. `to` may be `from`, which is no longer borrowed.
        let to = unsafe { to.as_mut() }.required("to")?;
        release(Box::new(TF_Tensor::new(mem::replace(&mut to.contents, view))));
        Ok(())
    });
}

/// Returns whether TF_TensorData is a multiple of TF_TensorDefaultAlignment. Strings always count.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorIsAligned(tensor: Option<&TF_Tensor>) -> bool {
    tensor.is_some_and(|TF_Tensor { contents, .. }| {
        contents.dtype == DType::String || contents.data.addr().is_multiple_of(ALIGNMENT)
    })
}
