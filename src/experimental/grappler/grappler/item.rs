//! What an optimizer must leave in the graph.

use std::ffi::{c_char, c_int, c_void};

use weir_core::{Bytes, Result};

use crate::c_api::operation_attr::write_strings;
use crate::ffi::{Out, Required, catch, count};
use crate::tf_status::TF_Status;

/// cbindgen:ignore
pub struct TF_GrapplerItem {
    pub(super) graph_def: Bytes,
    pub(super) fetched: Vec<String>,
    pub(super) kept: Vec<String>,
}

fn write_sizes(names: &[String], num_values: Out<c_int>, storage_size: Out<usize>) -> Result<()> {
    num_values.set(count(names.len())).and(storage_size.set(names.iter().map(String::len).sum()))
}

/// Writes how many nodes must be kept, and the length of all their names.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetNodesToPreserveListSize(
    item: Option<&TF_GrapplerItem>,
    num_values: Out<c_int>,
    storage_size: Out<usize>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || write_sizes(&item.required("item")?.kept, num_values, storage_size));
}

/// Copies the names of up to `num_values` nodes that are fed, fetched or run into `storage`, and writes
/// where each starts and its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetNodesToPreserveList(
    item: Option<&TF_GrapplerItem>,
    values: *mut *mut c_char,
    lengths: *mut usize,
    num_values: c_int,
    storage: *mut c_void,
    storage_size: usize,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        let names = item.required("item")?.kept.clone();
        // SAFETY: The plugin promises the room that each count says.
        unsafe {
            write_strings(names, (values.cast(), lengths, num_values), (storage, storage_size))
        }
    });
}

/// Like TF_GetNodesToPreserveListSize, for the tensors that are fetched and the nodes that are run.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetFetchNodesListSize(
    item: Option<&TF_GrapplerItem>,
    num_values: Out<c_int>,
    storage_size: Out<usize>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || write_sizes(&item.required("item")?.fetched, num_values, storage_size));
}

/// Like TF_GetNodesToPreserveList, for the tensors that are fetched and the nodes that are run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetFetchNodesList(
    item: Option<&TF_GrapplerItem>,
    values: *mut *mut c_char,
    lengths: *mut usize,
    num_values: c_int,
    storage: *mut c_void,
    storage_size: usize,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        let names = item.required("item")?.fetched.clone();
        // SAFETY: The plugin promises the room that each count says.
        unsafe {
            write_strings(names, (values.cast(), lengths, num_values), (storage, storage_size))
        }
    });
}
