//! The open files of a cached filesystem.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::time::Instant;

use parking_lot::Mutex;
use weir_core::{Bytes, try_filled};

use super::store::Store;
use crate::files::system::{Readable, Statistics, Writable};

/// Turns small reads into reads of whole blocks.
pub struct BlockReader {
    pub file: Box<dyn Readable>,
    pub name: OsString,
    pub statistics: Statistics,
    pub store: &'static Store,
    /// The last block and its offset, so that a slow reader does not fetch it each time it expires.
    pub held: Mutex<Option<(u64, Bytes)>>,
}

impl BlockReader {
    fn block(&self, start: u64) -> io::Result<Bytes> {
        if let Some((_, block)) = self.held.lock().as_ref().filter(|held| held.0 == start) {
            return Ok(block.clone());
        }
        let len = (self.statistics.size - start).min(self.store.block_bytes as u64) as usize;
        let key = (self.name.clone(), self.statistics, start);
        let slot = self.store.blocks.lock().slot(key, len, Instant::now());
        let block = slot.get_or_fetch(|| {
            let mut block = try_filled(0, len).map_err(io::Error::other)?;
            self.file.read_exact_at(&mut block, start).map(|()| block.into())
        })?;
        *self.held.lock() = Some((start, block.clone()));
        Ok(block)
    }
}

impl Readable for BlockReader {
    fn stat(&self) -> io::Result<Statistics> {
        Ok(self.statistics)
    }

    fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.statistics.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let block_bytes = self.store.block_bytes;
        while !buffer.is_empty() {
            let skipped = (offset % block_bytes as u64) as usize;
            let mut len = buffer.len() / block_bytes * block_bytes;
            if skipped == 0 && len > 0 {
                // Whole blocks come in one request, with no copy, and evict nothing.
                self.file.read_exact_at(&mut buffer[..len], offset)?;
            } else {
                len = buffer.len().min(block_bytes - skipped);
                let block = self.block(offset - skipped as u64)?;
                buffer[..len].copy_from_slice(&block[skipped..][..len]);
            }
            (buffer, offset) = (&mut buffer[len..], offset + len as u64);
        }
        Ok(())
    }
}

/// Clears the cache at each step, any of which may be the one that stores the bytes.
pub struct ClearingWriter {
    pub file: Box<dyn Writable>,
    pub store: &'static Store,
}

impl Write for ClearingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.store.clear_after(|| self.file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.store.clear_after(|| self.file.flush())
    }
}

impl Writable for ClearingWriter {
    fn sync(&mut self) -> io::Result<()> {
        self.store.clear_after(|| self.file.sync())
    }

    fn close(&mut self) -> io::Result<()> {
        self.store.clear_after(|| self.file.close())
    }
}

impl Drop for ClearingWriter {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure.
        let _ = self.close();
    }
}

impl fmt::Debug for BlockReader {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(out)
    }
}

impl fmt::Debug for ClearingWriter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(out)
    }
}
