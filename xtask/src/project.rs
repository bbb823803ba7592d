//! Where the project's files are, and how a chore runs another program.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}

/// A path in the folder for everything that is built or downloaded.
pub fn target(path: &str) -> PathBuf {
    root().join("target").join(path)
}

/// A command that runs in the repository's root.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // Cargo points this at debug builds for us, where a child could find the wrong libtensorflow.
    command.current_dir(root()).env_remove("LD_LIBRARY_PATH");
    command
}

/// A command that runs in a network namespace of its own, where only loopback exists.
pub fn loopback_only(program: impl AsRef<OsStr>) -> Command {
    let (mut unshare, script) = (command("unshare"), r#"ip link set lo up && exec "$@""#);
    unshare.args(["--map-root-user", "--net", "sh", "-c", script, "sh"]).arg(program);
    unshare
}

pub fn cargo() -> Command {
    command(env::var_os("CARGO").unwrap_or("cargo".into()))
}

pub fn c_compiler() -> Command {
    command(env::var_os("CC").unwrap_or("cc".into()))
}

/// The folder that `rustc --print` gives for `what`.
fn rust_folder(what: &str) -> Result<PathBuf> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let printed = command(rustc).args(["--print", what]).output()?;
    Ok(String::from_utf8(printed.stdout)?.trim().into())
}

/// Where Rust keeps the libraries that it links into this machine's programs.
pub fn rust_libraries() -> Result<PathBuf> {
    rust_folder("target-libdir")
}

/// One of the LLVM tools that come with Rust. They work on any target's files.
pub fn rust_tool(name: &str) -> Result<Command> {
    let mut tool = command(rust_libraries()?.with_file_name("bin").join(name));
    tool.env("LD_LIBRARY_PATH", rust_folder("sysroot")?.join("lib"));
    Ok(tool)
}

/// Installs Rust's standard library for a target, unless it is there.
pub fn add_rust_target(target: &str) -> Result {
    command("rustup").args(["target", "add", target]).run()
}

pub trait Run {
    /// Shows the command, runs it, and fails unless it succeeds.
    fn run(&mut self) -> Result;
}

impl Run for Command {
    fn run(&mut self) -> Result {
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let line = line.replace(&format!("{}/", root().display()), "");
        eprintln!("$ {line}");
        let status = self.status().map_err(|error| format!("cannot start `{line}`: {error}"))?;
        if status.success() { Ok(()) } else { Err(format!("`{line}` failed ({status})").into()) }
    }
}
