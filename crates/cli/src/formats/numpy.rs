//! NumPy's .npy files, and the .npz archives of those.

use std::io::{Cursor, ErrorKind, Read, Write};

use weir_core::{
    Bytes, DType, Dims, Result, ResultExt, Tensor, bail, element_count, ensure, error, try_copied,
    try_filled, try_joined,
};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Array, Contents, cast, transpose};
use crate::outputs::Results;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The elements start at a multiple of this.
const ALIGNMENT: usize = 64;

/// Each type with NumPy's letter for its kind.
const KINDS: [(DType, char); 14] = {
    use DType::*;
    [
        (Bool, 'b'),
        (I8, 'i'),
        (I16, 'i'),
        (I32, 'i'),
        (I64, 'i'),
        (U8, 'u'),
        (U16, 'u'),
        (U32, 'u'),
        (U64, 'u'),
        (F16, 'f'),
        (F32, 'f'),
        (F64, 'f'),
        (Complex64, 'c'),
        (Complex128, 'c'),
    ]
};

pub fn is_array(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

struct Header<'a> {
    descr: &'a str,
    is_column_major: bool,
    dims: Dims,
}

impl<'a> Header<'a> {
    /// The header of `file`, which is a Python dictionary, and the bytes after it.
    fn read(file: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (len, rest) = match file.strip_prefix(MAGIC)? {
            [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
            [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
            _ => return None,
        };
        let (text, elements) = rest.split_at_checked(len as usize)?;
        let text = str::from_utf8(text).ok()?;
        let after = |key: &str| Some(text.split_once(key)?.1.split_once(':')?.1.trim_start());
        let descr = after("descr")?;
        let descr = descr
            .strip_prefix(['\'', '"'])
            .map_or(Some("a record"), |it| it.split(['\'', '"']).next())?;
        let sizes = after("shape")?.strip_prefix('(')?.split(')').next()?.split(',').map(str::trim);
        let dims = sizes
            .filter(|size| !size.is_empty())
            .map(|size| size.trim_end_matches('L').parse().ok());
        let is_column_major = after("fortran_order")?.starts_with("True");
        Some((Self { descr, is_column_major, dims: dims.collect::<Option<_>>()? }, elements))
    }
}

pub fn read_array(file: &[u8]) -> Result<Tensor> {
    let Some((Header { descr, is_column_major, mut dims }, bytes)) = Header::read(file) else {
        bail!(InvalidArgument, "the .npy header is cut short or damaged");
    };
    let (is_big_endian, code) =
        (descr.starts_with('>'), descr.trim_start_matches(['<', '>', '|', '=']));
    ensure!(
        !code.starts_with('O'),
        "the array holds Python objects. Save numbers, or use .astype(str)"
    );
    let unsupported =
        || error!(InvalidArgument, "elements of NumPy's type '{descr}' are not supported");
    let mut letters = code.chars();
    let (kind, size) =
        letters.next().zip(letters.as_str().parse::<usize>().ok()).ok_or_else(unsupported)?;
    let width = if kind == 'U' { size.saturating_mul(4) } else { size };
    let (count, len) = (element_count(&dims)?, bytes.len());
    ensure!(width > 0, "{}", unsupported());
    let needed = count.saturating_mul(width);
    ensure!(
        needed <= len,
        "the file is cut short: shape {dims:?} needs {needed} bytes, but it has {len}"
    );
    let mut bytes = try_copied(&bytes[..needed])?;
    if is_big_endian {
        let number = match kind {
            'U' => 4,
            'c' => size.div_ceil(2),
            _ => size,
        };
        bytes.chunks_mut(number).for_each(<[u8]>::reverse);
    }
    if is_column_major {
        dims.reverse();
    }
    let tensor = match KINDS.iter().find(|&&(dtype, own)| (own, dtype.width()) == (kind, size)) {
        Some(&(dtype, _)) => Tensor::new(&[needed], &bytes)?.bitcast(dtype, &dims)?,
        None if matches!(kind, 'S' | 'U') => {
            let mut tensor = Tensor::zeros(DType::String, &dims)?;
            let pairs = tensor.elements_mut::<Bytes>()?.iter_mut().zip(bytes.chunks(width));
            pairs.for_each(|(element, padded)| *element = string(kind, padded));
            tensor
        }
        None => return Err(unsupported()),
    };
    match is_column_major {
        true => transpose(&tensor, &Vec::from_iter((0..dims.len()).rev())),
        false => Ok(tensor),
    }
}

/// Bytes or UTF-32, with zeros after them.
fn string(kind: char, padded: &[u8]) -> Bytes {
    let letter =
        |&bytes| char::from_u32(u32::from_le_bytes(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
    let mut bytes = match kind {
        'U' => String::from_iter(padded.as_chunks().0.iter().map(letter)).into_bytes(),
        _ => padded.to_vec(),
    };
    while bytes.pop_if(|byte| *byte == 0).is_some() {}
    bytes.into()
}

pub fn write_array(tensor: &Tensor) -> Result<Vec<u8>> {
    let (descr, bytes) = match (tensor.dtype(), KINDS.iter().find(|it| it.0 == tensor.dtype())) {
        (dtype, Some((_, kind))) => {
            (format!("<{kind}{}", dtype.width()), try_copied(tensor.bytes()?)?)
        }
        (DType::BF16, _) => return write_array(&cast(tensor.clone(), DType::F32)?),
        (DType::String, _) => {
            let strings = tensor.elements::<Bytes>()?;
            let width = strings.iter().map(Bytes::len).fold(1, usize::max);
            let mut padded = try_filled(0, strings.len().saturating_mul(width))?;
            for (place, string) in padded.chunks_mut(width).zip(strings) {
                place[..string.len()].copy_from_slice(string);
            }
            (format!("|S{width}"), padded)
        }
        (dtype, _) => bail!(Unimplemented, "NumPy has no type for {dtype}"),
    };
    let sizes = String::from_iter(tensor.dims().iter().map(|size| format!("{size},")));
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({sizes})}}");
    let before = MAGIC.len() + 4;
    let len = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let text = format!("{text:0$}\n", len - 1);
    let parts = [MAGIC, &[1, 0], &(len as u16).to_le_bytes(), text.as_bytes(), &bytes];
    Ok(try_joined(&parts, b"")?.into())
}

pub fn read_archive(file: &[u8]) -> Result<Contents> {
    let damaged = |cause: &dyn std::fmt::Display| {
        error!(InvalidArgument, "the .npz file is damaged: {cause}")
    };
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(|cause| damaged(&cause))?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(|cause| damaged(&cause))?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let Some(key) = name.strip_suffix(".npy") else { continue };
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).map_err(|cause| match cause.kind() {
            ErrorKind::OutOfMemory => error!(ResourceExhausted, "no memory to unpack '{key}'"),
            _ => damaged(&cause),
        })?;
        arrays.push((key.into(), Array::Tensor(read_array(&bytes).within(|| format!("'{key}'"))?)));
    }
    Ok(Contents::Keyed(arrays))
}

pub fn write_archive(results: &Results) -> Result<Vec<u8>> {
    let failure =
        |cause: zip::result::ZipError| error!(Internal, "cannot write an archive: {cause}");
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (key, tensor) in results {
        let bytes = write_array(tensor).within(|| format!("output '{key}'"))?;
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let options = options.large_file(bytes.len() >= u32::MAX as usize);
        archive.start_file(format!("{key}.npy"), options).map_err(failure)?;
        archive.write_all(&bytes).map_err(|cause| failure(cause.into()))?;
    }
    Ok(archive.finish().map_err(failure)?.into_inner())
}
