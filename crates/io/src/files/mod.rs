//! The one way to files: local, in memory or a plugin's. Failures get TensorFlow's codes, and name
//! the file.

mod cache;
mod confined;
pub mod defaults;
mod failure;
mod handles;
mod local;
mod ram;
mod schemes;
mod system;
mod temporary;

use std::path::{Path, PathBuf};

pub use confined::sandbox;
pub(crate) use failure::failure;
pub use handles::{Draft, InputFile, OutputFile};
pub use ram::{mount, unmount};
pub(crate) use schemes::system_of;
pub use schemes::{is_remote, register};
use schemes::{registered, scheme_of, system_of_both};
pub use system::{FileSystem, Kind, Leftovers, Readable, Statistics, Writable};
pub use temporary::{temporary_file, temporary_folder};
use weir_core::{Bytes, Code, Error, Result, bail};

/// The path that a string tensor or a C string spells, if some filesystem has it.
pub fn path_of(name: &[u8]) -> Result<&Path> {
    let local = name.strip_prefix(b"file://").unwrap_or(name);
    let scheme = scheme_of(local);
    if !matches!(scheme, b"" | b"ram") && registered(scheme).is_none() {
        let (scheme, name) = (scheme.escape_ascii(), name.escape_ascii());
        bail!(
            Unimplemented,
            "file system scheme '{scheme}' is not supported: register a plugin for it, or copy \
             '{name}' to a local disk"
        );
    }
    verbatim_path(local)
}

/// The path that has these bytes. They need not be UTF-8.
#[cfg(unix)]
pub fn verbatim_path(bytes: &[u8]) -> Result<&Path> {
    use std::os::unix::ffi::OsStrExt;
    Ok(Path::new(std::ffi::OsStr::from_bytes(bytes)))
}

/// The path that has these bytes.
#[cfg(not(unix))]
pub fn verbatim_path(bytes: &[u8]) -> Result<&Path> {
    str::from_utf8(bytes)
        .map(Path::new)
        .or_else(|_| bail!(InvalidArgument, "the path is not UTF-8: '{}'", bytes.escape_ascii()))
}

/// The string element that spells `path`.
pub fn name_of(path: &Path) -> Bytes {
    Bytes::copy_from_slice(path.as_os_str().as_encoded_bytes())
}

/// `path` with `suffix` at the end of its last part.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// This machine's name, which tells its files from those of others in a shared folder.
pub fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.as_deref().map_or("localhost", str::trim).into()
}

pub fn stat(path: &Path) -> Result<Statistics> {
    system_of(path).stat(path).map_err(failure("look up", path))
}

pub fn exists(path: &Path) -> bool {
    system_of(path).stat(path).is_ok()
}

/// Like [`exists`], where taking a failure for an absence would lose data.
pub fn try_exists(path: &Path) -> Result<bool> {
    use Code::{FailedPrecondition, InvalidArgument, NotFound};
    match stat(path) {
        Err(error) if matches!(error.code(), NotFound | FailedPrecondition | InvalidArgument) => {
            Ok(false)
        }
        found => found.map(|_| true),
    }
}

pub fn is_folder(path: &Path) -> bool {
    system_of(path).stat(path).is_ok_and(|found| found.kind == Kind::Folder)
}

/// The paths of what `folder` holds, in order.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = system_of(folder).list(folder).map_err(failure("list", folder))?;
    paths.sort();
    Ok(paths)
}

pub fn read(path: &Path) -> Result<Bytes> {
    let file = InputFile::open(path)?;
    file.read_range(0, file.size())
}

/// Replaces the file at `path` in one step, and makes the folders that lead to it.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    make_folder_of(path)?;
    let mut draft = Draft::beside(path)?;
    draft.append(contents)?;
    rename(draft.settle()?, path)
}

/// Replaces `to`, if it exists, in one step that outlasts a loss of power.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    system_of_both(from, to)?.rename(from, to).map_err(failure("replace", to))
}

/// Gives `to` the contents of `from`, without a copy where the filesystem has links.
pub fn duplicate(from: &Path, to: &Path) -> Result<()> {
    system_of_both(from, to)?.duplicate(from, to).map_err(failure("write", to))
}

pub fn remove_file(path: &Path) -> Result<()> {
    system_of(path).remove_file(path).map_err(failure("remove", path))
}

/// Fails unless it is empty.
pub fn remove_folder(folder: &Path) -> Result<()> {
    system_of(folder).remove_folder(folder).map_err(failure("remove the folder", folder))
}

/// Removes a file, or a folder and as much as it can of what that holds.
pub fn remove_tree(top: &Path) -> Result<(), Leftovers<Error>> {
    system_of(top).remove_tree(top).map_err(|Leftovers { files, folders, cause }| Leftovers {
        files,
        folders,
        cause: failure("remove all of", top)(cause),
    })
}

/// Removes a file or an empty folder that is no longer needed. Nothing is lost if it stays.
pub fn discard(path: &Path) {
    let _ = remove_file(path).or_else(|_| remove_folder(path));
}

/// The root of a scheme is its own folder.
pub fn folder_of(path: &Path) -> &Path {
    let (name, parent) = (path.as_os_str().as_encoded_bytes(), path.parent());
    let scheme = scheme_of(name).len();
    // `Path` takes the slashes of `scheme://` for one, and drops it.
    if scheme > 0 && parent.is_none_or(|parent| parent.as_os_str().len() <= scheme + 1) {
        let slashes = name[scheme + 1..].iter().take_while(|&&byte| byte == b'/').count();
        return verbatim_path(&name[..scheme + 1 + slashes]).unwrap_or(path);
    }
    parent.filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Fails if anything has the name.
pub fn make_folder(folder: &Path) -> Result<()> {
    system_of(folder).make_folder(folder).map_err(failure("create the folder", folder))
}

/// Makes the folders that lead to `path`.
pub fn make_folder_of(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    system_of(folder).make_folders(folder).map_err(failure("create the folder", folder))
}
