//! Making, examining and removing what has a path.

use weir_io::files::{self, Leftovers};

use super::string_stream::TF_StringStream;
use crate::ffi::{Out, Text, barrier};
use crate::tf_file_statistics::TF_FileStatistics;
use crate::tf_status::TF_Status;

/// Makes one folder. It is TF_ALREADY_EXISTS if the name is taken, and TF_NOT_FOUND without its
/// parent.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateDir(dirname: Text, status: Option<&mut TF_Status>) {
    barrier(status, (), || files::make_folder(dirname.path("dirname")?));
}

/// Removes an empty folder. Any other, or a file, is TF_FAILED_PRECONDITION.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteDir(dirname: Text, status: Option<&mut TF_Status>) {
    barrier(status, (), || files::remove_folder(dirname.path("dirname")?));
}

/// Removes a file. A folder is TF_FAILED_PRECONDITION.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteFile(filename: Text, status: Option<&mut TF_Status>) {
    barrier(status, (), || files::remove_file(filename.path("filename")?));
}

/// Removes a file, or a folder and all that it can of what that holds, and counts what stays. If it
/// cannot start, that is 0 files and 1 folder. It removes a link, and not what that points to.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteRecursively(
    dirname: Text,
    undeleted_file_count: Out<i64>,
    undeleted_dir_count: Out<i64>,
    status: Option<&mut TF_Status>,
) {
    let report = |files: u64, folders: u64| {
        undeleted_file_count.set(files as i64).and(undeleted_dir_count.set(folders as i64))
    };
    barrier(status, (), || {
        report(0, 1)?;
        match files::remove_tree(dirname.path("dirname")?) {
            Ok(()) => report(0, 0),
            Err(Leftovers { files, folders, cause }) => report(files, folders).and(Err(cause)),
        }
    });
}

/// Describes a file or a folder. A failure leaves `stats` as it was.
#[unsafe(no_mangle)]
pub extern "C" fn TF_FileStat(
    filename: Text,
    stats: Out<TF_FileStatistics>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || stats.set(files::stat(filename.path("filename")?)?.into()));
}

/// Returns the names in a folder, sorted. Free the list with TF_StringStreamDone, even after a
/// failure, which leaves it empty.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetChildren(
    filename: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_StringStream>> {
    let paths = barrier(status, Vec::new(), || files::list(filename.path("filename")?));
    Some(TF_StringStream::of(paths.iter().filter_map(|path| path.file_name())))
}
