//! `races`: the C tests under ThreadSanitizer, which must also see into the standard library.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::project::{Run, cargo, command, root, rust_libraries, target};
use crate::{Result, ctests};

const TARGET: &str = "x86_64-unknown-linux-gnu";

pub fn races(options: &[&str]) -> Result {
    command("rustup").args(["component", "add", "rust-src"]).run()?;
    cargo()
        .args(["build", "--lib", "--package", "libtensorflow", "-Zbuild-std", "--target", TARGET])
        .args(["--config", "profile.dev.package.weir-kernels.opt-level=1", "--target-dir"])
        .arg(target("races"))
        // Sanitizers are not stable yet.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", "-Zsanitizer=thread")
        .run()?;
    let prefix = prefix_for(&target("races").join(TARGET).join("debug/libtensorflow.so"))?;
    // The C compiler's own runtime may be too old for Rust's code.
    let is_runtime = |path: &PathBuf| path.to_string_lossy().ends_with("_rt.tsan.a");
    let mut files = fs::read_dir(rust_libraries()?)?.flatten().map(|entry| entry.path());
    let runtime = files.find(is_runtime).ok_or("this Rust has no ThreadSanitizer")?;
    let define = format!("-DTHREAD_SANITIZER={}", runtime.display());
    ctests::run_in(&ctests::build(&prefix, "races/ctests", &[&define])?, options)
}

fn prefix_for(library: &Path) -> Result<PathBuf> {
    let prefix = target("races/prefix");
    if !prefix.exists() {
        fs::create_dir_all(prefix.join("lib"))?;
        symlink(root().join("include"), prefix.join("include"))?;
        for name in ["libtensorflow.so", "libtensorflow.so.2", "libtensorflow_framework.so"] {
            symlink(library, prefix.join("lib").join(name))?;
        }
    }
    Ok(prefix)
}
