//! Variables, references and variants in kernels written in C.
//!
//! A kernel's first use of a variable locks all the variables among its inputs, and the end of its call
//! unlocks them. So arguments that ask for a lock or a mode of access change nothing. Neither is a
//! `copyFunc` called, since the library can copy the host's memory itself. An `updateFunc` must
//! delete the tensors that it gets. The callbacks for variants may, and must not keep them.
//!
//! ```c
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/kernels.h"
//!
//! typedef struct TF_CoordinationServiceAgent TF_CoordinationServiceAgent;
//! ```

mod variables;
mod variants;

use std::ffi::c_int;

use weir_core::{PartialShape, ensure};

use crate::ffi::{Out, Shared, Text, count, fill};
use crate::kernels::{TF_OpKernelConstruction, TF_OpKernelContext, attr, with_call, with_node};
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// Like TF_GetInput, for the argument with this name, which must be one tensor.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetInputByName(
    ctx: Shared<TF_OpKernelContext>,
    inputName: Text,
    tensor: Out<Option<Box<TF_Tensor>>>,
    status: Option<&mut TF_Status>,
) {
    with_call(ctx, status, (), |call| {
        let name = inputName.required("inputName")?;
        let range = call.input_range(name)?;
        ensure!(range.len() == 1, "input '{name}' is a list of {} tensors", range.len());
        tensor.set(Some(TF_Tensor::lend(call.input(count(range.start))?)?))
    });
}

/// Says whether an input is a reference.
#[unsafe(no_mangle)]
pub extern "C" fn TF_IsRefInput(
    ctx: Shared<TF_OpKernelContext>,
    i: c_int,
    status: Option<&mut TF_Status>,
) -> bool {
    with_call(ctx, status, false, |call| Ok(call.input_port(i)?.1.is_ref))
}

/// Writes the sizes of a shape attribute, with -1 for unknown ones. `num_dims` must be its rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrTensorShape(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    dims: *mut i64,
    num_dims: usize,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        let shape: PartialShape = attr(node, attr_name)?;
        ensure!(shape.rank() == Some(num_dims), "the shape {shape} does not have rank {num_dims}");
        // SAFETY: The plugin promises room for `num_dims` sizes.
        unsafe { fill(dims, num_dims, shape.signed()) }
    });
}
