//! How each kind of reader cuts a file into records.

use std::fmt;

use weir_core::{Bytes, Result, ensure};
use weir_graph::Node;
use weir_io::stream::{Compression, Stream};
use weir_io::{files, records};

/// A key and a value.
pub type Record = (Bytes, Bytes);

#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// The name itself.
    Identity,
    WholeFile,
    Lines {
        header: usize,
    },
    Records(Compression),
    /// Records start `hop` bytes apart, so they may overlap.
    Fixed {
        header: usize,
        record: usize,
        footer: usize,
        hop: usize,
        compression: Compression,
    },
}

/// A file that is being read.
pub struct Work {
    name: Bytes,
    stream: Option<Stream>,
    /// Of the lines or records so far.
    count: u64,
    /// The start of the next record, if the last one overlapped it.
    overlap: Bytes,
}

impl fmt::Debug for Work {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(out)
    }
}

impl Format {
    pub fn of(node: &Node) -> Result<Self> {
        let compression = |name| Compression::named(node.attr(name).unwrap_or("").as_bytes());
        Ok(match node.op().trim_end_matches("V2") {
            "IdentityReader" => Self::Identity,
            "WholeFileReader" => Self::WholeFile,
            "TextLineReader" => Self::Lines { header: node.attr("skip_header_lines")? },
            "TFRecordReader" => Self::Records(compression("compression_type")?),
            _ => {
                let (record, hop) = (node.attr("record_bytes")?, node.attr("hop_bytes")?);
                ensure!(record > 0, "record_bytes must be positive");
                let (header, footer) = (node.attr("header_bytes")?, node.attr("footer_bytes")?);
                let hop = if hop == 0 { record } else { hop };
                Self::Fixed { header, record, footer, hop, compression: compression("encoding")? }
            }
        })
    }

    /// Whether each name gives exactly one record.
    pub fn is_single(self) -> bool {
        matches!(self, Self::Identity | Self::WholeFile)
    }

    pub fn open(self, name: &Bytes) -> Result<Work> {
        let open = |compression| Stream::open(files::path_of(name)?, compression);
        let mut work = Work { name: name.clone(), stream: None, count: 0, overlap: Bytes::new() };
        match self {
            Self::Identity | Self::WholeFile => {}
            Self::Records(compression) => work.stream = Some(open(compression)?),
            Self::Lines { header } => {
                let stream = work.stream.insert(open(Compression::None)?);
                while work.count < header as u64 && stream.line()?.is_some() {
                    work.count += 1;
                }
            }
            Self::Fixed { header, compression, .. } => {
                work.stream.insert(open(compression)?).skip(header as u64)?;
            }
        }
        Ok(work)
    }

    pub fn next(self, work: &mut Work) -> Result<Option<Record>> {
        let Work { name, stream, count, overlap } = work;
        let Some(stream) = stream else {
            let is_file = matches!(self, Self::WholeFile);
            let value = if is_file { files::read(files::path_of(name)?)? } else { name.clone() };
            return Ok(Some((name.clone(), value)));
        };
        *count += 1;
        let (place, value) = match self {
            Self::Records(_) => (stream.offset(), records::read(stream)?),
            Self::Fixed { record, footer, hop, .. } => {
                let missing = (record - overlap.len()) as u64;
                if !stream.has(missing + footer as u64)? {
                    return Ok(None);
                }
                let value = Bytes::from([&overlap[..], &stream.read(missing)?].concat());
                *overlap = value.slice(hop.min(record)..);
                stream.skip(hop.saturating_sub(record) as u64)?;
                (*count - 1, Some(value))
            }
            _ => (*count, stream.line()?),
        };
        let key = || [name, format!(":{place}").as_bytes()].concat().into();
        Ok(value.map(|value| (key(), value)))
    }
}
