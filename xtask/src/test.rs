//! `test`: the Rust tests, then the C and Python tests against the installed library.

use crate::dist::dist;
use crate::install::install_locally;
use crate::project::{Run, cargo};
use crate::python::Environment;
use crate::{Result, ctests};

pub fn test() -> Result {
    let tools = Environment::tools()?;
    cargo().args(["test", "--workspace"]).run()?;

    let prefix = install_locally()?;
    ctests::run(&prefix, &[])?;

    // `xla` comes below, once its plugin is installed. The others have commands of their own.
    let apart = ["gcs", "live", "mixed", "packages", "xla"];
    let mut pytest = tools.command("pytest");
    pytest.arg("python_tests").args(apart.map(|suite| format!("--ignore=python_tests/{suite}")));
    pytest.env("TENSORFLOW_PREFIX", &prefix).run()?;
    crate::xla::test_c_api(&prefix)
}

/// `test-packages`: installs what `dist` makes, and the repository itself, as users would.
pub fn test_packages(options: &[&str]) -> Result {
    dist(&[])?;
    let mut pytest = Environment::tools()?.command("pytest");
    pytest.args(["--verbose", "python_tests/packages"]).args(options).run()
}
