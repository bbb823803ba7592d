//! Shared libraries and their symbols.

use std::ffi::c_void;
use std::ptr;

use weir_core::error;
use weir_kernels::fork::unshielded;

use crate::c_api::library::{LOADED, load};
use crate::ffi::{Required, Text, shielded};
use crate::tf_status::TF_Status;

/// Loads a shared library for good. Returns a handle for TF_GetSymbolFromLibrary, or null.
#[unsafe(no_mangle)]
pub extern "C" fn TF_LoadSharedLibrary(
    library_filename: Text,
    status: Option<&mut TF_Status>,
) -> *mut c_void {
    shielded(status, ptr::null_mut(), || {
        let library = load(library_filename.get().required("library_filename")?)?;
        Ok(ptr::from_ref(library).cast_mut().cast())
    })
}

/// Returns the address of a symbol, or null with TF_NOT_FOUND.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetSymbolFromLibrary(
    handle: *mut c_void,
    symbol_name: Text,
    status: Option<&mut TF_Status>,
) -> *mut c_void {
    shielded(status, ptr::null_mut(), || {
        let name = symbol_name.required("symbol_name")?;
        // A handle is a `void*`, so C lets any pointer pass for one.
        let found = LOADED.iter().find(|&(_, known)| ptr::addr_eq(known, handle));
        let (_, library) = found
            .ok_or_else(|| error!(InvalidArgument, "handle is not from TF_LoadSharedLibrary"))?;
        // SAFETY: Any symbol is an address, and we do not use it.
        let symbol = unshielded(|| unsafe { library.get::<*mut c_void>(name) });
        Ok(*symbol.map_err(|_| error!(NotFound, "the library has no symbol '{name}'"))?)
    })
}
