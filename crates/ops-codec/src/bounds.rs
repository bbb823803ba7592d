//! Keeps a corrupt or hostile file from harming the host.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weir_core::{Error, Result, ensure, error};

/// Deflate makes no more bytes out of one.
pub const MAX_INFLATION: usize = 1032;
/// That, with pixels of one bit.
const PIXELS_PER_BYTE: usize = MAX_INFLATION * 8;
/// Some formats need next to nothing for a blank picture.
const FREE_PIXELS: usize = 4096 * 4096;

/// Refuses a picture that is too large to have come out of `file`, before room is made for it.
pub fn check_claim(file: &[u8], height: usize, width: usize) -> Result<()> {
    let (pixels, bytes) = (height.saturating_mul(width), file.len());
    let fits = pixels <= FREE_PIXELS.max(bytes * PIXELS_PER_BYTE) && pixels < 1 << 29;
    ensure!(fits, "an image of {height} x {width} pixels is too large for a file of {bytes} bytes");
    Ok(())
}

/// Likewise for an animation, in which a frame of a few bytes stands for the whole canvas.
pub fn check_frames(file: &[u8], frames: usize, area: usize) -> Result<()> {
    let bytes = file.len();
    let fits = frames.saturating_mul(area) <= (4 * FREE_PIXELS).max(bytes * PIXELS_PER_BYTE);
    ensure!(fits, "{frames} frames of {area} pixels are too large for a file of {bytes} bytes");
    Ok(())
}

pub fn corrupt(cause: impl Display) -> Error {
    error!(InvalidArgument, "{cause}")
}

/// Runs `work`, and turns its unwinding into an error. That is how the JPEG library fails.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        Err(corrupt(payload.downcast_ref::<String>().map_or("the file is corrupt", String::as_str)))
    })
}
