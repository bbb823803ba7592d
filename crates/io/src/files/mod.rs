//! The one way to files, local or in memory. Failures get TensorFlow's codes, and name the file.

mod failure;
mod local;
mod ram;
mod system;

use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use failure::failure;
pub use ram::{mount, unmount};
use system::{FileSystem, Kind, Readable, Writable, system_of};
use weir_core::{Bytes, Result, bail, try_filled};

/// The path that a string tensor or a C string spells, if it is on a filesystem of ours.
pub fn path_of(name: &[u8]) -> Result<&Path> {
    let local = name.strip_prefix(b"file://").unwrap_or(name);
    let is_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'.';
    let (scheme, rest) = local.split_at(local.iter().take_while(is_scheme).count());
    if !matches!(scheme, b"" | b"ram") && rest.starts_with(b"://") {
        let (scheme, name) = (scheme.escape_ascii(), name.escape_ascii());
        bail!(
            Unimplemented,
            "file system scheme '{scheme}' is not supported: copy '{name}' to a local disk"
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

pub fn exists(path: &Path) -> bool {
    system_of(path).kind(path).is_ok()
}

pub fn is_folder(path: &Path) -> bool {
    system_of(path).kind(path).is_ok_and(|kind| kind == Kind::Folder)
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

fn system_of_both(from: &Path, to: &Path) -> Result<&'static dyn FileSystem> {
    if ram::has(from) != ram::has(to) {
        let (from, to) = (from.display(), to.display());
        bail!(Unimplemented, "a file cannot move to another filesystem: from '{from}' to '{to}'");
    }
    Ok(system_of(to))
}

/// Removes a file or an empty folder that is no longer needed. Nothing is lost if it stays.
pub fn discard(path: &Path) {
    let _ = system_of(path).remove(path);
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the folders that lead to `path`.
pub fn make_folder_of(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    system_of(folder).make_folders(folder).map_err(failure("create the folder", folder))
}

/// A regular file that many threads can read at once.
#[derive(Debug)]
pub struct InputFile {
    file: Box<dyn Readable>,
    path: PathBuf,
    size: u64,
}

impl InputFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = system_of(path).open(path).map_err(failure("open", path))?;
        let (kind, size) = file.describe().map_err(failure("open", path))?;
        if kind != Kind::File {
            let kind = if kind == Kind::Folder { "folder" } else { "pipe or device" };
            bail!(FailedPrecondition, "found a {kind} in place of the file '{}'", path.display());
        }
        Ok(Self { file, path: path.into(), size })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Checks that the file has `len` bytes at `offset`, before room is made for them.
    pub fn check_range(&self, offset: u64, len: u64) -> Result<()> {
        let (end, size, path) = (offset.saturating_add(len), self.size, self.path.display());
        if end > size {
            bail!(
                OutOfRange,
                "a file is truncated: it has {size} bytes, but needs at least {end}. \
                 Copy or download '{path}' again"
            );
        }
        Ok(())
    }

    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(buffer, offset).map_err(failure("read", &self.path))
    }

    pub fn read_range(&self, offset: u64, len: u64) -> Result<Bytes> {
        self.check_range(offset, len)?;
        let mut bytes = try_filled(0, usize::try_from(len).unwrap_or(usize::MAX))?;
        self.read_into(offset, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// A new file that others may read while it grows.
#[derive(Debug)]
pub struct OutputFile {
    file: Box<dyn Writable>,
    path: PathBuf,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            file: system_of(path).create(path).map_err(failure("write", path))?,
            path: path.into(),
        })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(failure("write", &self.path))
    }
}

/// A file that is written under a passing name, and vanishes unless it is renamed.
#[derive(Debug)]
pub struct Draft {
    file: BufWriter<Box<dyn Writable>>,
    path: PathBuf,
}

impl Draft {
    /// Starts a file in the folder of `destination`, so that it can be renamed to that.
    pub fn beside(destination: &Path) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        loop {
            let count = COUNT.fetch_add(1, Ordering::Relaxed);
            let path = with_suffix(destination, &format!(".draft-{}-{count}", std::process::id()));
            match system_of(&path).create(&path) {
                Ok(file) => return Ok(Self { file: BufWriter::new(file), path }),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(failure("write", destination)(error)),
            }
        }
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(failure("write", &self.path))
    }

    pub(crate) fn writer(&mut self) -> &mut impl Write {
        &mut self.file
    }

    /// Waits until all is on the disk, and returns the passing name.
    pub fn settle(&mut self) -> Result<&Path> {
        let synced = self.file.flush().and_then(|()| self.file.get_ref().sync());
        synced.map_err(failure("write", &self.path))?;
        Ok(&self.path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        discard(&self.path);
    }
}
