//! `test`: the Rust tests, then the C and Python tests against the installed library.

use crate::Result;
use crate::dist::dist;
use crate::install::install_locally;
use crate::project::{Run, cargo, target};
use crate::python::Environment;

pub fn test() -> Result {
    let tools = Environment::tools()?;
    cargo().args(["test", "--workspace"]).run()?;

    let prefix = install_locally()?;
    let build = target("ctests");
    let define_prefix = format!("-DTENSORFLOW_PREFIX={}", prefix.display());
    tools.command("cmake").args(["-S", ".", &define_prefix, "-B"]).arg(&build).run()?;
    tools.command("cmake").arg("--build").arg(&build).arg("--parallel").run()?;
    let options = ["--output-on-failure", "--no-tests=error", "--test-dir"];
    tools.command("ctest").args(options).arg(&build).run()?;

    let suites = ["python_tests", "--ignore=python_tests/live", "--ignore=python_tests/packages"];
    let mut pytest = tools.command("pytest");
    pytest.args(suites).args(["--ignore=python_tests/mixed", "--ignore=python_tests/xla"]);
    pytest.arg("--ignore=python_tests/gcs");
    pytest.env("TENSORFLOW_PREFIX", &prefix).run()?;
    crate::xla::test_c_api(&prefix)
}

/// `test-packages`: installs what `dist` makes, and the repository itself, as users would.
pub fn test_packages(options: &[&str]) -> Result {
    dist(&[])?;
    let mut pytest = Environment::tools()?.command("pytest");
    pytest.args(["--verbose", "python_tests/packages"]).args(options).run()
}
