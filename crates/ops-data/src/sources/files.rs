//! The datasets that read one file after another.

use std::sync::Arc;

use weir_core::{Bytes, Code, Result, bail, ensure};
use weir_io::stream::{Compression, Stream};
use weir_io::{files, glob, records};
use weir_op::Op;

use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Next};
use crate::dataset::{Cardinality, Recipe};
use crate::state::{Saved, State, saved};

pub const OPS: &[Op] = &[
    dataset!("FixedLengthRecordDataset", fixed_length),
    dataset!("FixedLengthRecordDatasetV2", fixed_length),
    dataset!("MatchingFilesDataset", matching),
    dataset!("TFRecordDataset", tf_records),
    dataset!("TFRecordDatasetV2", tf_records),
    dataset!("TextLineDataset", |args| reading(args, Lines)),
];

pub trait Format: Send + Sync + 'static {
    /// Goes to the first element of the file with this number.
    fn begin(&self, _: &mut Stream, _file: usize) -> Result<()> {
        Ok(())
    }

    /// After an `InvalidArgument` the file goes on. After any other failure, the next one does.
    fn read(&self, stream: &mut Stream) -> Next;
}

struct Files {
    format: Arc<dyn Format>,
    names: Arc<[Bytes]>,
    compression: Compression,
    /// How many have been opened.
    opened: usize,
    stream: Option<Stream>,
}

pub fn reading(args: &Args, format: impl Format) -> Result<Recipe> {
    ensure!(args.scalar::<i64>("buffer_size")? >= -1, "buffer_size cannot be negative");
    let compression = Compression::named(&args.scalar::<Bytes>("compression_type")?)?;
    let (names, format) = (args.strings("filenames")?, Arc::new(format));
    let open = move || Files {
        format: format.clone(),
        names: names.clone(),
        compression,
        opened: 0,
        stream: None,
    };
    Ok(Recipe::new(Cardinality::Unknown, open))
}

impl Cursor for Files {
    fn next(&mut self, _: &Env) -> Next {
        loop {
            if let Some(stream) = &mut self.stream {
                let next = self.format.read(stream);
                match &next {
                    Ok(Some(_)) => return next,
                    Err(error) if error.code() == Code::InvalidArgument => return next,
                    _ => self.stream = None,
                }
                next?;
            }
            let Some(name) = self.names.get(self.opened) else { return Ok(None) };
            self.opened += 1;
            let mut stream = Stream::open(files::path_of(name)?, self.compression)?;
            self.format.begin(&mut stream, self.opened - 1)?;
            self.stream = Some(stream);
        }
    }
}

impl Saved for Files {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        let mut offset = self.stream.as_ref().map(Stream::offset);
        self.opened.sync(state).and_then(|()| offset.sync(state))?;
        if let Some(offset) = offset.filter(|_| !state.is_saving) {
            let name =
                self.names.get(self.opened.wrapping_sub(1)).ok_or_else(crate::state::misfit)?;
            self.stream
                .insert(Stream::open(files::path_of(name)?, self.compression)?)
                .skip(offset)?;
        }
        Ok(())
    }
}

fn string(bytes: Option<Bytes>) -> Next {
    bytes.map(|bytes| Ok::<Element, _>(vec![weir_core::Tensor::scalar(bytes)?])).transpose()
}

struct Lines;

impl Format for Lines {
    fn read(&self, stream: &mut Stream) -> Next {
        string(stream.line()?)
    }
}

/// With the offset at which each file starts, or with none.
struct Records(Vec<u64>);

impl Format for Records {
    fn begin(&self, stream: &mut Stream, file: usize) -> Result<()> {
        stream.skip(self.0.get(file).copied().unwrap_or(0))
    }

    fn read(&self, stream: &mut Stream) -> Next {
        string(records::read(stream)?)
    }
}

fn tf_records(args: &Args) -> Result<Recipe> {
    let offsets =
        args.list("byte_offsets").iter().map(|offsets| offsets.to_ints()).next().transpose()?;
    let offsets = Vec::from_iter(offsets.into_iter().flatten().map(|offset| offset as u64));
    let fits = offsets.is_empty() || offsets.len() == args.strings("filenames")?.len();
    ensure!(fits, "each file needs one of byte_offsets");
    reading(args, Records(offsets))
}

struct FixedLength {
    header: u64,
    record: u64,
    footer: u64,
}

impl Format for FixedLength {
    fn begin(&self, stream: &mut Stream, _: usize) -> Result<()> {
        let Self { header, record, footer } = *self;
        if let Some(size) = stream.size() {
            let body = i128::from(size) - i128::from(header) - i128::from(footer);
            let path = stream.path().display();
            ensure!(
                body % i128::from(record) == 0,
                "the body of '{path}' has {body} bytes, not a multiple of {record}"
            );
        }
        stream.skip(header)
    }

    fn read(&self, stream: &mut Stream) -> Next {
        string(
            stream.has(self.record + self.footer)?.then(|| stream.read(self.record)).transpose()?,
        )
    }
}

fn fixed_length(args: &Args) -> Result<Recipe> {
    let (header, footer): (i64, i64) = (args.scalar("header_bytes")?, args.scalar("footer_bytes")?);
    ensure!(header >= 0 && footer >= 0, "header_bytes and footer_bytes cannot be negative");
    reading(
        args,
        FixedLength {
            header: header as u64,
            record: args.positive("record_bytes")? as u64,
            footer: footer as u64,
        },
    )
}

struct Matching {
    patterns: Vec<Bytes>,
    /// The last is the next.
    found: Vec<Bytes>,
    has_matched: bool,
}

saved!(Matching: patterns, found, has_matched);

impl Cursor for Matching {
    fn next(&mut self, _: &Env) -> Next {
        while self.found.is_empty() {
            let Some(pattern) = self.patterns.pop() else {
                if !std::mem::replace(&mut self.has_matched, true) {
                    bail!(NotFound, "no file matches the patterns");
                }
                return Ok(None);
            };
            let paths = glob::matching(files::path_of(&pattern)?);
            self.found = paths
                .iter()
                .rev()
                .filter(|it| !files::is_folder(it))
                .map(|it| files::name_of(it))
                .collect();
        }
        self.has_matched = true;
        string(self.found.pop())
    }
}

fn matching(args: &Args) -> Result<Recipe> {
    let patterns = Vec::from_iter(args.strings("patterns")?.iter().rev().cloned());
    Ok(Recipe::new(Cardinality::Unknown, move || Matching {
        patterns: patterns.clone(),
        found: Vec::new(),
        has_matched: false,
    }))
}
