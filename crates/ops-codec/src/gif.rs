//! Reads GIF files as TensorFlow does: the canvas starts black and is as large as the largest
//! frame, and each frame is drawn over the last, whatever disposal that asked for.

use gif::{DecodeOptions, Frame};
use weir_core::{DType, Result, Tensor, bail, ensure, try_filled};
use weir_op::Context;

use crate::bounds::{check_claim, check_frames, corrupt};

pub fn decode(
    context: &Context,
    file: &[u8],
    channels: Option<usize>,
    all_frames: bool,
) -> Result<Tensor> {
    ensure!(matches!(channels, None | Some(3)), "channels must be 0 or 3");
    let [frames, height, width] = measure(file)?;
    ensure!(frames > 0 && height * width > 0, "there is no image");
    check_claim(file, height, width)?;
    let frames = if all_frames { frames } else { 1 };
    check_frames(file, frames, height * width)?;
    let mut movie = context.allocate(DType::U8, &[frames, height, width, 3])?;
    let (pixels, area) = (movie.elements_mut::<u8>()?.as_chunks_mut().0, height * width);
    let mut indices = try_filled(0, area)?;
    let mut decoder = DecodeOptions::new().read_info(file).map_err(corrupt)?;
    for start in (0..pixels.len()).step_by(area) {
        match start.checked_sub(area) {
            Some(last) => pixels.copy_within(last..start, start),
            None => pixels[..area].fill([0; 3]),
        }
        let Some(frame) = decoder.next_frame_info().map_err(corrupt)?.cloned() else {
            bail!(InvalidArgument, "a frame is missing");
        };
        let indices = &mut indices[..decoder.buffer_size()];
        decoder.read_into_buffer(indices).map_err(corrupt)?;
        let palette = decoder.palette().map_err(corrupt)?.as_chunks().0;
        draw(&mut pixels[start..start + area], width, &frame, indices, palette)?;
    }
    Ok(movie)
}

/// The number of frames, and the greatest height and width among them.
fn measure(file: &[u8]) -> Result<[usize; 3]> {
    let mut options = DecodeOptions::new();
    options.skip_frame_decoding(true);
    let mut decoder = options.read_info(file).map_err(corrupt)?;
    let [mut frames, mut height, mut width] = [0; 3];
    loop {
        match decoder.read_next_frame() {
            Ok(Some(frame)) => {
                frames += 1;
                (height, width) = (height.max(frame.height.into()), width.max(frame.width.into()));
            }
            Ok(None) => return Ok([frames, height, width]),
            // Many files lack the byte that ends them.
            Err(_) if frames > 0 && file.ends_with(&[0]) => return Ok([frames, height, width]),
            Err(cause) => return Err(corrupt(cause)),
        }
    }
}

fn draw(
    canvas: &mut [[u8; 3]],
    width: usize,
    frame: &Frame,
    indices: &[u8],
    palette: &[[u8; 3]],
) -> Result<()> {
    let lines = canvas.chunks_mut(width).skip(frame.top.into());
    for (line, indices) in lines.zip(indices.chunks(frame.width.max(1).into())) {
        for (pixel, &index) in line.iter_mut().skip(frame.left.into()).zip(indices) {
            match palette.get(usize::from(index)) {
                _ if frame.transparent == Some(index) => {}
                Some(color) => *pixel = *color,
                None => bail!(InvalidArgument, "color {index} is not among {}", palette.len()),
            }
        }
    }
    Ok(())
}
