//! The operating system's files.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use super::folder_of;
use super::system::{FileSystem, Kind, Readable, Writable};

pub struct Local;

impl FileSystem for Local {
    fn kind(&self, path: &Path) -> io::Result<Kind> {
        Ok(kind_of(&fs::metadata(path)?))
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

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path).or_else(|_| fs::remove_dir(path))
    }

    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)
    }
}

fn kind_of(metadata: &Metadata) -> Kind {
    match (metadata.is_file(), metadata.is_dir()) {
        (true, _) => Kind::File,
        (_, true) => Kind::Folder,
        _ => Kind::PipeOrDevice,
    }
}

impl Readable for File {
    fn describe(&self) -> io::Result<(Kind, u64)> {
        self.metadata().map(|metadata| (kind_of(&metadata), metadata.len()))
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
    fn sync(&self) -> io::Result<()> {
        self.sync_all()
    }
}
