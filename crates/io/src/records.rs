//! TFRecord files: byte strings one after the other, each between checksums.

use std::io::Write;
use std::path::Path;

use crc32c::crc32c;
use flate2::write::{GzEncoder, ZlibEncoder};
use weir_core::{Bytes, Result, error};

use crate::files::{self, Draft, OutputFile};
use crate::masked;
use crate::stream::{Compression, Stream};

const CHECKSUM_BYTES: usize = 4;

/// The next record, or `None` at the end of the file.
pub fn read(stream: &mut Stream) -> Result<Option<Bytes>> {
    let start = stream.offset();
    if stream.fill()?.is_empty() {
        return Ok(None);
    }
    let mut part = |len: u64| {
        let mut bytes = stream.read(len.saturating_add(CHECKSUM_BYTES as u64))?;
        let is_whole = bytes.len().checked_sub(CHECKSUM_BYTES).is_some_and(|got| got as u64 == len);
        let damage = match is_whole.then(|| bytes.split_off(len as usize)) {
            Some(stated) if stated[..] == masked(crc32c(&bytes)).to_le_bytes() => return Ok(bytes),
            Some(_) if start == 0 => {
                "corrupted record (or not a TFRecord file with this compression)"
            }
            Some(_) => "corrupted record",
            None => "truncated record",
        };
        Err(error!(DataLoss, "{damage} at offset {start} of '{}'", stream.path().display()))
    };
    let len = part(8)?.iter().rev().fold(0, |len, &byte| len << 8 | u64::from(byte));
    part(len).map(Some)
}

/// Replaces the file at `path` in one step, once `next` has given all the records.
pub fn write_all(
    path: &Path,
    compression: Compression,
    mut next: impl FnMut() -> Result<Option<Bytes>>,
) -> Result<()> {
    let (mut draft, mut framed) = (Draft::beside(path)?, Vec::new());
    let failure = |cause| files::failure("write", path)(cause);
    let mut copy = |out: &mut dyn Write| -> Result<()> {
        while let Some(record) = next()? {
            framed.clear();
            frame(&record, &mut framed);
            out.write_all(&framed).map_err(failure)?;
        }
        Ok(())
    };
    match compression {
        Compression::None => copy(draft.writer())?,
        Compression::Zlib => {
            let mut encoder = ZlibEncoder::new(draft.writer(), Default::default());
            copy(&mut encoder).and_then(|()| encoder.try_finish().map_err(failure))?;
        }
        Compression::Gzip => {
            let mut encoder = GzEncoder::new(draft.writer(), Default::default());
            copy(&mut encoder).and_then(|()| encoder.try_finish().map_err(failure))?;
        }
    }
    files::rename(draft.settle()?, path)
}

fn frame(record: &[u8], out: &mut Vec<u8>) {
    for part in [&(record.len() as u64).to_le_bytes()[..], record] {
        out.extend_from_slice(part);
        out.extend(masked(crc32c(part)).to_le_bytes());
    }
}

/// Holds records back until it is flushed, so that a reader seldom meets half of one.
#[derive(Debug)]
pub struct RecordWriter {
    file: OutputFile,
    pending: Vec<u8>,
}

impl RecordWriter {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { file: OutputFile::create(path)?, pending: Vec::new() })
    }

    pub fn append(&mut self, record: &[u8]) {
        frame(record, &mut self.pending);
    }

    pub fn flush(&mut self) -> Result<()> {
        self.file.append(&std::mem::take(&mut self.pending))?;
        self.file.flush()
    }
}

impl Drop for RecordWriter {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure.
        let _ = self.flush();
    }
}
