//! The values that Weir computes with: statuses, data types, shapes and tensors.

#![forbid(unsafe_code)]

mod arena;
mod device_memory;
mod device_name;
mod dtype;
mod element;
mod error;
mod fallible;
mod ledger;
pub mod log;
mod object;
mod panic;
mod shape;
mod storage;
mod tensor;
mod tensor_proto;

pub use arena::Arena;
pub use bytes::Bytes;
pub use device_memory::DeviceMemory;
pub use device_name::DeviceName;
pub use dtype::DType;
pub use element::{Bool, Cell, Complex32, Complex64, Element, bf16, f16};
pub use error::{Code, Error, Result, ResultExt};
pub use fallible::{
    check_budget, check_room, try_copied, try_encoded, try_filled, try_grow, try_grow_map,
    try_joined, try_order, try_reserved,
};
pub use ledger::Ledger;
pub use object::{Object, Opaque, VariantParts, WeakObject};
pub use panic::without_panics;
pub use shape::{
    Dim, Dims, MAX_RANK, PartialShape, axis_index, copy_dims, element_count, merge_dims,
};
pub use storage::{ALIGNMENT, is_aligned};
pub use tensor::Tensor;
pub use weir_kernels::heap::{Inside, Sandbox};
