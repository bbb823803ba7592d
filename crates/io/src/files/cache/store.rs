//! The statistics and blocks that the process keeps, and the settings that bound them.

use std::ffi::OsString;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use weir_core::{Bytes, Result, error};

use super::expiring::{Expiring, Limits};
use crate::files::system::Statistics;

/// Keys are not `Path`s, which would take `a://b/c` for `a:///b/c`.
pub struct Store {
    pub statistics: Mutex<Expiring<OsString, Statistics>>,
    /// By the file's name, its statistics when it was opened, and the block's offset. So a file
    /// that is seen to have changed gets none of its old blocks.
    pub blocks: Mutex<Expiring<(OsString, Statistics, u64), Bytes>>,
    pub block_bytes: usize,
}

impl Store {
    pub fn shared() -> Result<&'static Self> {
        static SHARED: LazyLock<Result<Store>> = LazyLock::new(Store::from_environment);
        SHARED.as_ref().map_err(Clone::clone)
    }

    fn from_environment() -> Result<Self> {
        let limits = Limits {
            age: Duration::from_secs(setting("WEIR_FILE_CACHE_SECONDS", 5)? as u64),
            entries: setting("WEIR_FILE_CACHE_ENTRIES", 1024)?,
            bytes: setting("WEIR_FILE_CACHE_BYTES", 64 << 20)?,
        };
        Ok(Self {
            statistics: Mutex::new(Expiring::new(limits)),
            blocks: Mutex::new(Expiring::new(limits)),
            block_bytes: setting("WEIR_FILE_BLOCK_BYTES", 4 << 20)?.max(1),
        })
    }

    /// Forgets all once `change` has been tried, since only a plugin knows which names are one
    /// file, and a change that fails may be half done.
    pub fn clear_after<T>(&self, change: impl FnOnce() -> T) -> T {
        let result = change();
        self.statistics.lock().clear();
        self.blocks.lock().clear();
        result
    }
}

fn setting(name: &str, default: usize) -> Result<usize> {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else {
        return Ok(default);
    };
    let number = text.to_str().and_then(|text| text.trim().parse().ok());
    number.ok_or_else(|| error!(InvalidArgument, "{name} must be a whole number, not {text:?}"))
}
