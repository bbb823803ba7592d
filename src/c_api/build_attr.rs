//! Setting the attributes of an operation that is being described. Every value is copied.

use std::ffi::{c_char, c_int, c_uchar, c_void};
use std::sync::Arc;

use weir_core::{Bytes, PartialShape, Result, error};
use weir_graph::{Attr, FunctionRef, NodeBuilder, decode};

use super::build::{TF_OperationDescription, describe, try_describe};
use super::graph::read_shape;
use crate::ffi::{Shared, Text, array, bytes};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

fn put(builder: &mut NodeBuilder, name: Text, attr: Attr) -> Result<()> {
    builder.attr(name.required("attr_name")?, attr);
    Ok(())
}

fn set(
    desc: Option<&mut TF_OperationDescription>,
    name: Text,
    attr: impl FnOnce() -> Result<Attr>,
) {
    describe(desc, |_, builder| put(builder, name, attr()?));
}

/// # Safety
/// `values` is null or has `count` elements.
unsafe fn list<T>(
    values: *const T,
    count: c_int,
    item: impl Fn(&T) -> Result<Attr>,
) -> Result<Attr> {
    // SAFETY: The caller promises the elements.
    unsafe { array(values, count, "values") }?
        .iter()
        .map(item)
        .collect::<Result<_>>()
        .map(Attr::List)
}

/// # Safety
/// Each array is null or has `count` elements, and each value has as many bytes as its length says.
unsafe fn list_of_bytes(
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

fn encoded_shape(encoded: Bytes) -> Result<Attr> {
    PartialShape::from_proto(&decode(encoded)?).map(Attr::Shape)
}

fn tensor(tensor: &Shared<TF_Tensor>) -> Result<Attr> {
    Attr::tensor(&tensor.required("the tensor")?.value()?)
}

/// Sets a string attribute to `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrString(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    value: *const c_void,
    length: usize,
) {
    // SAFETY: The host promises `length` bytes.
    set(desc, attr_name, || unsafe { bytes(value, length, "value") }.map(Attr::String));
}

/// Sets a list of strings, each with its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrStringList(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    values: *const *const c_void,
    lengths: *const usize,
    num_values: c_int,
) {
    let string = |bytes| Ok(Attr::String(bytes));
    // SAFETY: The host promises `num_values` strings and their lengths.
    set(desc, attr_name, || unsafe { list_of_bytes(values, lengths, num_values, string) });
}

/// Sets an integer attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetAttrInt(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    value: i64,
) {
    set(desc, attr_name, || Ok(Attr::Int(value)));
}

/// Sets a list of integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrIntList(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    values: *const i64,
    num_values: c_int,
) {
    // SAFETY: The host promises `num_values` elements.
    set(desc, attr_name, || unsafe { list(values, num_values, |&int| Ok(Attr::Int(int))) });
}

/// Sets a float attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetAttrFloat(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    value: f32,
) {
    set(desc, attr_name, || Ok(Attr::Float(value)));
}

/// Sets a list of floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrFloatList(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    values: *const f32,
    num_values: c_int,
) {
    // SAFETY: The host promises `num_values` elements.
    set(desc, attr_name, || unsafe { list(values, num_values, |&float| Ok(Attr::Float(float))) });
}

/// Sets a boolean attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetAttrBool(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    value: c_uchar,
) {
    set(desc, attr_name, || Ok(Attr::Bool(value != 0)));
}

/// Sets a list of booleans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrBoolList(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    values: *const c_uchar,
    num_values: c_int,
) {
    // SAFETY: The host promises `num_values` elements.
    set(desc, attr_name, || unsafe { list(values, num_values, |&flag| Ok(Attr::Bool(flag != 0))) });
}

/// Sets a type attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetAttrType(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    value: TF_DataType,
) {
    set(desc, attr_name, || Attr::numbered_type(value));
}

