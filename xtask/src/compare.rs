//! `compare`: the slow tests, which run real TensorFlow beside the installed library.

use crate::Result;
use crate::install::install_locally;
use crate::project::Run;
use crate::python::Environment;

pub fn compare(options: &[&str]) -> Result {
    Environment::reference()?
        .command("pytest")
        .args(["--verbose", "python_tests/live"])
        .args(options)
        .env("TENSORFLOW_PREFIX", install_locally()?)
        .run()
}
