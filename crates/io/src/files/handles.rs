//! Open files.

use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use weir_core::{Bytes, Result, bail, try_filled};

use super::system::{Kind, Readable, Statistics, Writable};
use super::{failure, remove_file, system_of, with_suffix};

/// Smaller appends are gathered, since a plugin may make a request of each.
const GATHERED_BYTES: usize = 64 << 10;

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
        let Statistics { kind, size, .. } = file.stat().map_err(failure("open", path))?;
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

/// A file that others may read while it grows.
#[derive(Debug)]
pub struct OutputFile {
    file: BufWriter<Box<dyn Writable>>,
    path: PathBuf,
}

impl OutputFile {
    /// Fails if the file exists.
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self::new(system_of(path).create(path).map_err(failure("write", path))?, path))
    }

    /// Starts an empty file, in place of any that exists.
    pub fn overwrite(path: &Path) -> Result<Self> {
        Ok(Self::new(system_of(path).overwrite(path).map_err(failure("write", path))?, path))
    }

    fn new(file: Box<dyn Writable>, path: &Path) -> Self {
        Self { file: BufWriter::with_capacity(GATHERED_BYTES, file), path: path.into() }
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(failure("write", &self.path))
    }

    /// Lets readers see what was appended.
    pub fn flush(&mut self) -> Result<()> {
        self.file.flush().map_err(failure("write", &self.path))
    }

    /// Waits until what was appended would outlast a loss of power.
    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        self.file.get_mut().sync().map_err(failure("write", &self.path))
    }

    pub fn close(&mut self) -> Result<()> {
        let flushed = self.flush();
        flushed.and(self.file.get_mut().close().map_err(failure("write", &self.path)))
    }
}

/// A file that is written under a passing name, and vanishes unless it is renamed.
#[derive(Debug)]
pub struct Draft(OutputFile);

impl Draft {
    /// Starts a file in the folder of `destination`, so that it can be renamed to that.
    pub fn beside(destination: &Path) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        loop {
            let count = COUNT.fetch_add(1, Ordering::Relaxed);
            let path = with_suffix(destination, &format!(".draft-{}-{count}", std::process::id()));
            match system_of(&path).create(&path) {
                Ok(file) => return Ok(Self(OutputFile::new(file, &path))),
                // A plugin's own refusal could be the same for every name.
                Err(error)
                    if error.kind() == ErrorKind::AlreadyExists && error.get_ref().is_none() => {}
                Err(error) => return Err(failure("write", destination)(error)),
            }
        }
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.append(bytes)
    }

    pub(crate) fn writer(&mut self) -> &mut impl Write {
        &mut self.0.file
    }

    /// Ends the writing, waits until all is on the disk, and returns the passing name.
    pub fn settle(&mut self) -> Result<&Path> {
        self.0.sync()?;
        self.0.close()?;
        Ok(&self.0.path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // An object store would make the file anew if it were closed later.
        let _ = self.0.file.get_mut().close();
        let _ = remove_file(&self.0.path);
    }
}
