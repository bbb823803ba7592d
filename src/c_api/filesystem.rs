//! Adding filesystems.

use weir_core::{ResultExt, error};

use super::library::load;
use crate::experimental::filesystem::register_all;
use crate::ffi::{Required, Text, shielded};
use crate::tf_status::TF_Status;

/// Loads a shared library and registers each scheme that its TF_InitPlugin offers, for good: see
/// experimental/filesystem/filesystem_interface.h. A scheme that is refused does not stop the
/// others, and the status tells of the first.
#[unsafe(no_mangle)]
pub extern "C" fn TF_RegisterFilesystemPlugin(
    plugin_filename: Text,
    status: Option<&mut TF_Status>,
) {
    shielded(status, (), || {
        let name = plugin_filename.get().required("plugin_filename")?;
        // SAFETY: The interface gives this name the type that `register_all` takes.
        let describe = unsafe { load(name)?.get("TF_InitPlugin") }.map_err(|_| {
            error!(NotFound, "the library has no TF_InitPlugin, so it is no filesystem: {name:?}")
        })?;
        // SAFETY: The host vouches for a plugin that it names.
        unsafe { register_all(*describe) }.within(|| name.to_string_lossy())
    });
}
