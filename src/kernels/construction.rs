//! What a kernel's `create_func` calls. An attribute that the node lacks gives TF_NOT_FOUND, and one of
//! another kind TF_INVALID_ARGUMENT.

use std::cell::OnceCell;
use std::ffi::{c_char, c_int, c_void};

use weir_core::{Bytes, Code, DType, Error, Result, error};
use weir_graph::{FromAttr, FunctionRef, Literal, Node};
use weir_plugins::Site;
use weir_proto::Message;

use super::TF_StringView;
use crate::c_api::operation_attr::{TF_AttrMetadata, write_strings};
use crate::ffi::{Out, Shared, Text, catch, fill};
use crate::tf_buffer::TF_Buffer;
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// cbindgen:ignore
type TF_Bool = u8;

/// The node that a kernel is being made for. It lasts for the call of `create_func`.
pub struct TF_OpKernelConstruction<'a> {
    site: &'a Site,
    failure: OnceCell<Error>,
}

impl<'a> TF_OpKernelConstruction<'a> {
    pub(super) fn new(site: &'a Site) -> Self {
        Self { site, failure: OnceCell::new() }
    }

    pub(super) fn finish(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }
}

pub(crate) fn attr<'a, T: FromAttr<'a>>(node: &'a Node, name: Text) -> Result<T> {
    let name = name.required("attr_name")?;
    node.any_attr(name).map_err(|cause| Error::new(Code::NotFound, cause))?;
    node.attr(name)
}

pub(crate) fn with_node<T>(
    ctx: Shared<TF_OpKernelConstruction>,
    status: Option<&mut TF_Status>,
    body: impl FnOnce(&Node) -> Result<T>,
) -> Option<T> {
    catch(status, None, || body(&ctx.required("ctx")?.site.node).map(Some))
}

fn narrowed(int: i64) -> Result<i32> {
    int.try_into()
        .map_err(|_| error!(InvalidArgument, "the attribute has value {int}, which is no int32"))
}

fn copy(literal: &Literal) -> Result<Option<Box<TF_Tensor>>> {
    TF_Tensor::expose(literal.tensor()?.clone()).map(Some)
}

/// Makes the kernel's creation fail with `status`. Its `delete_func` is still called.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_Failure(
    ctx: Shared<TF_OpKernelConstruction>,
    status: Shared<TF_Status>,
) {
    if let (Some(ctx), Some(Err(cause))) = (ctx.get(), status.get().map(TF_Status::to_result)) {
        _ = ctx.failure.set(cause);
    }
}

/// Returns the name of the node, which lasts as long as `ctx`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetName(
    ctx: Shared<TF_OpKernelConstruction>,
) -> TF_StringView {
    ctx.get().map_or("", |ctx| &ctx.site.node.name).into()
}

/// Returns the encoded NodeDef. Free it with TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetNodeDef(
    ctx: Shared<TF_OpKernelConstruction>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    catch(status, None, || {
        TF_Buffer::holding(&ctx.required("ctx")?.site.node_def().encode_to_vec()).map(Some)
    })
}

/// Says whether the node has this attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_HasAttr(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    status: Option<&mut TF_Status>,
) -> bool {
    with_node(ctx, status, |node| Ok(node.attrs().find(attr_name.required("attr_name")?).is_some()))
        == Some(true)
}

/// Writes the two sizes of the attribute's TF_AttrMetadata. A missing one gives TF_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetAttrSize(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    list_size: Out<i32>,
    total_size: Out<i32>,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        list_size.set(-1).and(total_size.set(-1))?;
        let sizes = TF_AttrMetadata::of(node, attr_name.required("attr_name")?)?;
        list_size.set(narrowed(sizes.list_size)?).and(total_size.set(narrowed(sizes.total_size)?))
    });
}

/// Writes a type attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetAttrType(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    val: Out<TF_DataType>,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| val.set(attr::<DType>(node, attr_name)? as TF_DataType));
}

/// Writes up to `max_vals` items of a list of types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrTypeList(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    vals: *mut TF_DataType,
    max_vals: c_int,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        let items = attr::<Vec<DType>>(node, attr_name)?.into_iter().map(|it| it as TF_DataType);
        // SAFETY: The plugin promises room for `max_vals` elements.
        unsafe { fill(vals, max_vals, items) }
    });
}

