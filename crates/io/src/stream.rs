//! Reads a file from start to end, and decompresses it on the way.

use std::path::Path;

use weir_core::{Bytes, Result, ResultExt, bail, error, try_grow};
use zlib_rs::{Inflate, InflateFlush, Status};

use crate::files::InputFile;

const BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compression {
    None,
    Zlib,
    Gzip,
}

impl Compression {
    pub fn named(name: &[u8]) -> Result<Self> {
        Ok(match name {
            b"" => Self::None,
            b"ZLIB" => Self::Zlib,
            b"GZIP" => Self::Gzip,
            b"SNAPPY" => bail!(Unimplemented, "files compressed with SNAPPY are not supported"),
            _ => bail!(
                InvalidArgument,
                "the compression '{}' is not ZLIB, GZIP or ''",
                name.escape_ascii()
            ),
        })
    }

    fn decoder(self) -> Option<Inflate> {
        // These are zlib's `windowBits` for each kind of header.
        (self != Self::None).then(|| Inflate::new(true, if self == Self::Zlib { 15 } else { 31 }))
    }
}

pub struct Stream {
    file: InputFile,
    compression: Compression,
    /// How much of the file has been read, and what of that the decoder has yet to see.
    fetched: u64,
    compressed: Bytes,
    decoder: Option<Inflate>,
    ready: Bytes,
    offset: u64,
}

impl Stream {
    pub fn open(path: &Path, compression: Compression) -> Result<Self> {
        let (file, decoder, (compressed, ready)) =
            (InputFile::open(path)?, compression.decoder(), Default::default());
        Ok(Self { file, compression, fetched: 0, compressed, decoder, ready, offset: 0 })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// How many bytes have been consumed.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How many bytes there are, unless only decompressing tells.
    pub fn size(&self) -> Option<u64> {
        (self.compression == Compression::None).then(|| self.file.size())
    }

    /// The next bytes, of which there are none only at the end. As in TensorFlow, compressed data
    /// that is cut short gives what it has.
    pub fn fill(&mut self) -> Result<&[u8]> {
        if self.ready.is_empty() {
            self.ready =
                if self.compression == Compression::None { self.fetch() } else { self.inflate() }?;
        }
        Ok(&self.ready)
    }

    /// Goes past `count` of the bytes that [`Self::fill`] gave.
    pub fn consume(&mut self, count: usize) -> Bytes {
        self.offset += count as u64;
        self.ready.split_to(count)
    }

    /// Whether `count` bytes are left.
    pub fn has(&mut self, count: u64) -> Result<bool> {
        if let Some(size) = self.size() {
            return Ok(size - self.offset >= count);
        }
        if (self.ready.len() as u64) < count {
            let mut ahead = Vec::from(std::mem::take(&mut self.ready));
            let extended = self.inflate_until(count, &mut ahead);
            self.ready = ahead.into();
            extended?;
        }
        Ok(self.ready.len() as u64 >= count)
    }

    /// Skips `count` bytes, or all that are left.
    pub fn skip(&mut self, mut count: u64) -> Result<()> {
        if let Some(size) = self.size().filter(|_| count > self.ready.len() as u64) {
            self.offset = self.offset.saturating_add(count).min(size);
            (self.fetched, self.ready) = (self.offset, Bytes::new());
            return Ok(());
        }
        while let step @ 1.. = count.min(self.fill()?.len() as u64) {
            count -= self.consume(step as usize).len() as u64;
        }
        Ok(())
    }

    /// `count` bytes, or all that are left. Memory grows only with what is there.
    pub fn read(&mut self, count: u64) -> Result<Bytes> {
        let mut bytes = Vec::new();
        while bytes.len() as u64 != count
            && let step @ 1.. = (count - bytes.len() as u64).min(self.fill()?.len() as u64)
        {
            // A copy, since a part would keep the whole buffer alive in a shuffle.
            append(&mut bytes, &self.consume(step as usize))?;
        }
        Ok(bytes.into())
    }

    /// The next line without its end and without any carriage return, or `None` at the end.
    pub fn line(&mut self) -> Result<Option<Bytes>> {
        let (mut line, mut has_ended) = (Vec::new(), false);
        while !has_ended && let ready @ [_, ..] = self.fill()? {
            let (end, len) = (ready.iter().position(|&byte| byte == b'\n'), ready.len());
            append(&mut line, &ready[..end.unwrap_or(len)])?;
            has_ended = end.is_some();
            self.consume(end.map_or(len, |end| end + 1));
        }
        line.retain(|&byte| byte != b'\r');
        Ok((has_ended || !line.is_empty()).then(|| line.into()))
    }

    fn fetch(&mut self) -> Result<Bytes> {
        let bytes = self
            .file
            .read_range(self.fetched, (self.file.size() - self.fetched).min(BUFFER_BYTES as u64))?;
        self.fetched += bytes.len() as u64;
        Ok(bytes)
    }

    fn inflate_until(&mut self, count: u64, bytes: &mut Vec<u8>) -> Result<()> {
        while (bytes.len() as u64) < count
            && let more @ [_, ..] = &self.inflate()?[..]
        {
            append(bytes, more)?;
        }
        Ok(())
    }

    fn inflate(&mut self) -> Result<Bytes> {
        let mut out = vec![0; BUFFER_BYTES];
        loop {
            if self.compressed.is_empty() {
                self.compressed = self.fetch()?;
            }
            let (Some(decoder), path) = (&mut self.decoder, self.file.path()) else {
                return Ok(Bytes::new());
            };
            let (read, written) = (decoder.total_in(), decoder.total_out());
            let status = decoder
                .decompress(&self.compressed, &mut out, InflateFlush::NoFlush)
                .map_err(|cause| {
                    let cause = decoder.error_message().unwrap_or(cause.as_str());
                    error!(
                        DataLoss,
                        "cannot decompress at offset {} of '{}': {cause}",
                        self.offset,
                        path.display()
                    )
                })?;
            let (read, written) = (decoder.total_in() - read, decoder.total_out() - written);
            _ = self.compressed.split_to(read as usize);
            if status == Status::StreamEnd {
                // Only with gzip may another stream follow.
                self.decoder =
                    self.compression.decoder().filter(|_| self.compression == Compression::Gzip);
            }
            if written > 0 || read == 0 && status != Status::StreamEnd {
                out.truncate(written as usize);
                return Ok(out.into());
            }
        }
    }
}

fn append(bytes: &mut Vec<u8>, more: &[u8]) -> Result<()> {
    try_grow(bytes, more.len()).within(|| "a record")?;
    bytes.extend_from_slice(more);
    Ok(())
}
