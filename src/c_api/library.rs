//! Loading shared libraries.

use std::error::Error as _;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

use libloading::Library;
use weir_core::{Error, Ledger, Result, error};
use weir_graph::Signature;
use weir_graph::signature::encode_op_list;
use weir_io::files::verbatim_path;
use weir_kernels::fork::unshielded;

use crate::ffi::{Required, Shared, Text, catch};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// A shared library that has been loaded.
pub struct TF_Library {
    /// The encoded OpList of what it registered.
    ops: Vec<u8>,
}

impl TF_Library {
    /// Runs `start`, which loads the library at `path`.
    pub(crate) fn new(path: Text, start: impl FnOnce(&CStr) -> Result<()>) -> Result<Box<Self>> {
        // Constructors run only once, but each handle lists what they registered.
        static REGISTERED: Ledger<&Signature> = Ledger::new();
        let path = path.get().required("library_filename")?;
        let (outcome, ops) = weir_plugins::recording(|| start(path));
        let name = path.to_string_lossy();
        ops.into_iter().for_each(|op| _ = REGISTERED.add(&name, op));
        outcome.map(|()| Box::new(Self { ops: encode_op_list(REGISTERED.all(&name).copied()) }))
    }
}

/// Each stays, since its code may be in use for as long as the process runs.
pub(crate) static LOADED: Ledger<Library> = Ledger::new();

pub(crate) fn load(path: &CStr) -> Result<&'static Library> {
    let path = verbatim_path(path.to_bytes())?;
    let home = publish_our_symbols();
    // A plugin may name the empty libraries that lie beside us, where the loader does not look. It
    // complains of one at a time.
    let mut untried = vec!["libtensorflow_framework.so.2", "libtensorflow_cc.so.2"];
    loop {
        let complaint = match open_for_good(path) {
            Ok(library) => return Ok(library),
            Err(complaint) => complaint,
        };
        let missing = untried.extract_if(.., |name| complaint.starts_with(*name)).next();
        let beside_us = home.as_ref().zip(missing).map(|(home, name)| home.with_file_name(name));
        if beside_us.is_none_or(|path| open_for_good(&path).is_err()) {
            return Err(refusal(complaint));
        }
    }
}

/// Fails with the loader's complaint.
fn open_for_good(path: &Path) -> Result<&'static Library, String> {
    let name = format!("{path:?}");
    if let Some(known) = LOADED.all(&name).next() {
        return Ok(known);
    }
    let opened = unshielded(|| open(path)).map_err(|it| it.source().unwrap_or(&it).to_string())?;
    Ok(LOADED.add(&name, opened))
}

/// A plugin imports our functions from the process, where a host such as Python has not put them.
/// Gives the path of our own file.
#[cfg(unix)]
fn publish_our_symbols() -> Option<PathBuf> {
    let mut found = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `found` when it succeeds, and `dlopen` only changes the flags of a
    // library that is loaded already.
    unsafe {
        let is_found = libc::dladdr(publish_our_symbols as *const _, found.as_mut_ptr()) != 0;
        let file = is_found.then(|| found.assume_init().dli_fname).filter(|it| !it.is_null())?;
        libc::dlopen(file, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL);
        verbatim_path(CStr::from_ptr(file).to_bytes()).ok().map(Into::into)
    }
}

/// Elsewhere a plugin names the library that it imports from.
#[cfg(not(unix))]
fn publish_our_symbols() -> Option<PathBuf> {
    None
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

/// Says what a missing symbol in the loader's `complaint` means.
fn refusal(complaint: String) -> Error {
    let (file, symbol) = complaint.split_once(": undefined symbol: ").unwrap_or_default();
    let namespaces = ["10tensorflow", "3tsl", "4absl", "6google8protobuf"];
    if symbol.starts_with("_Z") && namespaces.iter().any(|name| symbol.contains(name)) {
        error!(
            NotFound,
            "the library needs TensorFlow's C++ ABI, which Weir lacks: only plugins that use the C API alone can be loaded ('{file}')"
        )
    } else if symbol.starts_with("TF_") {
        error!(NotFound, "the library needs a C function that Weir lacks: {complaint}")
    } else {
        error!(NotFound, "{complaint}")
    }
}

/// Loads a shared library, which runs its constructors but not its TF_InitKernel. Returns null on
/// failure, as for a library of ops written against TensorFlow's C++ API. Free the handle with
/// TF_DeleteLibraryHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_LoadLibrary(
    library_filename: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Library>> {
    catch(status, None, || TF_Library::new(library_filename, |path| load(path).map(drop)).map(Some))
}

/// Returns the encoded OpList of the ops that the library registered, which the handle owns.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetOpList(lib_handle: Shared<TF_Library>) -> TF_Buffer {
    let ops = lib_handle.get().map_or(&[][..], |library| &library.ops);
    let data = if ops.is_empty() { c"".as_ptr().cast() } else { ops.as_ptr().cast() };
    TF_Buffer { data, length: ops.len(), data_deallocator: None }
}

/// Frees the handle. The library stays loaded.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteLibraryHandle(lib_handle: Option<Box<TF_Library>>) {
    drop(lib_handle);
}
