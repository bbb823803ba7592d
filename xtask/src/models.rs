//! `models`: exports varied models with real TensorFlow, and checks Weir's answers to them.

use crate::Result;
use crate::install::install_locally;
use crate::project::Run;
use crate::python::Environment;

pub fn models(names: &[&str]) -> Result {
    Environment::reference()?
        .command("python")
        .args(["-m", "python_tests.models"])
        .args(names)
        .env("TENSORFLOW_PREFIX", install_locally()?)
        .run()
}
