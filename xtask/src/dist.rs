//! `dist`: a tarball and a wheel for each kind of CPU, in target/dist.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::install::lay_out;
use crate::project::{Run, add_rust_target, command, root, target};
use crate::python::Environment;

const CPUS: [&str; 2] = ["x86_64", "aarch64"];
/// The oldest that Rust's standard library runs on.
const GLIBC: &str = "2.17";

pub fn dist(cpus: &[&str]) -> Result {
    if let Some(other) = cpus.iter().find(|cpu| !CPUS.contains(cpu)) {
        return Err(format!("`{other}` is not one of {}", CPUS.join(", ")).into());
    }
    let tools = Environment::dist()?;
    if cpus.is_empty() { &CPUS } else { cpus }.iter().try_for_each(|cpu| package(cpu, &tools))
}

fn package(cpu: &str, tools: &Environment) -> Result {
    let (triple, output) = (format!("{cpu}-unknown-linux-gnu"), target("dist"));
    if cpu == "x86_64" && command("nasm").arg("--version").output().is_err() {
        return Err("nasm is missing, and without it JPEG decoding would be slow".into());
    }
    add_rust_target(&triple)?;
    tools
        .command("cargo-zigbuild")
        .args(["zigbuild", "--release", "--locked", "--target", &format!("{triple}.{GLIBC}")])
        .args(["--config", "profile.release.strip = true", "--target-dir"])
        .arg(target("cross"))
        .env("CARGO_ZIGBUILD_PYTHON_PATH", tools.program("python"))
        .run()?;

    let (built, prefix) = (target(&format!("cross/{triple}/release")), output.join(cpu));
    if prefix.exists() {
        fs::remove_dir_all(&prefix)?;
    }
    lay_out(&built, &prefix)?;
    fs::copy(root().join("LICENSE"), prefix.join("LICENSE"))?;
    let licences = prefix.join("THIRD_PARTY_TF_C_LICENSES");
    tools.command("python").args(["package/licences.py", &triple]).arg(licences).run()?;
    let tarball = output.join(format!("weir-{}-linux-{cpu}.tar.gz", env!("CARGO_PKG_VERSION")));
    archive(&prefix, &tarball)?;
    tools
        .command("hatchling")
        .args(["build", "--target", "wheel", "--directory"])
        .arg(&output)
        .env("WEIR_WHEEL_LIBRARY", built.join("libtensorflow.so"))
        .env("WEIR_WHEEL_TARGET", format!("{triple}.{GLIBC}"))
        .run()?;
    eprintln!("Made {} and its wheel", tarball.display());
    Ok(())
}

/// It has no entries for folders, so unpacking it changes none that are there.
fn archive(prefix: &Path, tarball: &Path) -> Result {
    let files =
        command("find").arg(prefix).args(["!", "-type", "d", "-printf", "%P\n"]).output()?;
    let files = String::from_utf8(files.stdout)?;
    let mut files = Vec::from_iter(files.lines());
    files.sort_unstable();
    let list = prefix.with_extension("files");
    fs::write(&list, files.join("\n"))?;
    command("tar")
        .args(["--create", "--gzip", "--owner=0", "--group=0", "--mode=go-w,a+rX", "--file"])
        .args([tarball, Path::new("--directory"), prefix, Path::new("--files-from"), &list])
        .run()
}
