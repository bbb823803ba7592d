//! `loom`: tries the interleavings of the thread pool and of the fork shield.

use crate::Result;
use crate::project::{Run, cargo, target};

pub fn loom() -> Result {
    let package = ["test", "--locked", "--manifest-path", "crates/kernels/loom/Cargo.toml"];
    cargo().args(package).arg("--target-dir").arg(target("loom")).run()
}
