//! Local room for files that do not last.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

use weir_core::{Result, error};

use super::failure;

/// The first folder that exists, of those that TensorFlow tries.
pub fn temporary_folder() -> Option<PathBuf> {
    let named = ["TEST_TMPDIR", "TMPDIR", "TMP"].into_iter().filter_map(env::var_os);
    let usual = if cfg!(unix) { "/tmp".into() } else { env::temp_dir() };
    named.map(PathBuf::from).chain([usual]).find(|folder| folder.is_dir())
}

/// Makes an empty file there that only its owner may read, whose name ends with `suffix`.
pub fn temporary_file(suffix: &OsStr) -> Result<PathBuf> {
    let folder =
        temporary_folder().ok_or_else(|| error!(NotFound, "there is no temporary folder"))?;
    let made = tempfile::Builder::new().prefix("weir-").suffix(suffix).tempfile_in(&folder);
    let kept = made.and_then(|file| Ok(file.keep()?.1));
    kept.map_err(failure("make a file in", &folder))
}
