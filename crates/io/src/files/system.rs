//! What a filesystem must do, and which one has a path.

use std::fmt::Debug;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::local::Local;
use super::ram::{self, Ram};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    PipeOrDevice,
}

pub trait FileSystem {
    fn kind(&self, path: &Path) -> io::Result<Kind>;

    /// The paths of what `folder` holds, in any order.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;

    fn open(&self, path: &Path) -> io::Result<Box<dyn Readable>>;

    /// Fails if the file exists.
    fn create(&self, path: &Path) -> io::Result<Box<dyn Writable>>;

    /// Replaces `to`, if it exists, in one step that outlasts a loss of power.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Gives `to` the contents of `from`, without a copy if it can.
    fn duplicate(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file or an empty folder.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes `folder` and those that lead to it.
    fn make_folders(&self, folder: &Path) -> io::Result<()>;
}

/// Many threads may read at once.
pub trait Readable: Debug + Send + Sync {
    /// What was opened, and its bytes.
    fn describe(&self) -> io::Result<(Kind, u64)>;

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
}

pub trait Writable: Write + Debug + Send + Sync {
    /// Waits until what was written would outlast a loss of power.
    fn sync(&self) -> io::Result<()>;
}

pub fn system_of(path: &Path) -> &'static dyn FileSystem {
    if ram::has(path) { &Ram } else { &Local }
}
