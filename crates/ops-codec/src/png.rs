//! Reads PNG files. The library gives samples as they are stored, and they are converted here as
//! TensorFlow has libpng convert them.

use std::io::Cursor;

use png::{ColorType, Decoder, Info};
use weir_core::{DType, Result, Tensor, ensure, try_filled};
use weir_op::Context;

use crate::bounds::{MAX_INFLATION, check_claim, corrupt};
use crate::gray::GrayMixer;

/// Red, green, blue and alpha, of 16 bits if the file's samples have as many and otherwise of 8.
type Color = [u16; 4];

/// The result is uint16 if `stays_wide`, and otherwise uint8.
pub fn decode(
    context: &Context,
    file: &[u8],
    channels: Option<usize>,
    stays_wide: bool,
) -> Result<Tensor> {
    let mut decoder = Decoder::new(Cursor::new(file));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let (width, height) = decoder.read_header_info().map_err(corrupt)?.size();
    let (width, height) = (width as usize, height as usize);
    check_claim(file, height, width)?;
    let mut reader = decoder.read_info().map_err(corrupt)?;
    let info = reader.info().clone();
    let (stored, depth) = (info.color_type.samples(), info.bit_depth as usize);
    let stride = (width * stored * depth).div_ceil(8);
    let fits = height * stride <= file.len() * MAX_INFLATION;
    ensure!(fits, "an image of {height} x {width} pixels is too large for its data");
    let is_indexed = info.color_type == ColorType::Indexed;
    ensure!(!is_indexed || info.palette.is_some(), "the palette is missing");
    let natural = if is_indexed { 3 + usize::from(info.trns.is_some()) } else { stored };
    let channels = channels.unwrap_or(natural);
    let mut read = |buffer: &mut [u8]| {
        reader.next_frame(buffer).and_then(|_| reader.finish()).map_err(corrupt)
    };

    let dtype = if stays_wide { DType::U16 } else { DType::U8 };
    let mut image = context.allocate(dtype, &[height, width, channels])?;
    if channels == stored && depth == 8 && !is_indexed && !stays_wide {
        read(image.elements_mut()?)?;
        return Ok(image);
    }
    let mut rows = try_filled(0, height * stride)?;
    read(&mut rows)?;

    let converter = Converter::new(&info, channels, stays_wide);
    let (mut samples, mut line) =
        (try_filled(0, width * stored)?, try_filled(0, width * channels)?);
    for (y, row) in rows.chunks(stride).enumerate() {
        unpack(row, depth, &mut samples);
        converter.convert(&samples, &mut line);
        let start = y * line.len();
        if stays_wide {
            let factor = if depth == 16 { 1 } else { 257 };
            let pairs = image.elements_mut::<u16>()?[start..].iter_mut().zip(&line);
            pairs.for_each(|(to, sample)| *to = sample * factor);
        } else {
            let pairs = image.elements_mut::<u8>()?[start..].iter_mut().zip(&line);
            pairs.for_each(|(to, sample)| *to = (sample >> depth.saturating_sub(8)) as u8);
        }
    }
    Ok(image)
}

fn unpack(row: &[u8], depth: usize, samples: &mut [u16]) {
    let samples = samples.iter_mut();
    match depth {
        16 => samples.zip(row.as_chunks().0).for_each(|(to, &it)| *to = u16::from_be_bytes(it)),
        8 => samples.zip(row).for_each(|(to, &byte)| *to = byte.into()),
        _ => samples.zip((0..).step_by(depth)).for_each(|(to, bit): (_, usize)| {
            *to = (row[bit / 8] << (bit % 8) >> (8 - depth)).into();
        }),
    }
}

/// Turns a row of stored samples into one with the channels that are wanted.
struct Converter {
    stored: ColorType,
    channels: usize,
    palette: [Color; 256],
    /// What stretches a gray of few bits over 8.
    stretch: u16,
    /// The stored samples of the pixels that are transparent.
    key: Vec<u16>,
    /// The alpha of the other pixels, if they store none.
    opaque: u16,
    mixer: GrayMixer,
}

impl Converter {
    fn new(info: &Info, channels: usize, stays_wide: bool) -> Self {
        let (stored, depth) = (info.color_type, info.bit_depth as usize);
        let greatest = u16::MAX >> (16 - depth);
        let transparency = info.trns.as_deref().unwrap_or_default();
        // TensorFlow fills a missing alpha with the greatest stored sample, even if that is 1.
        let opaque = if info.trns.is_some() { greatest.max(255) } else { greatest };
        let colors = info.palette.as_deref().unwrap_or_default().as_chunks::<3>().0;
        let palette = std::array::from_fn(|index| {
            let [red, green, blue] = colors.get(index).unwrap_or(&[0; 3]).map(u16::from);
            [red, green, blue, transparency.get(index).map_or(opaque, |&alpha| alpha.into())]
        });
        let mut key = vec![0; transparency.len() / depth.div_ceil(8)];
        unpack(transparency, depth.max(8), &mut key);
        let gamma = info.gamma().filter(|_| channels == 1).map(|gamma| gamma.into_scaled());
        let mixer = GrayMixer::new(gamma, depth == 16, stays_wide);
        Self { stored, channels, palette, stretch: (255 / greatest).max(1), key, opaque, mixer }
    }

    fn convert(&self, samples: &[u16], line: &mut [u16]) {
        let alpha = |pixel: &[u16]| if self.key == pixel { 0 } else { self.opaque };
        match self.stored {
            ColorType::GrayscaleAlpha if self.channels == 2 => line.copy_from_slice(samples),
            ColorType::Indexed => self.fill(samples, line, |[at]| self.palette[usize::from(at)]),
            ColorType::Grayscale => self.fill(samples, line, |[stored]| {
                let gray = stored * self.stretch;
                [gray, gray, gray, alpha(&[stored])]
            }),
            ColorType::GrayscaleAlpha => self.fill(samples, line, |[y, alpha]| [y, y, y, alpha]),
            ColorType::Rgb => self.fill(samples, line, |[r, g, b]| [r, g, b, alpha(&[r, g, b])]),
            ColorType::Rgba => self.fill(samples, line, |color| color),
        }
    }

    fn fill<const N: usize>(
        &self,
        samples: &[u16],
        line: &mut [u16],
        color: impl Fn([u16; N]) -> Color,
    ) {
        let colors = samples.as_chunks().0.iter().map(|&pixel| color(pixel));
        let solid = colors.clone().map(|[red, green, blue, _]| [red, green, blue]);
        match self.channels {
            1 => line.iter_mut().zip(solid).for_each(|(to, color)| *to = self.mixer.mix(color)),
            3 => line.as_chunks_mut().0.iter_mut().zip(solid).for_each(|(to, color)| *to = color),
            _ => line.as_chunks_mut().0.iter_mut().zip(colors).for_each(|(to, color)| *to = color),
        }
    }
}
