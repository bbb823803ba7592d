//! Local room for files that do not last.

use std::ffi::{CString, c_char};
use std::ptr;

use weir_io::files;

use super::string_stream::TF_StringStream;
use crate::ffi::{Text, barrier};

/// Lists the first folder that exists of TEST_TMPDIR, TMPDIR, TMP and /tmp, with a slash at its
/// end. Free the list with TF_StringStreamDone.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetLocalTempDirectories() -> Option<Box<TF_StringStream>> {
    let folder = barrier(None, None, || Ok(files::temporary_folder()));
    Some(TF_StringStream::of(folder.map(|folder| folder.join(""))))
}

/// Makes an empty file in that folder and returns its path, or null if it cannot. The name ends
/// with a dot and `extension`, unless that is empty. Free the path with `free`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetTempFileName(extension: Text) -> *mut c_char {
    barrier(None, ptr::null_mut(), || {
        let suffix = match extension.get().unwrap_or_default().to_bytes() {
            b"" => Vec::new(),
            extension => [b".", extension].concat(),
        };
        let path = files::temporary_file(files::verbatim_path(&suffix)?.as_os_str())?;
        let path = CString::new(files::name_of(&path)).unwrap_or_default();
        // SAFETY: The string is terminated.
        Ok(unsafe { libc::strdup(path.as_ptr()) })
    })
}
