//! Writing a file from start to end.

use std::ffi::c_char;

use weir_io::files::OutputFile;

use crate::ffi::{Out, Required, Text, array, barrier};
use crate::tf_status::TF_Status;

/// An open file, for one thread at a time.
pub struct TF_WritableFileHandle(OutputFile);

/// Starts an empty file, in place of any that exists. End it with TF_CloseWritableFile. A failure
/// sets `handle` to null.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewWritableFile(
    filename: Text,
    handle: Out<Option<Box<TF_WritableFileHandle>>>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        handle.set(None)?;
        let file = OutputFile::overwrite(filename.path("filename")?)?;
        handle.set(Some(Box::new(TF_WritableFileHandle(file))))
    });
}

/// Adds `length` bytes. They may wait in memory, so a full disk may only show in a later call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AppendWritableFile(
    handle: Option<&mut TF_WritableFileHandle>,
    data: *const c_char,
    length: usize,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        // SAFETY: The host promises `length` bytes.
        handle.required("handle")?.0.append(unsafe { array(data.cast(), length, "data") }?)
    });
}

/// Hands what was appended to the filesystem, so that readers see it and it outlasts the process.
#[unsafe(no_mangle)]
pub extern "C" fn TF_FlushWritableFile(
    handle: Option<&mut TF_WritableFileHandle>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || handle.required("handle")?.0.flush());
}

/// Flushes, and waits until the bytes would outlast a loss of power.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SyncWritableFile(
    handle: Option<&mut TF_WritableFileHandle>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || handle.required("handle")?.0.sync());
}

/// Flushes and closes the file. It frees the handle even if that fails.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CloseWritableFile(
    handle: Option<Box<TF_WritableFileHandle>>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || handle.map_or(Ok(()), |mut handle| handle.0.close()));
}
