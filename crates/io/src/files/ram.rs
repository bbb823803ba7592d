//! The files under `ram://`, which live in this process's memory.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Mutex, RwLock};
use weir_core::{Result, bail, ensure};

use super::failure;
use super::local::nanoseconds;
use super::system::{FileSystem, Kind, Readable, Statistics, Writable};

/// `Path` takes `ram://a` for a folder of this name with `a` in it.
const ROOT: &str = "ram:";

static TREE: Mutex<Tree> = Mutex::new(Tree(BTreeMap::new()));

pub struct Ram;

/// By their [`key`]s. The folders that lead to an entry are entries too, all but the root.
struct Tree(BTreeMap<PathBuf, Entry>);

#[derive(Clone)]
enum Entry {
    Folder,
    File(Contents),
}

/// An open file keeps them, even when its name is gone.
#[derive(Clone, Default)]
struct Contents(Arc<RwLock<Written>>);

struct Written {
    bytes: Vec<u8>,
    modified: SystemTime,
}

impl Default for Written {
    fn default() -> Self {
        Self { bytes: Vec::new(), modified: SystemTime::now() }
    }
}

pub fn has(path: &Path) -> bool {
    path.starts_with(ROOT)
}

/// Makes `folder`, which must be new, with a copy of each of `files` in it: all of them or none.
pub fn mount(folder: &Path, files: &[(PathBuf, &[u8])]) -> Result<()> {
    let (top, shown) = (mountable(folder)?, folder.display());
    let mut added = Tree(BTreeMap::new());
    added.make_folders(&top).map_err(failure("mount", folder))?;
    for (name, bytes) in files {
        let path = folder.join(name);
        let is_inside = has(&path) && key(&path).starts_with(&top) && key(&path) != top;
        ensure!(is_inside, "'{}' does not name a file inside '{shown}'", name.display());
        let mut contents = Contents::default();
        let copied = contents.write_all(bytes).and_then(|()| added.create(&key(&path), contents));
        copied.map_err(failure("mount", &path))?;
    }
    let mut tree = TREE.lock();
    if tree.find(&top).is_ok() {
        bail!(AlreadyExists, "the folder is already there. Unmount '{shown}' first");
    }
    tree.make_folders(&top).map_err(failure("mount", folder))?;
    tree.0.append(&mut added.0);
    Ok(())
}

/// Removes `folder` and all that it holds.
pub fn unmount(folder: &Path) -> Result<()> {
    let (top, mut tree) = (mountable(folder)?, TREE.lock());
    tree.find(&top).map_err(failure("unmount", folder))?;
    tree.0.retain(|key, _| !key.starts_with(&top));
    Ok(())
}

fn mountable(folder: &Path) -> Result<PathBuf> {
    let (top, shown) = (key(folder), folder.display());
    ensure!(has(folder) && top.parent().is_some(), "'{shown}' is not of the form ram://NAME");
    Ok(top)
}

/// The way from the root to `path`, without `.` and `..`.
fn key(path: &Path) -> PathBuf {
    let mut key = PathBuf::new();
    for component in path.components().skip(1) {
        match component {
            Component::Normal(name) => key.push(name),
            Component::ParentDir => _ = key.pop(),
            _ => {}
        }
    }
    key
}

impl Tree {
    fn find(&self, key: &Path) -> io::Result<&Entry> {
        let root = key.parent().is_none().then_some(&Entry::Folder);
        Ok(root.or(self.0.get(key)).ok_or_else(|| self.why_absent(key))?)
    }

    fn why_absent(&self, key: &Path) -> ErrorKind {
        let is_file = |key| matches!(self.0.get(key), Some(Entry::File(_)));
        if key.ancestors().any(is_file) { ErrorKind::NotADirectory } else { ErrorKind::NotFound }
    }

