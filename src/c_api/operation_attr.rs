//! Reading an operation's attributes.

use std::ffi::{c_char, c_int, c_uchar, c_void};

use weir_core::{Bytes, Code, DType, Error, PartialShape, Result, ensure, error};
use weir_graph::{Attr, FromAttr, Literal, Node};
use weir_proto::Message;

use super::attr_value::{TF_AttrType, attr_type};
use super::graph::position;
use super::operation::{TF_Operation, inspect};
use crate::ffi::{Out, Required, Shared, Text, count, fill};
use crate::tf_buffer::TF_Buffer;
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// What an attribute holds, and how much room reading it takes.
#[repr(C)]
#[derive(Default)]
pub struct TF_AttrMetadata {
    pub is_list: c_uchar,
    /// The length of a list, or else -1.
    pub list_size: i64,
    /// The kind of the value, or of a list's items.
    pub r#type: TF_AttrType,
    /// The bytes of all strings, or the dimensions of all shapes. -1 for a lone shape of unknown
    /// rank, for an empty list and for the other kinds.
    pub total_size: i64,
}

impl TF_AttrMetadata {
    pub(crate) fn of(node: &Node, name: &str) -> Result<Self> {
        let size = |attr: &Attr| match attr {
            Attr::String(string) => string.len() as i64,
            Attr::Shape(shape) => rank(shape).into(),
            _ => -1,
        };
        let (kind, list_size, total_size) = match find(node, name, Code::InvalidArgument)? {
            Attr::List(items) => {
                let declared = || node.signature().attr(name).map_or("string", |spec| &spec.kind);
                let kind = items.first().map_or_else(declared, |item| item.kind());
                let total = items.iter().map(|item| size(item).max(0)).sum();
                let has_sizes = matches!(items.first(), Some(Attr::String(_) | Attr::Shape(_)));
                (kind, items.len() as i64, if has_sizes { total } else { -1 })
            }
            attr => (attr.kind(), -1, size(attr)),
        };
        let r#type = attr_type(kind);
        Ok(Self { is_list: (list_size >= 0).into(), list_size, r#type, total_size })
    }
}

/// The getters differ in the code that they give for a `missing` attribute, as TensorFlow's do.
fn find<'a>(node: &'a Node, name: &str, missing: Code) -> Result<&'a Attr> {
    node.any_attr(name).map_err(|cause| Error::new(missing, cause))
}

/// Runs the body of a getter with the attribute as a `T`.
fn read<T: for<'a> FromAttr<'a>, R>(
    (oper, name, status): (Shared<TF_Operation>, Text, Option<&mut TF_Status>),
    missing: Code,
    body: impl FnOnce(T) -> Result<R>,
) {
    with_node((oper, name, status), missing, |node, name| body(node.attr(name)?));
}

fn with_node<R>(
    (oper, name, status): (Shared<TF_Operation>, Text, Option<&mut TF_Status>),
    missing: Code,
    body: impl FnOnce(&Node, &str) -> Result<R>,
) {
    inspect(oper, status, (), |view| {
        let (node, name) = (&view.vertex.node, name.required("attr_name")?);
        find(node, name, missing)?;
        body(node, name).map(drop)
    });
}

/// Lays `items` end to end in the host's `storage`, and returns where each starts.
///
/// # Safety
/// `storage` is null or has room for `room` elements.
unsafe fn pack<T: Copy>(
    items: &[impl AsRef<[T]>],
    storage: *mut T,
    room: usize,
) -> Result<Vec<*mut T>> {
    let needed: usize = items.iter().map(|item| item.as_ref().len()).sum();
    ensure!(needed <= room, "the storage has size {room}, but the attribute needs {needed}");
    // SAFETY: The caller promises the room.
    unsafe { fill(storage, room, items.iter().flat_map(|item| item.as_ref().iter().copied())) }?;
    let starts = items.iter().scan(storage, |next, item| {
        Some(std::mem::replace(next, next.wrapping_add(item.as_ref().len())))
    });
    Ok(starts.collect())
}

