//! Loading plugins for devices.

use std::ffi::c_void;
use std::path::Path;

use libloading::Library;
use weir_core::{Result, bail, error};
use weir_kernels::fork::Shield;
use weir_pjrt::Plugin;

use crate::c_api::library::{TF_Library, load};
use crate::experimental::grappler::grappler::plugin as optimizer;
use crate::ffi::{Text, catch};
use crate::tf_status::TF_Status;

/// Starts a library that has the function which this goes with.
type Start = fn(&'static Library, &Path) -> Result<()>;

/// The functions that make a library a plugin, in the order that they are called.
const ENTRIES: &[(&str, Start)] = &[
    ("SE_InitPlugin", |library, _| refuse_stream_executor(library)),
    (Plugin::ENTRY, |_, path| start_pjrt(path)),
    ("TF_InitKernel", |library, _| start_kernels(library)),
    ("TF_InitGraph", |library, _| start_optimizer(library)),
];

fn has(library: &Library, symbol: &str) -> bool {
    // SAFETY: The address is not used.
    unsafe { library.get::<*const c_void>(symbol) }.is_ok()
}

fn refuse_stream_executor(library: &Library) -> Result<()> {
    if !has(library, Plugin::ENTRY) {
        bail!(Unimplemented, "StreamExecutor plugins are not supported, only PJRT plugins");
    }
    Ok(())
}

fn start_pjrt(path: &Path) -> Result<()> {
    let _shield = Shield::enter();
    weir_xla::plugins::load(None, path)
}

/// # Safety
/// `symbol` has type `F`.
unsafe fn entry<F: Copy>(library: &Library, symbol: &str) -> Result<F> {
    // SAFETY: The caller promises the type.
    unsafe { library.get::<F>(symbol) }
        .map(|entry| *entry)
        .map_err(|cause| error!(NotFound, "{cause}"))
}

fn start_kernels(library: &Library) -> Result<()> {
    // SAFETY: kernels.h gives the name this type.
    unsafe { entry::<extern "C" fn()>(library, "TF_InitKernel") }.map(|init| init())
}

fn start_optimizer(library: &Library) -> Result<()> {
    // SAFETY: grappler.h gives the name the type that `start` takes.
    unsafe { optimizer::start(entry(library, "TF_InitGraph")?) }
}

/// Loads a plugin, and calls those of GetPjrtApi, TF_InitKernel and TF_InitGraph that it has. Its devices
/// appear in the sessions and contexts that are made afterwards. Returns null on failure, as for a
/// library that is no plugin. Free the handle with TF_DeletePluggableDeviceLibraryHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_LoadPluggableDeviceLibrary(
    library_filename: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Library>> {
    let start = |name: &_| {
        let (library, path) = (load(name)?, library_filename.path("library_filename")?);
        let mut present = ENTRIES.iter().filter(|(symbol, _)| has(library, symbol)).peekable();
        if present.peek().is_none() {
            let symbols = Vec::from_iter(ENTRIES.iter().map(|(symbol, _)| *symbol)).join(", ");
            bail!(NotFound, "not a plugin: it has none of {symbols} ('{}')", path.display());
        }
        present.try_for_each(|(_, start)| start(library, path))
    };
    catch(status, None, || TF_Library::new(library_filename, start).map(Some))
}

/// Frees the handle. The plugin stays loaded.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeletePluggableDeviceLibraryHandle(lib_handle: Option<Box<TF_Library>>) {
    drop(lib_handle);
}
