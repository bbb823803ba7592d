//! TensorFlow's V2 checkpoints, also called tensor bundles.
//!
//! A checkpoint is a path prefix. `PREFIX.index` is a sorted table that says where each tensor
//! lies in the shards `PREFIX.data-00000-of-0000N`. A partitioned tensor has one entry that lists
//! its parts, and one more for each part.

mod index;
mod part;
mod publish;
mod reader;
mod strings;
mod table;
mod writer;

pub use index::index_path;
pub use part::Part;
pub use reader::Reader;
pub use writer::{Writer, merge};

/// The form in which a CRC-32C is stored, so that data which holds checksums still checks well.
fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}
