//! Inputs that most models accept.

use std::collections::BTreeMap;

use weir::{Parameter, Signature, listed};
use weir_core::{Bytes, DType, Dims, Result, Tensor, ensure, error};

use crate::formats::cast;

/// An open size that is not the batch's: a sequence's length, or an image's side.
const OPEN_SIZE: usize = 128;

/// A value for each input that is not `given` and has no default. `shapes` are those of `--shape`.
pub fn others(
    signature: &Signature,
    given: &[(usize, Tensor)],
    shapes: &[String],
) -> Result<Vec<(usize, Tensor)>> {
    let shapes =
        shapes.iter().map(|text| parse(signature, text)).collect::<Result<BTreeMap<_, _>>>()?;
    // The inputs of one model mostly share their open sizes, as ids and their mask do.
    let known =
        Vec::from_iter(shapes.values().map(|it| &it[..]).chain(given.iter().map(|it| it.1.dims())));
    let is_lacking = |&(at, input): &(usize, &Parameter)| {
        given.iter().all(|it| it.0 != at) && (input.default.is_none() || shapes.contains_key(&at))
    };
    let make = |(at, input): (usize, &Parameter)| {
        let dims = shapes.get(&at).cloned().map_or_else(|| settled(input, &known), Ok)?;
        Ok((at, value(input.dtype, &dims)?))
    };
    signature.inputs.iter().enumerate().filter(is_lacking).map(make).collect()
}

fn parse(signature: &Signature, text: &str) -> Result<(usize, Dims)> {
    let (position, sizes) = match text.rsplit_once('=') {
        Some((key, sizes)) => (signature.input(key)?, sizes),
        None => {
            let keys = listed(signature.inputs.iter().map(|input| &input.key));
            ensure!(
                signature.inputs.len() == 1,
                "--shape needs KEY=SIZE,... The inputs are: {keys}"
            );
            (0, text)
        }
    };
    let sizes = sizes.split([',', 'x']).map(str::trim).filter(|size| !size.is_empty());
    let dims = sizes.map(str::parse).collect::<Result<_, _>>();
    Ok((
        position,
        dims.map_err(|_| error!(InvalidArgument, "'{text}' is not a shape such as 1,224,224,3"))?,
    ))
}

fn settled(input: &Parameter, known: &[&[usize]]) -> Result<Dims> {
    let key = &input.key;
    let unknown =
        || error!(InvalidArgument, "input '{key}' may have any rank. Pass --shape {key}=SIZE,...");
    let dims = input.shape.dims().ok_or_else(unknown)?;
    let open = |axis: usize| {
        let like = known.iter().filter(|other| axis == 0 || other.len() == dims.len());
        like.filter_map(|other| other.get(axis).copied()).next().unwrap_or(if axis == 0 {
            1
        } else {
            OPEN_SIZE
        })
    };
    Ok(dims.iter().enumerate().map(|(axis, size)| size.unwrap_or_else(|| open(axis))).collect())
}

/// Floats are spread from 0 to 1. An integer is 1, which suits an id, a length and a mask.
fn value(dtype: DType, dims: &[usize]) -> Result<Tensor> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    if dtype == DType::String {
        let mut words = Tensor::zeros(dtype, dims)?;
        words.elements_mut()?.fill(Bytes::from("the"));
        return Ok(words);
    }
    let mut numbers = Tensor::zeros(DType::F32, dims)?;
    for (count, number) in (1u64..).zip(numbers.elements_mut::<f32>()?) {
        *number = if dtype.is_float() { (count as f64 * GOLDEN_RATIO).fract() as f32 } else { 1.0 };
    }
    cast(numbers, dtype)
}
