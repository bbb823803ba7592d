//! The one way to the filesystem. Failures get TensorFlow's codes, and name the file.

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use weir_core::{Bytes, Code, Error, Result, bail, try_filled};

/// The local path that a string tensor or a C string spells. It need not be UTF-8.
pub fn path_of(name: &[u8]) -> Result<&Path> {
    let local = name.strip_prefix(b"file://").unwrap_or(name);
    let is_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'.';
    let (scheme, rest) = local.split_at(local.iter().take_while(is_scheme).count());
    if !scheme.is_empty() && rest.starts_with(b"://") {
        let (scheme, name) = (scheme.escape_ascii(), name.escape_ascii());
        bail!(
            Unimplemented,
            "file system scheme '{scheme}' is not supported: copy '{name}' to a local disk"
        );
    }
    Ok(Path::new(OsStr::from_bytes(local)))
}

/// The string element that spells `path`.
pub fn name_of(path: &Path) -> Bytes {
    Bytes::copy_from_slice(path.as_os_str().as_bytes())
}

/// `path` with `suffix` at the end of its last part.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// This machine's name, which tells its files from those of others in a shared folder.
pub fn host_name() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname");
    name.as_deref().map_or("localhost", str::trim).into()
}

pub fn exists(path: &Path) -> bool {
    path.exists()
}

pub fn is_folder(path: &Path) -> bool {
    path.is_dir()
}

/// The paths of what `folder` holds, in order.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(failure("list", folder))?;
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
    fs::rename(from, to).map_err(failure("replace", to))?;
    // Some filesystems cannot sync a folder, and the rename has happened either way.
    let _ = File::open(folder_of(to)).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Gives `to` the contents of `from`, without a copy where the filesystem has links.
pub fn duplicate(from: &Path, to: &Path) -> Result<()> {
    let _ = fs::remove_file(to);
    let copy = |_| {
        let mut file = File::create_new(to)?;
        io::copy(&mut File::open(from)?, &mut file).and_then(|_| file.sync_all())
    };
    fs::hard_link(from, to).or_else(copy).map_err(failure("write", to))
}

/// Removes a file or an empty folder that is no longer needed. Nothing is lost if it stays.
pub fn discard(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the folders that lead to `path`.
pub fn make_folder_of(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).map_err(failure("create the folder", folder))
}

/// A regular file that many threads can read at once.
#[derive(Debug)]
pub struct InputFile {
    file: File,
    path: PathBuf,
    size: u64,
}

impl InputFile {
    pub fn open(path: &Path) -> Result<Self> {
        // Without the flag, opening a FIFO waits for a writer.
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let file = file.map_err(failure("open", path))?;
        let metadata = file.metadata().map_err(failure("open", path))?;
        if !metadata.is_file() {
            let kind = if metadata.is_dir() { "folder" } else { "pipe or device" };
            bail!(FailedPrecondition, "found a {kind} in place of the file '{}'", path.display());
        }
        Ok(Self { file, path: path.into(), size: metadata.len() })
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
    file: File,
    path: PathBuf,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            file: File::create_new(path).map_err(failure("write", path))?,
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
    file: BufWriter<File>,
    path: PathBuf,
}

impl Draft {
    /// Starts a file in the folder of `destination`, so that it can be renamed to that.
    pub fn beside(destination: &Path) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        loop {
            let count = COUNT.fetch_add(1, Ordering::Relaxed);
            let path = with_suffix(destination, &format!(".draft-{}-{count}", std::process::id()));
            match File::create_new(&path) {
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
        let synced = self.file.flush().and_then(|()| self.file.get_ref().sync_all());
        synced.map_err(failure("write", &self.path))?;
        Ok(&self.path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        discard(&self.path);
    }
}

pub(crate) fn failure(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        let cause = match error.kind() {
            ErrorKind::NotFound => "no such file or folder".into(),
            _ => error.to_string(),
        };
        Error::new(code_of(&error), format_args!("{cause}: cannot {action} '{}'", path.display()))
    }
}

fn code_of(error: &io::Error) -> Code {
    use ErrorKind as Kind;
    if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) {
        return Code::ResourceExhausted;
    }
    match error.kind() {
        Kind::NotFound => Code::NotFound,
        Kind::AlreadyExists => Code::AlreadyExists,
        Kind::PermissionDenied | Kind::ReadOnlyFilesystem => Code::PermissionDenied,
        Kind::InvalidInput | Kind::InvalidFilename | Kind::NotSeekable => Code::InvalidArgument,
        Kind::IsADirectory | Kind::NotADirectory | Kind::DirectoryNotEmpty => {
            Code::FailedPrecondition
        }
        Kind::StorageFull | Kind::QuotaExceeded | Kind::OutOfMemory | Kind::TooManyLinks => {
            Code::ResourceExhausted
        }
        Kind::UnexpectedEof | Kind::FileTooLarge => Code::OutOfRange,
        Kind::Unsupported | Kind::CrossesDevices => Code::Unimplemented,
        Kind::TimedOut => Code::DeadlineExceeded,
        Kind::StaleNetworkFileHandle => Code::Aborted,
        _ => Code::Unknown,
    }
}
