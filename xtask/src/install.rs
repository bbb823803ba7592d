//! `install`: lays the library out under every name that programs built for TensorFlow ask for.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::project::{Run, c_compiler, cargo, root, target};

const LIBRARY: &str = "libtensorflow.so.2";
const FRAMEWORK: &str = "libtensorflow_framework.so.2";

/// Each link's name, and the file that it names.
const LINKS: [(&str, &str); 4] = [
    ("libtensorflow.so", LIBRARY),
    ("libtensorflow_cc.so", LIBRARY),
    ("libtensorflow_cc.so.2", LIBRARY),
    ("libtensorflow_framework.so", FRAMEWORK),
];

/// Paths follow the file, so the prefix can be moved.
const PKG_CONFIG: &str = concat!(
    "prefix=${pcfiledir}/../..\n",
    "libdir=${prefix}/lib\n",
    "includedir=${prefix}/include\n\n",
    "Name: Weir\n",
    "Description: A drop-in replacement for TensorFlow's C library\n",
    "Version: 2.21.0-weir.",
    env!("CARGO_PKG_VERSION"),
    "\nLibs: -L${libdir} -ltensorflow\n",
    "Cflags: -I${includedir}\n",
);

/// Installs into target/prefix, where the other chores use the library.
pub fn install_locally() -> Result<PathBuf> {
    let prefix = target("prefix");
    install(&prefix)?;
    Ok(prefix)
}

pub fn install(prefix: &Path) -> Result {
    let build = ["build", "--release", "--package", "libtensorflow", "--target-dir"];
    cargo().args(build).arg(root().join("target")).run()?;

    let lib = prefix.join("lib");
    copy(&target("release/libtensorflow.so"), &lib.join(LIBRARY))?;
    replace(&lib.join(FRAMEWORK), |draft| link_framework(&lib.join(LIBRARY), draft))?;
    for (link, file) in LINKS {
        replace(&lib.join(link), |draft| Ok(symlink(file, draft)?))?;
    }
    replace(&lib.join("pkgconfig/tensorflow.pc"), |draft| Ok(fs::write(draft, PKG_CONFIG)?))?;
    copy(&root().join("include"), &prefix.join("include"))?;
    eprintln!("Installed in {}", prefix.display());
    Ok(())
}

/// Programs name this second library and ask it for symbol versions. It has no code, and needs ours.
fn link_framework(library: &Path, output: &Path) -> Result {
    c_compiler()
        .args(["-shared", "-nostdlib", "-Wl,--version-script=src/symbol_versions.map"])
        .arg(format!("-Wl,-soname,{FRAMEWORK},-rpath,$ORIGIN,-z,noexecstack,--no-as-needed"))
        .arg(library)
        .arg("-o")
        .arg(output)
        .run()
}

/// Copies a file or a folder. An unchanged file keeps its date, so its dependents are not rebuilt.
fn copy(source: &Path, destination: &Path) -> Result {
    if source.is_dir() {
        for entry in fs::read_dir(source)? {
            let name = entry?.file_name();
            copy(&source.join(&name), &destination.join(&name))?;
        }
        return Ok(());
    }
    let contents = fs::read(source).map_err(|error| format!("{}: {error}", source.display()))?;
    if fs::read(destination).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    replace(destination, |draft| Ok(fs::copy(source, draft).map(drop)?))
}

/// Makes a file beside `path` and renames it. Writing in place would crash whoever has it mapped.
fn replace(path: &Path, make: impl FnOnce(&Path) -> Result) -> Result {
    let mut draft = OsString::from(path);
    draft.push(format!(".{}.draft", std::process::id()));
    let attempt = || -> Result {
        fs::create_dir_all(path.parent().ok_or("it is in no folder")?)?;
        make(draft.as_ref())?;
        Ok(fs::rename(&draft, path)?)
    };
    attempt().map_err(|error| format!("cannot install {}: {error}", path.display()).into())
}
