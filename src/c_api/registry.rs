//! The lists of ops and kernels, and the ApiDefs, that bindings generate code from.

use std::ffi::c_char;

use parking_lot::Mutex;
use weir_core::Result;
use weir_graph::ApiDefs;
use weir_graph::signature::{catalog, encode_op_list};
use weir_proto::{KernelDef, KernelList, Message};

use crate::ffi::{Shared, Text, barrier, utf8};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// How each op of a list is presented in a binding: its names, order of arguments and documentation.
pub struct TF_ApiDefMap(Mutex<ApiDefs>);

fn kernels(wanted: impl Fn(&str) -> bool) -> Result<Option<Box<TF_Buffer>>> {
    let ops = weir::registry().iter().map(|op| op.name).chain(weir::built_in_ops());
    let own =
        ops.map(|op| KernelDef { op: op.into(), device_type: "CPU".into(), ..Default::default() });
    let all = own.chain(weir_plugins::kernel_defs().cloned());
    let mut kernel = Vec::from_iter(all.filter(|def| wanted(&def.op)));
    kernel.sort_by(|a, b| a.op.cmp(&b.op));
    TF_Buffer::holding(&KernelList { kernel }.encode_to_vec()).map(Some)
}

/// Returns the encoded OpList of every op, with or without a kernel. It has no documentation. Free
/// it with TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetAllOpList() -> Option<Box<TF_Buffer>> {
    let ops = catalog::names().filter_map(catalog::find).map(|signature| &**signature);
    barrier(None, None, || TF_Buffer::holding(&encode_op_list(ops)).map(Some))
}

/// Returns an encoded KernelList with one CPU entry for each op that the library can run, and one
/// for each kernel of a plugin. Free it with TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetAllRegisteredKernels(
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    barrier(status, None, || kernels(|_| true))
}

/// Like TF_GetAllRegisteredKernels, for one op. The list is empty if it cannot run.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetRegisteredKernelsForOp(
    name: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    barrier(status, None, || name.required("name").and_then(|name| kernels(|op| op == name)))
}

/// Returns the default ApiDefs for an encoded OpList, or null on failure. Free them with
/// TF_DeleteApiDefMap.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewApiDefMap(
    op_list_buffer: Shared<TF_Buffer>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_ApiDefMap>> {
    barrier(status, None, || {
        let defs = ApiDefs::new(op_list_buffer.required("op_list_buffer")?.slice()?)?;
        Ok(Some(Box::new(TF_ApiDefMap(Mutex::new(defs)))))
    })
}

/// Frees a map of ApiDefs.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteApiDefMap(apimap: Option<Box<TF_ApiDefMap>>) {
    drop(apimap);
}

/// Amends the map with an ApiDefs message in text form. It is refused after TF_ApiDefMapGet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ApiDefMapPut(
    api_def_map: Shared<TF_ApiDefMap>,
    text: *const c_char,
    text_len: usize,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        // SAFETY: The host promises `text_len` bytes.
        let text = unsafe { utf8(text, text_len, "text") }?;
        api_def_map.required("api_def_map")?.0.lock().amend(text)
    });
}

/// Returns an op's encoded ApiDef, or null if the map has no such op, which alone is no error. Free
/// it with TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ApiDefMapGet(
    api_def_map: Shared<TF_ApiDefMap>,
    name: *const c_char,
    name_len: usize,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    barrier(status, None, || {
        // SAFETY: The host promises `name_len` bytes.
        let name = unsafe { utf8(name, name_len, "name") }?;
        let encoded = api_def_map.required("api_def_map")?.0.lock().get(name);
        encoded.as_deref().map(TF_Buffer::holding).transpose()
    })
}
