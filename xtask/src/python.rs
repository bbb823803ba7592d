//! Virtual environments under target/venv, filled from the pinned lists in requirements/.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::project::{Run, command, root, target};

pub struct Environment {
    folder: PathBuf,
}

impl Environment {
    /// CMake, pytest and the linters.
    pub fn tools() -> Result<Self> {
        Self::prepare("tools")
    }

    /// Real TensorFlow and the benchmark's peers.
    pub fn reference() -> Result<Self> {
        Self::prepare("reference")
    }

    /// Zig, which compiles and links for other systems, and the wheel's builder.
    pub fn dist() -> Result<Self> {
        Self::prepare("dist")
    }

    /// The PJRT plugin for the CPU.
    pub fn pjrt() -> Result<Self> {
        Self::prepare("pjrt")
    }

    /// The PJRT plugin for NVIDIA GPUs, and the libraries that it needs.
    pub fn cuda() -> Result<Self> {
        Self::prepare("cuda")
    }

    /// The filesystem plugin for gs://, and an emulator of its service.
    pub fn gcs() -> Result<Self> {
        Self::prepare("gcs")
    }

    /// Where the packages are.
    pub fn packages(&self) -> Result<PathBuf> {
        let python = fs::read_dir(self.folder.join("lib"))?.next().ok_or("lib/ is empty")??;
        Ok(python.path().join("site-packages"))
    }

    /// The program of this name that is installed here.
    pub fn program(&self, name: &str) -> PathBuf {
        self.folder.join("bin").join(name)
    }

    /// A command for one of the programs installed here.
    pub fn command(&self, program: &str) -> Command {
        let mut command = command(self.program(program));
        // oneDNN changes TensorFlow's rounding from one CPU to the next.
        command.env("TF_ENABLE_ONEDNN_OPTS", "0").env("TF_CPP_MIN_LOG_LEVEL", "2");
        command
    }

    fn prepare(name: &str) -> Result<Self> {
        let environment = Self { folder: target("venv").join(name) };
        let requirements = root().join(format!("requirements/{name}.txt"));
        let installed = environment.folder.join("requirements.txt");

        // Two chores may start at once, and only one may install.
        fs::create_dir_all(target("venv"))?;
        let lock = File::create(environment.folder.with_extension("lock"))?;
        lock.lock()?;
        if fs::read(&installed).ok() != Some(fs::read(&requirements)?) {
            command("python3").args(["-m", "venv", "--clear"]).arg(&environment.folder).run()?;
            let options = ["install", "--quiet", "--no-deps", "--no-compile", "--requirement"];
            environment.command("pip").args(options).arg(&requirements).run()?;
            fs::copy(&requirements, &installed)?;
        }
        Ok(environment)
    }
}
