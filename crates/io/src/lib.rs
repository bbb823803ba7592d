//! Files, checkpoints and the formats that several ops write. It never knows about ops.

#![forbid(unsafe_code)]

pub mod checkpoint;
pub mod files;
pub mod glob;
pub mod media;
pub mod records;
pub mod stream;

/// The form in which a CRC-32C is stored, so that data which holds checksums still checks well.
fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}
