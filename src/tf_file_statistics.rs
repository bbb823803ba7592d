//! What a filesystem knows of a path.
//!
//! ```c
//! #include <stdbool.h>
//! #include <stdint.h>
//! ```

use weir_io::files::{Kind, Statistics};

/// A file or a folder.
#[derive(Default)]
#[repr(C)]
pub struct TF_FileStatistics {
    /// A file's bytes.
    pub length: i64,
    /// When it last changed, in nanoseconds since 1970.
    pub mtime_nsec: i64,
    pub is_directory: bool,
}

impl From<Statistics> for TF_FileStatistics {
    fn from(Statistics { kind, size, modified }: Statistics) -> Self {
        let length = size.try_into().unwrap_or(i64::MAX);
        Self { length, mtime_nsec: modified, is_directory: kind == Kind::Folder }
    }
}

impl From<TF_FileStatistics> for Statistics {
    fn from(given: TF_FileStatistics) -> Self {
        let kind = if given.is_directory { Kind::Folder } else { Kind::File };
        Self { kind, size: given.length.try_into().unwrap_or(0), modified: given.mtime_nsec }
    }
}
