//! `test-neon`: builds the kernels' tests for 64-bit Arm Linux, and runs them under qemu-user.

use crate::Result;
use crate::project::{Run, add_rust_target, cargo, command};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const LINKER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: &str = "qemu-aarch64";
const DEBIAN_PACKAGES: &str = "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user";

pub fn test_neon(filters: &[&str]) -> Result {
    for program in [LINKER, EMULATOR] {
        if command(program).arg("--version").output().is_err() {
            return Err(
                format!("{program} is missing; on Debian, install {DEBIAN_PACKAGES}").into()
            );
        }
    }
    add_rust_target(TARGET)?;
    let settings = [
        format!("target.{TARGET}.linker = '{LINKER}'"),
        format!("target.{TARGET}.runner = '{EMULATOR}'"),
        // The emulator then needs no Arm C library of its own.
        format!("target.{TARGET}.rustflags = '-C target-feature=+crt-static'"),
    ];
    cargo()
        .args(["test", "--package", "weir-kernels", "--lib", "--target", TARGET])
        .args(settings.iter().flat_map(|setting| ["--config", setting]))
        .arg("--")
        .args(filters)
        .run()
}
