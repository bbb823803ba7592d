//! Finds which input each argument is for, and fits what it holds to that input.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

use weir::{Parameter, Signature, listed};
use weir_core::{Bytes, DType, Dims, Result, ResultExt, Tensor, bail, ensure, error, with_cell};
use weir_io::files;

use crate::arguments::Calling;
use crate::formats::{self, Contents, csv, image, json, numpy};
use crate::progress::Progress;

/// Each input that was given, with its position in the signature.
pub fn read(
    calling: &Calling,
    signature: &Signature,
    progress: &Progress,
) -> Result<Vec<(usize, Tensor)>> {
    let mut parts = BTreeMap::<usize, Vec<Tensor>>::new();
    for (number, argument) in (1..).zip(&calling.inputs) {
        progress.say(format!("Reading input {number} of {}", calling.inputs.len()));
        let (position, value) = split(argument, signature)?;
        let reader = Reader { signature, position, pixels: calling.pixels };
        for (position, tensor) in reader.read(value).within(|| format!("'{}'", value.display()))? {
            parts.entry(position).or_default().push(tensor);
        }
    }
    let join = |(at, parts): (usize, Vec<_>)| Ok((at, batch(&signature.inputs[at], parts)?));
    parts.into_iter().map(join).collect()
}

/// The input that `KEY=VALUE` names, and the value. A file's own name may have a `=` too.
fn split<'a>(argument: &'a OsStr, signature: &Signature) -> Result<(Option<usize>, &'a Path)> {
    let (whole, bytes) = (Path::new(argument), argument.as_encoded_bytes());
    let Some(at) = bytes.iter().position(|&byte| byte == b'=') else { return Ok((None, whole)) };
    match signature.input(&String::from_utf8_lossy(&bytes[..at])) {
        Ok(position) => Ok((Some(position), files::verbatim_path(&bytes[at + 1..])?)),
        Err(_) if whole.exists() || is_literal(whole) => Ok((None, whole)),
        Err(error) => Err(error),
    }
}

/// Whether `value` is JSON itself, and not a file's name.
fn is_literal(value: &Path) -> bool {
    let text = value.to_string_lossy();
    let is_scalar = text.parse::<f64>().is_ok() || matches!(&*text, "true" | "false");
    (is_scalar || text.starts_with(['[', '{', '"'])) && !value.exists()
}

struct Reader<'a> {
    signature: &'a Signature,
    /// Of the input that the argument names.
    position: Option<usize>,
    pixels: [f32; 2],
}