    fn file(&self, key: &Path) -> io::Result<Contents> {
        match self.find(key)? {
            Entry::File(contents) => Ok(contents.clone()),
            Entry::Folder => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let later = self.0.range(folder.to_owned()..).map(|(key, _)| key);
        later.take_while(move |key| key.starts_with(folder)).filter(move |key| *key != folder)
    }

    fn make_folders(&mut self, key: &Path) -> io::Result<()> {
        if self.why_absent(key) == ErrorKind::NotADirectory {
            return Err(ErrorKind::NotADirectory.into());
        }
        let folders = key.ancestors().filter(|folder| folder.parent().is_some());
        self.0.extend(folders.map(|folder| (folder.into(), Entry::Folder)));
        Ok(())
    }

    fn create(&mut self, key: &Path, contents: Contents) -> io::Result<()> {
        if self.find(key).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.replace(key, contents)
    }

    fn replace(&mut self, key: &Path, contents: Contents) -> io::Result<()> {
        if let Ok(Entry::Folder) = self.find(key) {
            return Err(ErrorKind::IsADirectory.into());
        }
        self.make_folders(key.parent().unwrap_or(key))?;
        self.0.insert(key.into(), Entry::File(contents));
        Ok(())
    }
}

impl FileSystem for Ram {
    fn stat(&self, path: &Path) -> io::Result<Statistics> {
        match TREE.lock().find(&key(path))? {
            Entry::Folder => Ok(Statistics { kind: Kind::Folder, size: 0, modified: 0 }),
            Entry::File(contents) => contents.stat(),
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let (top, tree) = (key(folder), TREE.lock());
        let Entry::Folder = tree.find(&top)? else { return Err(ErrorKind::NotADirectory.into()) };
        let children = tree.below(&top).filter(|key| key.parent() == Some(&top));
        Ok(children.filter_map(|key| Some(folder.join(key.file_name()?))).collect())
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Readable>> {
        Ok(Box::new(TREE.lock().file(&key(path))?))
    }

    fn overwrite(&self, path: &Path) -> io::Result<Box<dyn Writable>> {
        let contents = Contents::default();
        TREE.lock().replace(&key(path), contents.clone())?;
        Ok(Box::new(contents))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Writable>> {
        let contents = Contents::default();
        TREE.lock().create(&key(path), contents.clone())?;
        Ok(Box::new(contents))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to, mut tree) = (key(from), key(to), TREE.lock());
        let contents = tree.file(&from)?;
        tree.replace(&to, contents)?;
        if from != to {
            tree.0.remove(&from);
        }
        Ok(())
    }

    fn duplicate(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut tree = TREE.lock();
        let contents = tree.file(&key(from))?;
        tree.replace(&key(to), contents)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let (key, mut tree) = (key(path), TREE.lock());
        tree.file(&key).map(|_| _ = tree.0.remove(&key))
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        let (key, mut tree) = (key(folder), TREE.lock());
        let Entry::Folder = tree.find(&key)? else { return Err(ErrorKind::NotADirectory.into()) };
        if tree.below(&key).next().is_some() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        tree.0.remove(&key);
        Ok(())
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let (key, mut tree) = (key(folder), TREE.lock());
        if tree.find(&key).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        tree.make_folders(&key)
    }

    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        TREE.lock().make_folders(&key(folder))
    }
}

impl Readable for Contents {
    fn stat(&self) -> io::Result<Statistics> {
        let Written { bytes, modified } = &*self.0.read();
        let (size, modified) = (bytes.len() as u64, nanoseconds(*modified));
        Ok(Statistics { kind: Kind::File, size, modified })
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let bytes = &self.0.read().bytes;
        let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
        io::Read::read_exact(&mut rest.unwrap_or_default(), buffer)
    }
}

impl Write for Contents {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let Written { bytes, modified } = &mut *self.0.write();
        bytes.try_reserve(more.len())?;
        *modified = SystemTime::now();
        bytes.write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Writable for Contents {
    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a file in memory")
    }
}