/// Sets a list of types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrTypeList(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    values: *const TF_DataType,
    num_values: c_int,
) {
    // SAFETY: The host promises `num_values` elements.
    set(desc, attr_name, || unsafe {
        list(values, num_values, |&dtype| Attr::numbered_type(dtype))
    });
}

/// Leaves an attribute to the callers of the function that this graph becomes. They set it under
/// the name `placeholder`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetAttrPlaceholder(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    placeholder: Text,
) {
    set(desc, attr_name, || Ok(Attr::Placeholder(placeholder.required("placeholder")?.into())));
}

/// Sets a function attribute to the function whose name is these `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrFuncName(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    value: *const c_char,
    length: usize,
) {
    set(desc, attr_name, || {
        // SAFETY: The host promises `length` bytes.
        let name = str::from_utf8(unsafe { array(value.cast(), length, "value") }?);
        let name = name.map_err(|_| error!(InvalidArgument, "a function's name must be UTF-8"))?;
        Ok(Attr::Function(Arc::new(FunctionRef { name: name.into(), ..FunctionRef::default() })))
    });
}

/// Sets a shape attribute. -1 is an unknown size, and as `num_dims` an unknown rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrShape(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    dims: *const i64,
    num_dims: c_int,
) {
    // SAFETY: The host promises `num_dims` sizes.
    set(desc, attr_name, || unsafe { read_shape(dims, num_dims) }.map(Attr::Shape));
}

/// Sets a list of shapes, each as in TF_SetAttrShape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrShapeList(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    dims: *const *const i64,
    num_dims: *const c_int,
    num_shapes: c_int,
) {
    // SAFETY: The host promises `num_shapes` shapes, each with as many sizes as its rank says.
    set(desc, attr_name, || unsafe {
        let shapes =
            array(dims, num_shapes, "dims")?.iter().zip(array(num_dims, num_shapes, "num_dims")?);
        let shapes = shapes.map(|(&dims, &rank)| read_shape(dims, rank).map(Attr::Shape));
        shapes.collect::<Result<_>>().map(Attr::List)
    });
}

/// Sets a shape attribute from an encoded TensorShapeProto.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrTensorShapeProto(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    try_describe(desc, status, |builder| {
        // SAFETY: The host promises `proto_len` bytes.
        put(builder, attr_name, encoded_shape(unsafe { bytes(proto, proto_len, "proto") }?)?)
    });
}

/// Sets a list of shapes from encoded TensorShapeProtos.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrTensorShapeProtoList(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    protos: *const *const c_void,
    proto_lens: *const usize,
    num_shapes: c_int,
    status: Option<&mut TF_Status>,
) {
    try_describe(desc, status, |builder| {
        // SAFETY: The host promises `num_shapes` messages and their lengths.
        let shapes = unsafe { list_of_bytes(protos, proto_lens, num_shapes, encoded_shape) };
        put(builder, attr_name, shapes?)
    });
}

/// Sets a tensor attribute to a copy of `value`, which the caller still frees.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetAttrTensor(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    value: Shared<TF_Tensor>,
    status: Option<&mut TF_Status>,
) {
    try_describe(desc, status, |builder| put(builder, attr_name, tensor(&value)?));
}

/// Sets a list of tensors to copies of `values`, which the caller still frees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrTensorList(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    values: *const Shared<TF_Tensor>,
    num_values: c_int,
    status: Option<&mut TF_Status>,
) {
    try_describe(desc, status, |builder| {
        // SAFETY: The host promises `num_values` tensors.
        put(builder, attr_name, unsafe { list(values, num_values, tensor) }?)
    });
}

/// Sets an attribute of any kind from an encoded AttrValue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttrValueProto(
    desc: Option<&mut TF_OperationDescription>,
    attr_name: Text,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    try_describe(desc, status, |builder| {
        // SAFETY: The host promises `proto_len` bytes.
        let encoded = unsafe { bytes(proto, proto_len, "proto") }?;
        builder.encoded_attr(attr_name.required("attr_name")?, &encoded)
    });
}