impl Reader<'_> {
    fn read(&self, value: &Path) -> Result<Vec<(usize, Tensor)>> {
        let contents = if is_literal(value) {
            json::read(&value.to_string_lossy())?
        } else if value == Path::new("-") {
            json::read(&formats::text(&whole(std::io::stdin())?)?)?
        } else {
            // Unlike a model's files, it may be a pipe.
            let file = std::fs::File::open(value).map_err(unreadable)?;
            self.decode(&formats::extension(value), whole(file)?.into())?
        };
        let arrays = match contents {
            Contents::One(array) => vec![(self.sole_input()?, array)],
            Contents::Keyed(mut arrays)
                if arrays.len() == 1 && self.takes_any_key(&arrays[0].0) =>
            {
                vec![(self.sole_input()?, arrays.remove(0).1)]
            }
            Contents::Keyed(arrays) => self.by_key(arrays)?,
        };
        let fit = |(at, array): (usize, formats::Array)| {
            let input: &Parameter = &self.signature.inputs[at];
            let tensor =
                array.into_tensor(input.dtype).within(|| format!("input '{}'", input.key))?;
            Ok((at, with_missing_axes(input, tensor)?))
        };
        arrays.into_iter().map(fit).collect()
    }

    fn decode(&self, extension: &str, bytes: Bytes) -> Result<Contents> {
        let one = |tensor| Contents::One(formats::Array::Tensor(tensor));
        let input = || self.sole_input().map(|at| &self.signature.inputs[at]);
        Ok(match extension {
            _ if numpy::is_array(&bytes) => one(numpy::read_array(&bytes)?),
            "npy" => bail!(InvalidArgument, "the file does not start as an .npy file does"),
            "npz" => numpy::read_archive(&bytes)?,
            "json" | "jsonl" | "ndjson" => json::read(&formats::text(&bytes)?)?,
            "csv" | "tsv" => self.table(&bytes)?,
            "txt" if input()?.dtype == DType::String => {
                let text = formats::text(&bytes)?;
                let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
                let lines = Vec::from_iter(lines.map(|line| Bytes::from(line.to_owned())));
                ensure!(!lines.is_empty(), "the file is empty");
                one(Tensor::new(&[lines.len()], &lines)?)
            }
            "txt" => self.table(&bytes)?,
            // Such a model decodes images, sound or records itself.
            _ if input()?.dtype == DType::String => one(Tensor::scalar(bytes)?),
            _ if image::is_image(&bytes) => one(image::read(bytes, input()?, self.pixels)?),
            _ => bail!(
                InvalidArgument,
                "the file is not a JPEG, PNG, GIF, BMP or WebP image, and its name does not end in \
                 .npy, .npz, .json, .jsonl, .csv, .tsv or .txt"
            ),
        })
    }

    fn table(&self, bytes: &[u8]) -> Result<Contents> {
        let inputs = &self.signature.inputs;
        csv::read(&formats::text(bytes)?, self.position.map_or(inputs, |at| &inputs[at..=at]))
    }

    /// Whether a file's only array is meant for the one input in question, whatever its key.
    fn takes_any_key(&self, key: &str) -> bool {
        self.signature.input(key).is_err() && self.sole_input().is_ok()
    }

    fn by_key(
        &self,
        arrays: Vec<(String, formats::Array)>,
    ) -> Result<Vec<(usize, formats::Array)>> {
        let keys = listed(arrays.iter().map(|(key, _)| key));
        let is_wanted = |at: &usize| self.position.is_none_or(|position| position == *at);
        let known = arrays.into_iter().filter_map(|(key, array)| {
            Some((self.signature.input(&key).ok().filter(is_wanted)?, array))
        });
        let known = Vec::from_iter(known);
        let inputs = self.signature.inputs.iter().enumerate().filter(|(at, _)| is_wanted(at));
        let inputs = listed(inputs.map(|(_, input)| &input.key));
        ensure!(!known.is_empty(), "the model takes {inputs}, but there is only {keys}");
        Ok(known)
    }

    /// The input for what has no key of its own.
    fn sole_input(&self) -> Result<usize> {
        let inputs = &self.signature.inputs;
        self.position.or((inputs.len() == 1).then_some(0)).ok_or_else(|| {
            let keys = listed(inputs.iter().map(|input| &input.key));
            error!(InvalidArgument, "say which input it is with KEY=FILE. The inputs are: {keys}")
        })
    }
}

fn whole(mut source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn unreadable(cause: std::io::Error) -> weir_core::Error {
    match cause.kind() {
        std::io::ErrorKind::NotFound => error!(NotFound, "there is no such file"),
        _ => error!(InvalidArgument, "cannot read the file: {cause}"),
    }
}

/// `tensor` with a batch of one before it or a channel of one after it, where `input` needs that.
fn with_missing_axes(input: &Parameter, tensor: Tensor) -> Result<Tensor> {
    let padded = |[before, after]: [usize; 2]| -> Dims {
        [&[1][..before], tensor.dims(), &[1][..after]].into_iter().flatten().copied().collect()
    };
    let fitting =
        [[0, 0], [1, 0], [0, 1], [1, 1]].map(padded).into_iter().find(|it| input.shape.admits(it));
    match fitting {
        Some(dims) => tensor.reshaped(&dims),
        None => Ok(tensor),
    }
}

/// `parts`, one after another along their first dimension.
fn batch(input: &Parameter, mut parts: Vec<Tensor>) -> Result<Tensor> {
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    let (key, first) = (&input.key, parts[0].dims());
    ensure!(!first.is_empty(), "input '{key}' takes one value, but is given {}", parts.len());
    if let Some(odd) = parts.iter().find(|part| part.dims().get(1..) != first.get(1..)) {
        bail!(
            InvalidArgument,
            "shapes {first:?} and {:?} make no batch for input '{key}'",
            odd.dims()
        );
    }
    let mut dims = Dims::from_slice(first);
    dims[0] = parts.iter().map(|part| part.dims()[0]).sum();
    let mut whole = Tensor::zeros(input.dtype, &dims)?;
    with_cell!(input.dtype, T => {
        let mut rest = whole.cells_mut::<T>()?;
        for part in &parts {
            let own;
            (own, rest) = rest.split_at_mut(part.len());
            own.clone_from_slice(part.cells()?);
        }
    });
    Ok(whole)
}
