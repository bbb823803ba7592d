//! `test-gcs`: TensorFlow I/O's plugin for gs://, against an emulator.

use crate::Result;
use crate::install::install_locally;
use crate::project::{Run, loopback_only};
use crate::python::Environment;

pub fn test_gcs() -> Result {
    let prefix = install_locally()?;
    // Left to itself, the plugin would look for Google's servers and for credentials.
    loopback_only(Environment::tools()?.program("pytest"))
        .arg("python_tests/gcs")
        .env("PYTHONPATH", Environment::gcs()?.packages()?)
        .env("TENSORFLOW_PREFIX", prefix)
        .run()
}
