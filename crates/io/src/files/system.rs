//! What a filesystem must do.

use std::fmt::Debug;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::defaults;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Folder,
    PipeOrDevice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Statistics {
    pub kind: Kind,
    pub size: u64,
    /// Nanoseconds since 1970, or 0 if the filesystem does not say.
    pub modified: i64,
}

/// What stayed when a tree was removed, and one reason.
#[derive(Debug)]
pub struct Leftovers<E = io::Error> {
    pub files: u64,
    pub folders: u64,
    pub cause: E,
}

impl<E> From<E> for Leftovers<E> {
    /// The removal could not start.
    fn from(cause: E) -> Self {
        Self { files: 0, folders: 1, cause }
    }
}

/// A failure that has a code of its own wraps a [`weir_core::Error`].
pub trait FileSystem: Send + Sync {
    fn stat(&self, path: &Path) -> io::Result<Statistics>;

    fn is_link(&self, _path: &Path) -> bool {
        false
    }

    /// The paths of what `folder` holds, in any order.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;

    /// The paths that match, if the filesystem has a better way than to list folders.
    fn matching(&self, _pattern: &Path) -> Option<Vec<PathBuf>> {
        None
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Readable>>;

    /// Starts an empty file, in place of any that exists.
    fn overwrite(&self, path: &Path) -> io::Result<Box<dyn Writable>>;

    /// Fails if the file exists.
    fn create(&self, path: &Path) -> io::Result<Box<dyn Writable>> {
        match self.stat(path) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => self.overwrite(path),
        }
    }

    /// Replaces `to`, if it exists: where it can, in one step that outlasts a loss of power.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Gives `to` the contents of `from`, without a copy if it can.
    fn duplicate(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// Fails unless it is empty.
    fn remove_folder(&self, folder: &Path) -> io::Result<()>;

    /// Removes a file, or a folder and all that it holds.
    fn remove_tree(&self, top: &Path) -> Result<(), Leftovers> {
        defaults::remove_tree(self, top)
    }

    /// Fails if anything has the name.
    fn make_folder(&self, folder: &Path) -> io::Result<()>;

    /// Makes `folder` and those that lead to it.
    fn make_folders(&self, folder: &Path) -> io::Result<()>;
}

/// Many threads may read at once.
pub trait Readable: Debug + Send + Sync {
    /// What was opened.
    fn stat(&self) -> io::Result<Statistics>;

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
}

pub trait Writable: Write + Debug + Send + Sync {
    /// Waits until what was written would outlast a loss of power.
    fn sync(&mut self) -> io::Result<()>;

    /// Ends the writing. Some filesystems only now store the file. A second call does nothing.
    fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
