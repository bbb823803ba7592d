//! Loading shared libraries.

use std::error::Error as _;
use std::ffi::CStr;
use std::path::Path;

use libloading::Library;
use weir_core::{Error, Result, error};
use weir_io::files::verbatim_path;
use weir_kernels::fork::unshielded;

use crate::ffi::{Required, Shared, Text, catch};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// A shared library that has been loaded.
pub struct TF_Library {
    /// The encoded OpList of what it registered. There is no way for it to register anything.
    ops: &'static CStr,
}

impl TF_Library {
    pub(crate) fn new() -> Box<Self> {
        Box::new(Self { ops: c"" })
    }
}

pub(crate) fn load(path: &CStr) -> Result<&'static Library> {
    let path = verbatim_path(path.to_bytes())?;
    let library = unshielded(|| open(path))
        .map_err(|failure| refusal(failure.source().unwrap_or(&failure).to_string()))?;
    // Its code may be in use for as long as the process runs.
    Ok(Box::leak(Box::new(library)))
}

/// Binds every symbol now, so that a missing one is an error and not a later crash.
#[cfg(unix)]
fn open(path: &Path) -> Result<Library, libloading::Error> {
    use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
    // SAFETY: The host vouches for the constructors of a library that it names.
    unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Into::into)
}

#[cfg(not(unix))]
fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: The host vouches for the constructors of a library that it names.
    unsafe { Library::new(path) }
}

/// Puts what a missing symbol means ahead of the loader's `complaint`.
fn refusal(complaint: String) -> Error {
    let symbol = complaint.split_once("undefined symbol: ").map_or("", |(_, symbol)| symbol);
    let namespaces = ["10tensorflow", "3tsl", "4absl", "6google8protobuf"];
    if symbol.starts_with("_Z") && namespaces.iter().any(|name| symbol.contains(name)) {
        error!(
            NotFound,
            "the library needs TensorFlow's C++ symbols, which Weir lacks: {complaint}"
        )
    } else if symbol.starts_with("TF_") {
        error!(
            NotFound,
            "the library needs a C function that Weir lacks or that the host loaded privately: {complaint}"
        )
    } else {
        error!(NotFound, "{complaint}")
    }
}

/// Loads a shared library, which runs its constructors. Returns null on failure, as for a library of
/// ops written in C++. Free the handle with TF_DeleteLibraryHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_LoadLibrary(
    library_filename: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Library>> {
    catch(status, None, || {
        load(library_filename.get().required("library_filename")?)?;
        Ok(Some(TF_Library::new()))
    })
}

/// Returns the encoded OpList of the ops that the library registered, which the handle owns. It is
/// empty, because libraries cannot register ops.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetOpList(lib_handle: Shared<TF_Library>) -> TF_Buffer {
    let ops = lib_handle.get().map_or(c"", |library| library.ops);
    TF_Buffer { data: ops.as_ptr().cast(), length: ops.count_bytes(), data_deallocator: None }
}

/// Frees the handle. The library stays loaded.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteLibraryHandle(lib_handle: Option<Box<TF_Library>>) {
    drop(lib_handle);
}
