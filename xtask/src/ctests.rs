//! The C tests, and their long forms: `valgrind` and `soak`.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::install::install_locally;
use crate::project::{Run, command, target};
use crate::python::Environment;

/// Runs them on the library in `prefix`. The `options` go to CTest.
pub fn run(prefix: &Path, options: &[&str]) -> Result {
    run_in(&build(prefix, "ctests", &[])?, options)
}

pub fn run_in(build: &Path, options: &[&str]) -> Result {
    let mut ctest = Environment::tools()?.command("ctest");
    ctest.args(["--output-on-failure", "--no-tests=error", "--test-dir"]).arg(build);
    ctest.args(options).run()
}

pub fn valgrind() -> Result {
    command("valgrind").arg("--version").run()?;
    run(&install_locally()?, &["--build-config", "memcheck", "--tests-regex", "^memcheck"])
}

pub fn soak(minutes: &str) -> Result {
    minutes.parse::<u16>().map_err(|_| format!("`{minutes}` is no number of minutes"))?;
    command(build(&install_locally()?, "ctests", &[])?.join("ctests/soak")).arg(minutes).run()
}

/// Builds them in the `folder` of target/, with these further `defines` for CMake.
pub fn build(prefix: &Path, folder: &str, defines: &[&str]) -> Result<PathBuf> {
    let (tools, build) = (Environment::tools()?, target(folder));
    let define_prefix = format!("-DTENSORFLOW_PREFIX={}", prefix.display());
    tools
        .command("cmake")
        .args(["-S", ".", &define_prefix, "-B"])
        .arg(&build)
        .args(defines)
        .run()?;
    tools.command("cmake").arg("--build").arg(&build).arg("--parallel").run()?;
    Ok(build)
}
