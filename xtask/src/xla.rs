//! `test-xla` and `bench-xla`: what needs a PJRT plugin.

use std::path::Path;

use crate::Result;
use crate::install::install_locally;
use crate::project::{Run, cargo};
use crate::python::Environment;

/// Replays the recorded cases through the CPU plugin, and runs the C API's tests of it.
pub fn test_xla() -> Result {
    let plugin = Environment::pjrt()?.packages()?.join("xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so");
    cargo()
        .args(["test", "--workspace", "--test", "recorded", "--", "--ignored", "xla::"])
        .env("PJRT_NAMES_AND_LIBRARY_PATHS", format!("cpu:{}", plugin.display()))
        .run()?;
    test_c_api(&install_locally()?)
}

pub fn test_c_api(prefix: &Path) -> Result {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        println!("The tests of XLA are skipped: their plugin is for x86-64 Linux.");
        return Ok(());
    }
    Environment::pjrt()?;
    let mut pytest = Environment::tools()?.command("pytest");
    pytest.arg("python_tests/xla").env("TENSORFLOW_PREFIX", prefix).run()
}

pub fn bench_xla(options: &[&str]) -> Result {
    Environment::pjrt()?;
    if options.contains(&"--gpu") {
        Environment::cuda()?;
    }
    crate::bench::bench_part("xla", options)
}
