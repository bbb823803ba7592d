//! Stands in front of a slow filesystem, and remembers statistics and blocks for a while.

mod expiring;
mod handles;
mod store;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use handles::{BlockReader, ClearingWriter};
use store::Store;
use weir_core::Result;

use super::system::{FileSystem, Leftovers, Readable, Statistics, Writable};

pub struct Cached<F> {
    system: F,
    store: &'static Store,
}

impl<F> Cached<F> {
    pub fn new(system: F) -> Result<Self> {
        Ok(Self { system, store: Store::shared()? })
    }
}

impl<F: FileSystem> FileSystem for Cached<F> {
    fn stat(&self, path: &Path) -> io::Result<Statistics> {
        let slot = self.store.statistics.lock().slot(path.into(), 0, Instant::now());
        slot.get_or_fetch(|| self.system.stat(path))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.system.list(folder)
    }

    fn matching(&self, pattern: &Path) -> Option<Vec<PathBuf>> {
        self.system.matching(pattern)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Readable>> {
        let (file, statistics) = (self.system.open(path)?, self.stat(path)?);
        let (name, store, held) = (path.into(), self.store, Default::default());
        Ok(Box::new(BlockReader { file, name, statistics, store, held }))
    }

    fn overwrite(&self, path: &Path) -> io::Result<Box<dyn Writable>> {
        let file = self.store.clear_after(|| self.system.overwrite(path))?;
        Ok(Box::new(ClearingWriter { file, store: self.store }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.store.clear_after(|| self.system.rename(from, to))
    }

    fn duplicate(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.store.clear_after(|| self.system.duplicate(from, to))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.store.clear_after(|| self.system.remove_file(path))
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        self.store.clear_after(|| self.system.remove_folder(folder))
    }

    fn remove_tree(&self, top: &Path) -> Result<(), Leftovers> {
        self.store.clear_after(|| self.system.remove_tree(top))
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        self.store.clear_after(|| self.system.make_folder(folder))
    }

    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        self.store.clear_after(|| self.system.make_folders(folder))
    }
}
