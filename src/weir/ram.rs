//! Files in memory. Whatever takes a path takes one that starts with "ram://".
//!
//! ```c
//! #include <stddef.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_status.h"
//! ```

use std::ffi::{c_int, c_void};

use weir_core::Result;
use weir_io::files;

use crate::ffi::{Required, Text, array, barrier};
use crate::tf_status::TF_Status;

/// Makes a new `folder`, such as "ram://model", with a file for each of `names`, such as
/// "variables/variables.index". File i is a copy of the `lens[i]` bytes at `contents[i]`, so the
/// caller may free those at once. A failure mounts nothing. Free the copies with WEIR_UnmountFiles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_MountFiles(
    folder: Text,
    names: *const Text,
    contents: *const *const c_void,
    lens: *const usize,
    num_files: c_int,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The host promises `num_files` elements in each array, and the bytes of each file.
    barrier(status, (), || unsafe {
        let starts = array(contents, num_files, "contents")?.iter();
        let bytes = starts.zip(array(lens, num_files, "lens")?);
        let file = |(name, (start, &len)): (&'_ Text, (&*const c_void, &usize))| -> Result<_> {
            let name = files::verbatim_path(name.get().required("a name")?.to_bytes())?;
            Ok((name.to_owned(), array(start.cast::<u8>(), len, "a file's contents")?))
        };
        let all = array(names, num_files, "names")?.iter().zip(bytes).map(file);
        files::mount(folder.path("folder")?, &all.collect::<Result<Vec<_>>>()?)
    });
}

/// Frees a folder under "ram://" and all that it holds. A model that was loaded from it goes on
/// working, unless its runs open its assets.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_UnmountFiles(folder: Text, status: Option<&mut TF_Status>) {
    barrier(status, (), || files::unmount(folder.path("folder")?));
}
