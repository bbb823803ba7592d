//! `clusters` and `bench-clusters`: Weir's tasks and real TensorFlow's, together or side by side.

use std::process::Command;

use crate::Result;
use crate::install::install_locally;
use crate::project::{Run, loopback_only};
use crate::python::Environment;

pub fn clusters(options: &[&str]) -> Result {
    isolated("python_tests.mixed")?.args(options).run()
}

pub fn bench_clusters(options: &[&str]) -> Result {
    isolated("benches.clusters")?.args(options).run()
}

/// Starts a Python module where only loopback exists, because TensorFlow's servers listen on every
/// interface and run whatever they are sent.
fn isolated(module: &str) -> Result<Command> {
    let mut python = loopback_only(Environment::reference()?.program("python"));
    python.args(["-m", module]);
    python.env("TENSORFLOW_PREFIX", install_locally()?);
    python.env("TF_ENABLE_ONEDNN_OPTS", "0").env("TF_CPP_MIN_LOG_LEVEL", "3");
    Ok(python)
}
