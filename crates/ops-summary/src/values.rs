//! Turns tensors into the values that a summary holds.

use weir_core::{Bytes, DType, Result, Tensor, ensure, try_encoded, try_joined};
use weir_io::media;
use weir_op::Context;
use weir_op::engine::cast::cast;
use weir_proto::summary::{Audio, Image, Value};
use weir_proto::{Summary, wire};

/// The element of a tensor that must have rank 0.
pub fn scalar<T: weir_core::Element>(tensor: &Tensor) -> Result<T> {
    tensor.with_rank::<0>()?;
    tensor.item().cloned()
}

/// A serialized `Summary`.
pub fn summary(values: Vec<Value>) -> Result<Bytes> {
    try_encoded(&Summary { value: values })
}

pub fn numbers(context: &Context, tags: &[Bytes], numbers: &Tensor) -> Result<Vec<Value>> {
    let numbers = cast(context, numbers.clone(), DType::F32)?;
    let value = |(tag, &number): (&Bytes, &f32)| Value {
        tag: tag.clone(),
        simple_value: Some(number),
        ..Value::default()
    };
    Ok(tags.iter().zip(numbers.elements()?).map(value).collect())
}

pub fn tensor(tag: Bytes, tensor: &Tensor, metadata: Option<Bytes>) -> Result<Value> {
    // Malformed metadata would make the whole summary unreadable.
    let sound = |bytes: Bytes| if wire::fields(&bytes).is_ok() { bytes } else { Bytes::new() };
    let (tensor, metadata) = (Some(tensor.to_proto()?), metadata.map(sound));
    Ok(Value { tag, tensor, metadata, ..Value::default() })
}

/// One value for each of the first `most` items of `batch`, tagged `TAG/KIND/INDEX`.
fn items(
    (tag, kind): (&[u8], &str),
    batch: &Tensor,
    most: usize,
    describe: impl Fn(Tensor) -> Result<Value>,
) -> Result<Vec<Value>> {
    let (count, dims) = (batch.dims()[0], &batch.dims()[1..]);
    ensure!(!batch.is_empty() || count.min(most) <= 1 << 16, "{count} empty items are too many");
    let value = |index: usize| {
        let ending = if most > 1 { format!("/{kind}/{index}") } else { format!("/{kind}") };
        let value = describe(batch.view(index * (batch.len() / count), dims)?)?;
        Ok(Value { tag: try_joined(&[tag, ending.as_bytes()], b"")?, ..value })
    };
    (0..count.min(most)).map(value).collect()
}

pub fn sounds(tag: &[u8], batch: &Tensor, sample_rate: f32, most: usize) -> Result<Vec<Value>> {
    let dims = batch.dims();
    ensure!(matches!(dims.len(), 2 | 3), "sounds must have rank 2 or 3, not shape {dims:?}");
    ensure!(sample_rate > 0.0, "sample_rate must be positive, not {sample_rate}");
    let (frames, channels) = (dims[1], *dims.get(2).unwrap_or(&1));
    let whole_rate = (sample_rate.round_ties_even() as i64).max(1);
    items((tag, "audio"), batch, most, |sound| {
        let audio = Audio {
            sample_rate,
            num_channels: channels as i64,
            length_frames: frames as i64,
            encoded_audio_string: media::wav(sound.elements()?, channels, whole_rate)?,
            content_type: "audio/wav".into(),
        };
        Ok(Value { audio: Some(audio), ..Value::default() })
    })
}

pub fn images(
    context: &Context,
    tag: &[u8],
    batch: &Tensor,
    bad_color: &Tensor,
    most: usize,
) -> Result<Vec<Value>> {
    let [_, height, width, channels] = batch.with_rank()?;
    ensure!(matches!(channels, 1 | 3 | 4), "images must have 1, 3 or 4 channels, not {channels}");
    let fits = (1..1 << 29).contains(&height.saturating_mul(width));
    ensure!(fits, "images of {height} x {width} pixels are empty or too large");
    let (is_ready, bad_color) = (batch.dtype() == DType::U8, bad_color.elements::<u8>()?);
    let given = bad_color.len();
    ensure!(is_ready || given >= channels, "bad_color has {given} of the {channels} channels");
    items((tag, "image"), batch, most, |image| {
        let pixels =
            if is_ready { image } else { stretched(context, image, &bad_color[..channels])? };
        let image = Image {
            height: height as i32,
            width: width as i32,
            colorspace: channels as i32,
            encoded_image_string: media::png(&pixels, None)?,
        };
        Ok(Value { image: Some(image), ..Value::default() })
    })
}

/// Scales floats to fill the range of uint8. If any is negative, zero becomes middle gray.
fn stretched(context: &Context, image: Tensor, bad_color: &[u8]) -> Result<Tensor> {
    // Each step rounds to the image's own type, which decides on which side of a level it falls.
    let rounded: fn(f64) -> f64 = match image.dtype() {
        DType::F16 => |number| weir_core::f16::from_f32(number as f32).into(),
        DType::F32 => |number| f64::from(number as f32),
        _ => |number| number,
    };
    let mut result = context.allocate(DType::U8, image.dims())?;
    let image = cast(context, image, DType::F64)?;
    let pixels = image.elements::<f64>()?.chunks(bad_color.len());
    let is_good = |pixel: &&[f64]| pixel.iter().all(|sample| sample.is_finite());
    let good = || pixels.clone().filter(is_good).flatten();
    let largest = good().fold(0.0, |largest, &sample| (sample as f32).abs().max(largest));
    let is_signed = good().any(|&sample| (sample as f32) < 0.0);
    let (span, zero) = if is_signed { (127.0, 128.0) } else { (255.0, 0.0) };
    let scale = rounded(if largest < 1e-6 { 0.0 } else { f64::from(span / largest) });
    for (levels, pixel) in result.elements_mut()?.chunks_mut(bad_color.len()).zip(pixels) {
        if is_good(&pixel) {
            for (level, sample) in levels.iter_mut().zip(pixel) {
                *level = rounded(rounded(sample * scale) + zero) as u8;
            }
        } else {
            levels.copy_from_slice(bad_color);
        }
    }
    Ok(result)
}
