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
        // This stands in for building the JPEG library, which would need the target's C compiler.
        let no_jpeg = format!("target.{target}.jpeg.rustc-link-lib = []");
        cargo()
            .args(["clippy", "--target", target, "--config", &no_jpeg, "--", "-D", "warnings"])
            .run()?;
    }
    Ok(())
}
