//! Reads WebP files, still and animated.

use std::io::Cursor;

use image_webp::WebPDecoder;
use weir_core::{DType, Result, Tensor, ensure, try_filled};
use weir_op::Context;

use crate::bounds::{check_claim, check_frames, corrupt};

pub fn decode(
    context: &Context,
    file: &[u8],
    channels: Option<usize>,
    dtype: DType,
    all_frames: bool,
) -> Result<Tensor> {
    ensure!(dtype == DType::U8, "WebP images decode to uint8, not to {dtype}");
    let open = |file| WebPDecoder::new(Cursor::new(file)).map_err(corrupt);
    let mut decoder = open(file)?;
    let (width, height) = decoder.dimensions();
    let (width, height) = (width as usize, height as usize);
    check_claim(file, height, width)?;
    lossy_sizes(file).try_for_each(|[height, width]| check_claim(file, height, width))?;
    let stored = if decoder.has_alpha() || decoder.is_animated() { 4 } else { 3 };
    let wanted = channels.unwrap_or(stored);
    ensure!(wanted == stored, "the image has {stored} channels, not {wanted}");
    if !decoder.is_animated() {
        let mut image = context.allocate(DType::U8, &[1, height, width, stored])?;
        decoder.read_image(image.elements_mut()?).map_err(corrupt)?;
        return Ok(image);
    }

    // The canvas is transparent where no frame covers it, but is only shown so with this flag.
    const ALPHA_FLAG: (usize, u8) = (20, 0x10);
    let mut flagged = try_filled(0, file.len())?;
    flagged.copy_from_slice(file);
    flagged[ALPHA_FLAG.0] |= ALPHA_FLAG.1;
    let mut decoder = open(&flagged)?;
    let frames = if all_frames { decoder.num_frames() as usize } else { 1 };
    check_frames(file, frames, height * width)?;
    let mut movie = context.allocate(DType::U8, &[frames, height, width, stored])?;
    for frame in movie.elements_mut()?.chunks_mut(height * width * stored) {
        decoder.read_frame(frame).map_err(corrupt)?;
    }
    Ok(movie)
}

/// The library decodes a lossy frame before it compares that frame's own size with the canvas.
fn lossy_sizes(file: &[u8]) -> impl Iterator<Item = [usize; 2]> {
    let side = |low, high| usize::from(u16::from_le_bytes([low, high]) & 0x3fff);
    file.array_windows::<18>().filter_map(move |header| match *header {
        [b'V', b'P', b'8', b' ', .., 0x9d, 0x01, 0x2a, a, b, c, d] => {
            Some([side(c, d), side(a, b)])
        }
        _ => None,
    })
}
