//! `check-targets`: type-checks the library and the command for systems that are not this one.

use crate::Result;
use crate::project::{Run, add_rust_target, cargo};

const TARGETS: [&str; 5] = [
    "aarch64-apple-darwin",
    "aarch64-unknown-linux-gnu",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-unknown-linux-musl",
];

pub fn check_targets(targets: &[&str]) -> Result {
    for target in if targets.is_empty() { &TARGETS } else { targets } {
        add_rust_target(target)?;
        // These stand in for building the JPEG and TLS libraries, which would need the target's C compiler.
        let no_jpeg = format!("target.{target}.jpeg.rustc-link-lib = []");
        let no_ring = format!("target.{target}.ring_core_0_17_14_.rustc-link-lib = []");
        cargo()
            .args(["clippy", "--target", target, "--config", &no_jpeg, "--config", &no_ring])
            .args(["--", "-D", "warnings"])
            .run()?;
    }
    Ok(())
}
