//! Decompresses each string.

use std::fmt::Display;
use std::io::Read;

use ruzstd::decoding::StreamingDecoder;
use weir_core::{Result, bail, ensure, error, try_grow};
use weir_graph::Node;
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op};
use zlib_rs::{Inflate, InflateFlush, Status};

use crate::strings::each_string;

pub const OPS: &[Op] = &[Op::new("DecodeCompressed", like_first_input, kernel)];

/// zlib's `windowBits` for each kind of header.
const ZLIB: u8 = 15;
const GZIP: u8 = 31;

const CHUNK_BYTES: usize = 1 << 13;

fn kernel(node: &Node) -> Result<Kernel> {
    Ok(match node.attr("compression_type")? {
        "" => Kernel::new(|_, inputs| Ok(inputs.take(0))),
        "ZLIB" => each_string(|stream| inflate(stream, ZLIB)),
        "GZIP" => each_string(|stream| inflate(stream, GZIP)),
        "ZSTD" => each_string(zstandard),
        other => bail!(InvalidArgument, "the compression '{other}' is not ZLIB, GZIP, ZSTD or ''"),
    })
}

/// As in TensorFlow, a stream that is cut short gives what it has, and only with gzip may another
/// stream follow.
fn inflate(mut stream: &[u8], kind: u8) -> Result<Vec<u8>> {
    let (mut decoder, mut bytes, mut chunk) =
        (Inflate::new(true, kind), Vec::new(), [0; CHUNK_BYTES]);
    loop {
        let (read, written) = (decoder.total_in(), decoder.total_out());
        let status =
            decoder.decompress(stream, &mut chunk, InflateFlush::NoFlush).map_err(|cause| {
                let cause = decoder.error_message().unwrap_or(cause.as_str());
                error!(DataLoss, "cannot decompress a string: {cause}")
            })?;
        stream = &stream[(decoder.total_in() - read) as usize..];
        let chunk = &chunk[..(decoder.total_out() - written) as usize];
        try_grow(&mut bytes, chunk.len())?;
        bytes.extend_from_slice(chunk);
        match status {
            Status::Ok => {}
            Status::StreamEnd if kind == GZIP && !stream.is_empty() => {
                decoder = Inflate::new(true, kind);
            }
            Status::StreamEnd | Status::BufError => return Ok(bytes),
        }
    }
}

/// As in TensorFlow, there must be one frame, and it must state its size.
fn zstandard(frame: &[u8]) -> Result<Vec<u8>> {
    let corrupt =
        |cause: &dyn Display| error!(InvalidArgument, "cannot decompress a string: {cause}");
    let mut stream = StreamingDecoder::new(frame).map_err(|cause| corrupt(&cause))?;
    let (size, mut bytes) = (stream.decoder.content_size(), Vec::new());
    let mut chunk = [0; CHUNK_BYTES];
    while bytes.len() as u64 <= size
        && let len @ 1.. = stream.read(&mut chunk).map_err(|cause| corrupt(&cause))?
    {
        try_grow(&mut bytes, len)?;
        bytes.extend_from_slice(&chunk[..len]);
    }
    let (rest, decoder) = stream.into_parts();
    ensure!(bytes.len() as u64 == size, "a zstd frame must state its true size");
    ensure!(rest.is_empty(), "{} bytes follow the zstd frame", rest.len());
    let stated = decoder.get_checksum_from_data();
    let is_intact = stated.is_none() || stated == decoder.get_calculated_checksum();
    ensure!(is_intact, "the zstd frame's checksum is wrong");
    Ok(bytes)
}