/// Copies up to `most` strings into `storage`, and writes where each starts and its length.
///
/// # Safety
/// Each pointer is null or has the room that goes with it.
pub(crate) unsafe fn write_strings(
    strings: Vec<impl AsRef<[u8]>>,
    (starts, lengths, most): (*mut *mut c_void, *mut usize, c_int),
    (storage, room): (*mut c_void, usize),
) -> Result<()> {
    let strings = first(strings, most);
    // SAFETY: The caller promises the room.
    unsafe {
        fill(starts.cast(), most, pack(&strings, storage.cast::<u8>(), room)?)?;
        fill(lengths, most, strings.iter().map(|string| string.as_ref().len())).map(drop)
    }
}

fn first<T>(mut items: Vec<T>, most: c_int) -> Vec<T> {
    items.truncate(usize::try_from(most).unwrap_or(0));
    items
}

fn rank(shape: &PartialShape) -> c_int {
    shape.rank().map_or(-1, count)
}

fn name_at(node: &Node, index: c_int) -> Result<&str> {
    let attr = node.attrs().iter().nth(position(index)?);
    attr.map(|(name, _)| name).ok_or_else(|| error!(OutOfRange, "{node} has no attribute {index}"))
}

/// Describes an attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrMetadata(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    status: Option<&mut TF_Status>,
) -> TF_AttrMetadata {
    inspect(oper, status, TF_AttrMetadata::default(), |view| {
        TF_AttrMetadata::of(&view.vertex.node, attr_name.required("attr_name")?)
    })
}

/// Writes up to `max_length` bytes of a string attribute, without a terminator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrString(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    value: *mut c_void,
    max_length: usize,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::InvalidArgument, |string: Bytes| {
        // SAFETY: The host promises room for `max_length` bytes.
        unsafe { fill(value.cast::<u8>(), max_length, string) }
    });
}

/// Copies up to `max_values` strings into `storage`, and writes where each starts and its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrStringList(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    values: *mut *mut c_void,
    lengths: *mut usize,
    max_values: c_int,
    storage: *mut c_void,
    storage_size: usize,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::InvalidArgument, |strings: Vec<Bytes>| {
        // SAFETY: The host promises the room that each count says.
        unsafe { write_strings(strings, (values, lengths, max_values), (storage, storage_size)) }
    });
}

/// Writes an integer attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrInt(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    value: Out<i64>,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::NotFound, |int: i64| value.set(int));
}

/// Writes up to `max_values` items of a list of integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrIntList(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    values: *mut i64,
    max_values: c_int,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::InvalidArgument, |items: Vec<i64>| {
        // SAFETY: The host promises room for `max_values` elements.
        unsafe { fill(values, max_values, items) }
    });
}

/// Writes a float attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrFloat(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    value: Out<f32>,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::NotFound, |float: f32| value.set(float));
}

/// Writes up to `max_values` items of a list of floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrFloatList(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    values: *mut f32,
    max_values: c_int,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::InvalidArgument, |items: Vec<f32>| {
        // SAFETY: The host promises room for `max_values` elements.
        unsafe { fill(values, max_values, items) }
    });
}

/// Writes a boolean attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrBool(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    value: Out<c_uchar>,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::NotFound, |flag: bool| value.set(flag.into()));
}

/// Writes up to `max_values` items of a list of booleans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrBoolList(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    values: *mut c_uchar,
    max_values: c_int,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::InvalidArgument, |items: Vec<bool>| {
        // SAFETY: The host promises room for `max_values` elements.
        unsafe { fill(values, max_values, items.into_iter().map(c_uchar::from)) }
    });
}

/// Writes a type attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrType(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    value: Out<TF_DataType>,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::NotFound, |dtype: DType| value.set(dtype as TF_DataType));
}

/// Writes up to `max_values` items of a list of types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrTypeList(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    values: *mut TF_DataType,
    max_values: c_int,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::InvalidArgument, |items: Vec<DType>| {
        // SAFETY: The host promises room for `max_values` elements.
        unsafe { fill(values, max_values, items.into_iter().map(|dtype| dtype as TF_DataType)) }
    });
}

/// Writes up to `num_dims` sizes of a shape attribute, with -1 for unknown ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrShape(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    value: *mut i64,
    num_dims: c_int,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::NotFound, |shape: PartialShape| {
        // SAFETY: The host promises room for `num_dims` sizes.
        unsafe { fill(value, num_dims, shape.signed()) }
    });
}

