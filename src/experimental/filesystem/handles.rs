//! The files that a plugin has opened.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::{fmt, mem};

use weir_core::{Code, error};
use weir_io::files::{FileSystem, Readable, Statistics, Writable};

use super::filesystem_interface::{TF_RandomAccessFile, TF_WritableFile};
use super::plugin::Plugin;
use super::{broken, call, needed, to_io};
use crate::tf_status::TF_Status;

/// Each `file` is boxed, since the plugin may keep its address.
pub struct Reader {
    pub plugin: Plugin,
    pub file: Box<TF_RandomAccessFile>,
    pub path: PathBuf,
}

pub struct Writer {
    pub plugin: Plugin,
    pub file: Box<TF_WritableFile>,
    /// After a failed append, nobody knows how much of it the file has.
    pub is_torn: bool,
    pub is_closed: bool,
}

// SAFETY: The interface lets any threads read one file at once.
unsafe impl Send for TF_RandomAccessFile {}
// SAFETY: The same.
unsafe impl Sync for TF_RandomAccessFile {}
// SAFETY: The interface lets any one thread at a time write.
unsafe impl Send for TF_WritableFile {}
// SAFETY: The plugin is called only through `&mut Writer`.
unsafe impl Sync for TF_WritableFile {}

impl Readable for Reader {
    fn stat(&self) -> io::Result<Statistics> {
        self.plugin.stat(&self.path)
    }

    fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        let read = needed(self.plugin.tables().reading.read, "read")?;
        while !buffer.is_empty() {
            let (mut status, room) = (TF_Status::default(), buffer.len());
            // SAFETY: The file is open, and the buffer has that room.
            let count =
                unsafe { read(&*self.file, offset, room, buffer.as_mut_ptr().cast(), &mut status) };
            let has_ended = match status.to_result() {
                Err(error) if error.code() != Code::OutOfRange => return Err(to_io(error)),
                outcome => outcome.is_err() || count == 0,
            };
            if has_ended && count < room as i64 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            let count = usize::try_from(count).ok().filter(|&count| count <= room);
            let count = count.ok_or_else(|| broken("read an impossible number of bytes"))?;
            (buffer, offset) = (&mut buffer[count..], offset + count as u64);
        }
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Some(cleanup) = self.plugin.tables().reading.cleanup {
            // SAFETY: The file is open, and this is its last use.
            unsafe { cleanup(&mut *self.file) };
        }
    }
}

type Step = unsafe extern "C" fn(*const TF_WritableFile, *mut TF_Status);

impl Writer {
    fn check_is_usable(&self) -> io::Result<()> {
        match (self.is_closed, self.is_torn) {
            (true, _) => Err(to_io(error!(FailedPrecondition, "the file is closed"))),
            (_, true) => Err(to_io(error!(DataLoss, "an earlier append failed"))),
            _ => Ok(()),
        }
    }

    fn take(&mut self, step: Option<Step>) -> io::Result<()> {
        // SAFETY: The file is open, and we have it to ourselves.
        step.map_or(Ok(()), |step| call(|status| unsafe { step(&*self.file, status) }))
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check_is_usable()?;
        let append = needed(self.plugin.tables().writing.append, "append")?;
        // SAFETY: The file is open, we have it to ourselves, and the bytes are there.
        call(|status| unsafe { append(&*self.file, bytes.as_ptr().cast(), bytes.len(), status) })
            .inspect_err(|_| self.is_torn = true)
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.check_is_usable()?;
        self.take(self.plugin.tables().writing.flush)
    }
}

impl Writable for Writer {
    fn sync(&mut self) -> io::Result<()> {
        self.check_is_usable()?;
        let table = self.plugin.tables().writing;
        self.take(table.sync.or(table.flush))
    }

    fn close(&mut self) -> io::Result<()> {
        let (table, was_closed) =
            (self.plugin.tables().writing, mem::replace(&mut self.is_closed, true));
        self.take(table.close.or(table.flush).filter(|_| !was_closed))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure.
        let _ = self.close();
        if let Some(cleanup) = self.plugin.tables().writing.cleanup {
            // SAFETY: The file was opened, and this is its last use.
            unsafe { cleanup(&mut *self.file) };
        }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(out)
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(out)
    }
}
