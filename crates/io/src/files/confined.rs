//! Files as a thread in a [`Sandbox`] sees them: it reads those in one folder, and writes none.

use std::io::{self, ErrorKind};
use std::path::{self, Component, Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use weir_core::{Result, Sandbox, error};
use weir_kernels::heap::FileTicket;

use super::failure;
use super::local::statistics;
use super::schemes::{is_local, is_remote, owner_of};
use super::system::{FileSystem, Readable, Statistics, Writable};

/// A sandbox for the model in `folder`.
pub fn sandbox(budget: usize, folder: &Path) -> Result<Sandbox> {
    Ok(Sandbox::new(budget, Some(&absolute(folder).map_err(failure("look up", folder))?)))
}

fn absolute(path: &Path) -> io::Result<PathBuf> {
    if is_local(path) { path::absolute(Path::new(".").join(path)) } else { Ok(path.into()) }
}

pub struct Confined;

/// How to reach a path that names the sandbox's folder first.
enum Way {
    /// The rest of a local path, which the system follows without ever leaving the folder.
    Beneath(Dir, PathBuf),
    /// The folder itself, or a path without `..` where there are no links that we could see.
    Direct(&'static dyn FileSystem),
}

impl Way {
    fn to(path: &Path) -> io::Result<Self> {
        let sandbox = Sandbox::current();
        let (folder, whole) = (sandbox.as_ref().and_then(Sandbox::folder), absolute(path)?);
        let folder = folder.filter(|folder| may_hold(folder, path));
        let Some((folder, Ok(rest))) = folder.map(|it| (it, whole.strip_prefix(it))) else {
            return Err(outside());
        };
        if is_local(path) && rest.components().next().is_some() {
            Ok(Self::Beneath(Dir::open_ambient_dir(folder, ambient_authority())?, rest.into()))
        } else if rest.components().any(|part| part == Component::ParentDir) {
            Err(outside())
        } else {
            Ok(Self::Direct(owner_of(path)))
        }
    }
}

#[derive(Debug)]
struct Counted {
    file: Box<dyn Readable>,
    _ticket: FileTicket,
}

impl Readable for Counted {
    fn stat(&self) -> io::Result<Statistics> {
        self.file.stat()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }
}

/// `Path` takes `hdfs:///host/a` for `hdfs://host/a`, but a plugin does not, so its bytes must match.
fn may_hold(folder: &Path, path: &Path) -> bool {
    let [start, whole] = [folder, path].map(|it| it.as_os_str().as_encoded_bytes());
    is_local(folder) == is_local(path) && (!is_remote(path) || whole.starts_with(start))
}

fn outside() -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, "an untrusted model reads only its own folder")
}

/// The system's own refusals have numbers.
fn explained(error: io::Error) -> io::Error {
    let is_escape = error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none();
    if is_escape { outside() } else { error }
}

fn too_many() -> io::Error {
    let most = Sandbox::MAX_OPEN_FILES;
    io::Error::other(error!(
        ResourceExhausted,
        "an untrusted model keeps at most {most} files open"
    ))
}

fn no_writing<T>() -> io::Result<T> {
    Err(io::Error::new(ErrorKind::PermissionDenied, "an untrusted model changes no files"))
}

impl FileSystem for Confined {
    fn stat(&self, path: &Path) -> io::Result<Statistics> {
        match Way::to(path)? {
            Way::Direct(system) => system.stat(path),
            Way::Beneath(folder, rest) => {
                let found = folder.metadata(rest).map_err(explained)?;
                let modified = found.modified().map(|time| time.into_std());
                Ok(statistics(found.is_file(), found.is_dir(), found.len(), modified))
            }
        }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        match Way::to(path)? {
            Way::Direct(system) => system.list(path),
            Way::Beneath(folder, rest) => {
                let entries = folder.read_dir(rest).map_err(explained)?;
                entries.map(|entry| Ok(path.join(entry?.file_name()))).collect()
            }
        }
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Readable>> {
        let way = Way::to(path)?;
        let ticket = Sandbox::current().and_then(|it| it.file_ticket()).ok_or_else(too_many)?;
        let file = match way {
            Way::Direct(system) => system.open(path)?,
            Way::Beneath(folder, rest) => {
                let mut options = OpenOptions::new();
                // Without the flag, opening a FIFO waits for a writer.
                #[cfg(unix)]
                cap_std::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
                let file = folder.open_with(rest, options.read(true)).map_err(explained)?;
                Box::new(file.into_std())
            }
        };
        Ok(Box::new(Counted { file, _ticket: ticket }))
    }

    fn overwrite(&self, _: &Path) -> io::Result<Box<dyn Writable>> {
        no_writing()
    }

    fn create(&self, _: &Path) -> io::Result<Box<dyn Writable>> {
        no_writing()
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        no_writing()
    }

    fn duplicate(&self, _: &Path, _: &Path) -> io::Result<()> {
        no_writing()
    }

    fn remove_file(&self, _: &Path) -> io::Result<()> {
        no_writing()
    }

    fn remove_folder(&self, _: &Path) -> io::Result<()> {
        no_writing()
    }

    fn make_folder(&self, _: &Path) -> io::Result<()> {
        no_writing()
    }

    fn make_folders(&self, _: &Path) -> io::Result<()> {
        no_writing()
    }
}
