//! The operating system's files.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::folder_of;
use super::system::{FileSystem, Kind, Readable, Statistics, Writable};

pub struct Local;

impl FileSystem for Local {
    fn stat(&self, path: &Path) -> io::Result<Statistics> {
        fs::metadata(path).map(statistics_of)
    }

    fn is_link(&self, path: &Path) -> bool {
        // A slash at the end would follow the link.
        path.components().as_path().is_symlink()
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Readable>> {
        let mut options = OpenOptions::new();
        // Without the flag, opening a FIFO waits for a writer.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        Ok(Box::new(options.read(true).open(path)?))
    }

    fn overwrite(&self, path: &Path) -> io::Result<Box<dyn Writable>> {
        Ok(Box::new(File::create(path)?))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Writable>> {
        Ok(Box::new(File::create_new(path)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)?;
        // Some filesystems cannot sync a folder, and the rename has happened either way.
        let _ = File::open(folder_of(to)).and_then(|folder| folder.sync_all());
        Ok(())
    }

    fn duplicate(&self, from: &Path, to: &Path) -> io::Result<()> {
        let _ = fs::remove_file(to);
        fs::hard_link(from, to).or_else(|_| {
            let mut file = File::create_new(to)?;
            io::copy(&mut File::open(from)?, &mut file).and_then(|_| file.sync_all())
        })
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        fs::remove_dir(folder)
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        // As in TensorFlow, the empty path is the current folder here.
        fs::create_dir(Path::new(".").join(folder))
    }

    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        // It takes a folder that it fails to look up for a file in the way.
        fs::create_dir_all(folder).or_else(|error| match error.kind() {
            io::ErrorKind::AlreadyExists if fs::metadata(folder)?.is_dir() => Ok(()),
            _ => Err(error),
        })
    }
}

fn statistics_of(found: Metadata) -> Statistics {
    statistics(found.is_file(), found.is_dir(), found.len(), found.modified())
}

pub fn statistics(
    is_file: bool,
    is_folder: bool,
    size: u64,
    modified: io::Result<SystemTime>,
) -> Statistics {
    let kind = match (is_file, is_folder) {
        (true, _) => Kind::File,
        (_, true) => Kind::Folder,
        _ => Kind::PipeOrDevice,
    };
    Statistics { kind, size, modified: modified.map_or(0, nanoseconds) }
}

/// Since 1970.
pub fn nanoseconds(time: SystemTime) -> i64 {
    let count = |span: std::time::Duration| i64::try_from(span.as_nanos()).unwrap_or(i64::MAX);
    time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|early| -count(early.duration()), count)
}

impl Readable for File {
    fn stat(&self) -> io::Result<Statistics> {
        self.metadata().map(statistics_of)
    }

    #[cfg(unix)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, offset)
    }

    #[cfg(windows)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        use std::os::windows::fs::FileExt;
        let mut done = 0;
        while done < buffer.len() {
            match self.seek_read(&mut buffer[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}

impl Writable for File {
    fn sync(&mut self) -> io::Result<()> {
        self.sync_all()
    }
}