/// Writes an integer attribute, which must fit.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetAttrInt32(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    val: Out<i32>,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| val.set(narrowed(attr(node, attr_name)?)?));
}

/// Writes up to `max_vals` items of a list of integers, which must fit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrInt32List(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    vals: *mut i32,
    max_vals: c_int,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        let items = attr::<Vec<_>>(node, attr_name)?
            .into_iter()
            .map(narrowed)
            .collect::<Result<Vec<_>>>()?;
        // SAFETY: The plugin promises room for `max_vals` elements.
        unsafe { fill(vals, max_vals, items) }
    });
}

/// Writes an integer attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetAttrInt64(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    val: Out<i64>,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| val.set(attr(node, attr_name)?));
}

/// Writes up to `max_vals` items of a list of integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrInt64List(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    vals: *mut i64,
    max_vals: c_int,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        let items = attr::<Vec<i64>>(node, attr_name)?;
        // SAFETY: The plugin promises room for `max_vals` elements.
        unsafe { fill(vals, max_vals, items) }
    });
}

/// Writes a float attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetAttrFloat(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    val: Out<f32>,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| val.set(attr(node, attr_name)?));
}

/// Writes up to `max_vals` items of a list of floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrFloatList(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    vals: *mut f32,
    max_vals: c_int,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        let items = attr::<Vec<f32>>(node, attr_name)?;
        // SAFETY: The plugin promises room for `max_vals` elements.
        unsafe { fill(vals, max_vals, items) }
    });
}

/// Writes a boolean attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetAttrBool(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    val: Out<TF_Bool>,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| val.set(attr::<bool>(node, attr_name)?.into()));
}

/// Writes up to `max_vals` items of a list of booleans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrBoolList(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    vals: *mut TF_Bool,
    max_vals: c_int,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        let items = attr::<Vec<bool>>(node, attr_name)?.into_iter().map(TF_Bool::from);
        // SAFETY: The plugin promises room for `max_vals` elements.
        unsafe { fill(vals, max_vals, items) }
    });
}

/// Writes a copy of a tensor attribute, for the caller to free.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetAttrTensor(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    val: Out<Option<Box<TF_Tensor>>>,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| val.set(copy(attr(node, attr_name)?)?));
}

/// Writes up to `max_vals` items of a list of tensors, for the caller to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrTensorList(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    vals: *mut Option<Box<TF_Tensor>>,
    max_vals: c_int,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        let items =
            attr::<Vec<_>>(node, attr_name)?.into_iter().map(copy).collect::<Result<Vec<_>>>()?;
        // SAFETY: The plugin promises room for `max_vals` elements.
        unsafe { fill(vals, max_vals, items) }
    });
}

/// Writes up to `max_length` bytes of a string attribute, without a terminator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrString(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    val: *mut c_char,
    max_length: usize,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The plugin promises room for `max_length` bytes.
    with_node(ctx, status, |node| unsafe {
        fill(val.cast::<u8>(), max_length, attr::<Bytes>(node, attr_name)?)
    });
}

/// Copies up to `max_values` strings into `storage`, and writes where each starts and its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrStringList(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    values: *mut *mut c_char,
    lengths: *mut usize,
    max_values: c_int,
    storage: *mut c_void,
    storage_size: usize,
    status: Option<&mut TF_Status>,
) {
    with_node(ctx, status, |node| {
        let strings: Vec<Bytes> = attr(node, attr_name)?;
        // SAFETY: The plugin promises the room that each count says.
        unsafe {
            write_strings(strings, (values.cast(), lengths, max_values), (storage, storage_size))
        }
    });
}

/// Returns a function attribute as an encoded NameAttrList, or null. Free it with TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelConstruction_GetAttrFunction(
    ctx: Shared<TF_OpKernelConstruction>,
    attr_name: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    with_node(ctx, status, |node| {
        let FunctionRef { name, attrs } = attr::<&FunctionRef>(node, attr_name)?;
        TF_Buffer::holding(
            &weir_proto::NameAttrList { name: name.clone(), attr: attrs.to_proto() }
                .encode_to_vec(),
        )
    })
}
