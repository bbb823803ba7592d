//! Borrowing another library's elements.

use std::ffi::c_void;
use std::ptr;

use weir_core::{DType, Dims, Result, Tensor, element_count, ensure, error};

use super::layout::{HOST, Managed, row_major};
use crate::eager::c_api::context::with_context;
use crate::eager::c_api::{TFE_Context, TFE_TensorHandle};
use crate::ffi::{Counted, HostMemory, Required, array};
use crate::tf_status::TF_Status;
use crate::tf_tensor::read_dims;

/// A [`Managed`] that has been checked.
struct Elements {
    dtype: DType,
    dims: Dims,
    strides: Vec<i64>,
    first: *mut u8,
    /// What they take without gaps.
    bytes: usize,
}

impl Elements {
    /// # Safety
    /// The arrays of `managed` are null or have `ndim` elements.
    unsafe fn of(managed: &Managed) -> Result<Self> {
        let kind = managed.device.kind;
        ensure!(kind == HOST.kind, "the tensor is on DLPack's device type {kind}, not on a CPU");
        let dtype = managed.dtype.ours()?;
        // SAFETY: The caller promises the sizes.
        let dims = unsafe { read_dims(managed.shape, managed.ndim) }?;
        let bytes = element_count(&dims)?
            .checked_mul(dtype.width())
            .filter(|&bytes| isize::try_from(bytes).is_ok());
        let bytes =
            bytes.ok_or_else(|| error!(InvalidArgument, "shape {dims:?} has too many elements"))?;
        ensure!(bytes == 0 || !managed.data.is_null(), "the tensor's data is null");
        let strides = match managed.strides.is_null() {
            true => row_major(&dims),
            // SAFETY: The caller promises the strides.
            false => unsafe { array(managed.strides, managed.ndim, "strides") }?.to_vec(),
        };
        let first = managed.data.cast::<u8>().wrapping_add(managed.byte_offset as usize);
        Ok(Self { dtype, dims, strides, first, bytes })
    }

    /// Whether kernels can read them where they are.
    fn are_usable(&self) -> bool {
        let mut axes = self.dims.iter().zip(&self.strides).zip(row_major(&self.dims));
        self.bytes > 0
            && self.first.addr().is_multiple_of(self.dtype.width())
            && axes.all(|((&size, &stride), plain)| size == 1 || stride == plain)
    }

    /// # Safety
    /// The strides lead to memory that can be read.
    unsafe fn copy(&self) -> Result<Tensor> {
        let (mut tensor, width) = (Tensor::zeros(self.dtype, &self.dims)?, self.dtype.width());
        let mut position = vec![0; self.dims.len()];
        let mut source = self.first;
        let step = |axis: usize, by: isize| {
            (self.strides[axis] as isize).wrapping_mul(by).wrapping_mul(width as isize)
        };
        for element in tensor.bytes_mut()?.chunks_exact_mut(width) {
            // SAFETY: The caller promises the element, and the tensor's memory is fresh.
            unsafe { ptr::copy_nonoverlapping(source, element.as_mut_ptr(), width) };
            for (axis, index) in position.iter_mut().enumerate().rev() {
                let next = if *index + 1 < self.dims[axis] as isize { *index + 1 } else { 0 };
                source = source.wrapping_offset(step(axis, next - *index));
                *index = next;
                if next > 0 {
                    break;
                }
            }
        }
        Ok(tensor)
    }
}

unsafe extern "C" fn give_back(_: *mut c_void, _: usize, managed: *mut c_void) {
    // SAFETY: `TFE_HandleFromDLPack` took over the tensor, and gives it back once.
    unsafe { TFE_CallDLManagedTensorDeleter(managed) }
}

/// Returns a handle on the first CPU that takes over the tensor, or null on failure, when the tensor
/// stays the caller's. Its deleter runs once, on a thread of the caller's.
///
/// Elements that are aligned and in row-major order are used in place and never written. Others are
/// copied. Free the handle with TFE_DeleteTensorHandle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_HandleFromDLPack(
    dlm: *mut c_void,
    status: Option<&mut TF_Status>,
    ctx: Counted<TFE_Context>,
) -> Counted<TFE_TensorHandle> {
    with_context(ctx, status, Counted::NULL, |_| {
        // SAFETY: The host promises a tensor whose memory lasts until its deleter is called. All
        // that can fail comes before `HostMemory` takes it over.
        let tensor = unsafe {
            let elements = Elements::of(dlm.cast::<Managed>().as_ref().required("the tensor")?)?;
            let take_over = |len| HostMemory::new(elements.first.cast(), len, Some(give_back), dlm);
            match elements.are_usable() {
                true => Tensor::from_foreign(
                    elements.dtype,
                    &elements.dims,
                    Box::new(take_over(elements.bytes)?),
                )?,
                false => elements.copy().inspect(|_| drop(take_over(0)))?,
            }
        };
        Ok(Counted::give(TFE_TensorHandle::new(tensor)))
    })
}

/// Calls the tensor's deleter, if it has one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_CallDLManagedTensorDeleter(dlm: *mut c_void) {
    // SAFETY: The host gives up null or a live tensor.
    unsafe {
        if let Some(deleter) = dlm.cast::<Managed>().as_ref().and_then(|managed| managed.deleter) {
            deleter(dlm.cast());
        }
    }
}