/// Copies the sizes of up to `num_shapes` shapes into `storage`, and writes where each starts and
/// its rank, or -1 if that is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrShapeList(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    dims: *mut *mut i64,
    num_dims: *mut c_int,
    num_shapes: c_int,
    storage: *mut i64,
    storage_size: c_int,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::NotFound, |shapes: Vec<PartialShape>| {
        let shapes = first(shapes, num_shapes);
        let sizes: Vec<Vec<_>> = shapes.iter().map(|shape| shape.signed().collect()).collect();
        // SAFETY: The host promises the room that each count says.
        unsafe {
            fill(dims, num_shapes, pack(&sizes, storage, storage_size.try_into().unwrap_or(0))?)?;
            fill(num_dims, num_shapes, shapes.iter().map(rank))
        }
    });
}

/// Gives the empty buffer `value` a shape attribute as an encoded TensorShapeProto.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrTensorShapeProto(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    value: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::InvalidArgument, |shape: PartialShape| {
        value.required("value")?.put(&shape.to_proto().encode_to_vec())
    });
}

/// Writes up to `max_values` new buffers, each an encoded TensorShapeProto, for the caller to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrTensorShapeProtoList(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    values: *mut Option<Box<TF_Buffer>>,
    max_values: c_int,
    status: Option<&mut TF_Status>,
) {
    read((oper, attr_name, status), Code::InvalidArgument, |shapes: Vec<PartialShape>| {
        let encode =
            |shape: &PartialShape| TF_Buffer::holding(&shape.to_proto().encode_to_vec()).map(Some);
        let buffers = first(shapes, max_values).iter().map(encode).collect::<Result<Vec<_>>>()?;
        // SAFETY: The host promises room for `max_values` elements.
        unsafe { fill(values, max_values, buffers) }
    });
}

/// Writes a copy of a tensor attribute, for the caller to free, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrTensor(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    value: Out<Option<Box<TF_Tensor>>>,
    status: Option<&mut TF_Status>,
) {
    let cleared = value.set(None);
    with_node((oper, attr_name, status), Code::NotFound, |node, name| {
        cleared?;
        value.set(Some(TF_Tensor::expose(node.attr::<&Literal>(name)?.tensor()?.clone())?))
    });
}

/// Writes copies of up to `max_values` items of a list of tensors, for the caller to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrTensorList(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    values: *mut Option<Box<TF_Tensor>>,
    max_values: c_int,
    status: Option<&mut TF_Status>,
) {
    with_node((oper, attr_name, status), Code::NotFound, |node, name| {
        let copy = |literal: &Literal| TF_Tensor::expose(literal.tensor()?.clone()).map(Some);
        let tensors = first(node.attr(name)?, max_values).into_iter().map(copy);
        // SAFETY: The host promises room for `max_values` elements.
        unsafe { fill(values, max_values, tensors.collect::<Result<Vec<_>>>()?) }
    });
}

/// Gives the empty buffer an attribute of any kind as an encoded AttrValue.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrValueProto(
    oper: Shared<TF_Operation>,
    attr_name: Text,
    output_attr_value: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    inspect(oper, status, (), |view| {
        let encoded = view.graph.export_attr(view.id, attr_name.required("attr_name")?)?;
        output_attr_value.required("output_attr_value")?.put(&encoded)
    });
}

/// Returns the number of attributes, defaults included.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetNumAttrs(oper: Shared<TF_Operation>) -> c_int {
    inspect(oper, None, 0, |view| Ok(count(view.vertex.node.attrs().iter().len())))
}

/// Returns the length of the name of attribute `i`, or -1 if there is no such attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationGetAttrNameLength(oper: Shared<TF_Operation>, i: c_int) -> c_int {
    inspect(oper, None, -1, |view| Ok(count(name_at(&view.vertex.node, i)?.len())))
}

/// Writes the name of attribute `i`: TF_OperationGetAttrNameLength bytes, without a terminator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrName(
    oper: Shared<TF_Operation>,
    i: c_int,
    output: *mut c_char,
    status: Option<&mut TF_Status>,
) {
    inspect(oper, status, 0, |view| {
        let name = name_at(&view.vertex.node, i)?;
        // SAFETY: The host promises room for the name.
        unsafe { fill(output.cast(), name.len(), name.bytes()) }
    });
}
