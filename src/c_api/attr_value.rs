//! Attribute values as C passes them, for graphs and eager ops alike. Every value is copied.
//!
//! # Safety
//! In each function, an array is null or has as many elements as its count or length says.

use std::ffi::{c_char, c_int, c_uchar, c_void};
use std::sync::Arc;

use weir_core::{Bytes, Result};
use weir_graph::{Attr, FunctionRef};

use super::graph::read_shape;
use crate::ffi::{Shared, array, bytes, count, utf8};
use crate::tf_datatype::TF_DataType;
use crate::tf_tensor::TF_Tensor;

/// cbindgen:ignore
pub type TF_AttrType = c_int;

/// The number for an [`Attr::kind`].
pub fn attr_type(kind: &str) -> TF_AttrType {
    let kinds =
        ["string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func"];
    kinds.iter().position(|known| *known == kind).map_or(0, count)
}

pub unsafe fn list<T>(
    values: *const T,
    count: c_int,
    item: impl Fn(&T) -> Result<Attr>,
) -> Result<Attr> {
    // SAFETY: The caller promises the elements.
    let values = unsafe { array(values, count, "values") }?;
    values.iter().map(item).collect::<Result<_>>().map(Attr::List)
}

pub unsafe fn list_of_bytes(
    values: *const *const c_void,
    lengths: *const usize,
    count: c_int,
    item: fn(Bytes) -> Result<Attr>,
) -> Result<Attr> {
    // SAFETY: The caller promises both arrays and the bytes.
    unsafe {
        let values = array(values, count, "values")?.iter().zip(array(lengths, count, "lengths")?);
        let items = values.map(|(&value, &length)| item(bytes(value, length, "a value")?));
        items.collect::<Result<_>>().map(Attr::List)
    }
}

pub unsafe fn strings(
    values: *const *const c_void,
    lengths: *const usize,
    count: c_int,
) -> Result<Attr> {
    // SAFETY: The caller promises both arrays and the bytes.
    unsafe { list_of_bytes(values, lengths, count, |bytes| Ok(Attr::String(bytes))) }
}

pub unsafe fn ints(values: *const i64, count: c_int) -> Result<Attr> {
    // SAFETY: The caller promises the elements.
    unsafe { list(values, count, |&int| Ok(Attr::Int(int))) }
}

pub unsafe fn floats(values: *const f32, count: c_int) -> Result<Attr> {
    // SAFETY: The caller promises the elements.
    unsafe { list(values, count, |&float| Ok(Attr::Float(float))) }
}

pub unsafe fn bools(values: *const c_uchar, count: c_int) -> Result<Attr> {
    // SAFETY: The caller promises the elements.
    unsafe { list(values, count, |&flag| Ok(Attr::Bool(flag != 0))) }
}

pub unsafe fn types(values: *const TF_DataType, count: c_int) -> Result<Attr> {
    // SAFETY: The caller promises the elements.
    unsafe { list(values, count, |&dtype| Attr::numbered_type(dtype)) }
}

pub unsafe fn shape(dims: *const i64, rank: c_int) -> Result<Attr> {
    // SAFETY: The caller promises the sizes.
    unsafe { read_shape(dims, rank) }.map(Attr::Shape)
}

pub unsafe fn shapes(dims: *const *const i64, ranks: *const c_int, count: c_int) -> Result<Attr> {
    // SAFETY: The caller promises `count` shapes, each with as many sizes as its rank says.
    unsafe {
        let shapes = array(dims, count, "dims")?.iter().zip(array(ranks, count, "num_dims")?);
        shapes.map(|(&dims, &rank)| shape(dims, rank)).collect::<Result<_>>().map(Attr::List)
    }
}

pub unsafe fn function_named(name: *const c_char, length: usize) -> Result<Attr> {
    // SAFETY: The caller promises the bytes.
    let name = unsafe { utf8(name, length, "the function's name") }?;
    Ok(Attr::Function(Arc::new(FunctionRef { name: name.into(), ..FunctionRef::default() })))
}

pub fn tensor(tensor: &Shared<TF_Tensor>) -> Result<Attr> {
    Attr::tensor(&tensor.required("the tensor")?.value()?)
}
