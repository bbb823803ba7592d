//! `install`: lays the library out under every name that programs built for TensorFlow ask for.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::project::{Run, cargo, command, root, rust_tool, target};

/// Newer than any stand-alone release, so `ldconfig` prefers our files to those that one left.
const VERSION: &str = "2.21.0";
const LIBRARY: &str = "libtensorflow.so";
/// Programs name these too, and ask them for symbol versions. They have no code, and need ours.
const FRAMEWORK: &str = "libtensorflow_framework.so";
const CC: &str = "libtensorflow_cc.so";

/// Each file of package/, and where it goes with our version filled in.
const DESCRIPTIONS: [(&str, &str); 3] = [
    ("tensorflow.pc", "lib/pkgconfig"),
    ("WeirConfig.cmake", "lib/cmake/Weir"),
    ("WeirConfigVersion.cmake", "lib/cmake/Weir"),
];

/// Installs into target/prefix, where the other chores use the library.
pub fn install_locally() -> Result<PathBuf> {
    let prefix = target("prefix");
    install(&prefix)?;
    Ok(prefix)
}

pub fn install(prefix: &Path) -> Result {
    cargo().args(["build", "--release", "--target-dir"]).arg(root().join("target")).run()?;
    lay_out(&target("release"), prefix)?;
    eprintln!("Installed in {}", prefix.display());
    Ok(())
}

/// Fills `prefix` from the folder in which cargo has `built` the library and the command.
pub fn lay_out(built: &Path, prefix: &Path) -> Result {
    let lib = prefix.join("lib");
    let file = |name| format!("{name}.{VERSION}");
    let link = |name: &str, to: &str| replace(&lib.join(name), |draft| Ok(symlink(to, draft)?));
    let library = lib.join(file(LIBRARY));
    copy(&built.join(LIBRARY), &library)?;
    for name in [FRAMEWORK, CC] {
        replace(&lib.join(file(name)), |draft| link_empty(name, &library, draft))?;
    }
    // Whoever links with only the C++ library's name needs the one that has the code.
    for (name, linked) in [(LIBRARY, LIBRARY), (FRAMEWORK, FRAMEWORK), (CC, LIBRARY)] {
        link(&format!("{name}.2"), &file(name))?;
        link(name, &format!("{linked}.2"))?;
    }
    copy(&seal(&built.join("libtensorflow.a"))?, &lib.join("libtensorflow.a"))?;
    copy(&built.join("weir"), &prefix.join("bin/weir"))?;
    for (name, folder) in DESCRIPTIONS {
        let text = fs::read_to_string(root().join("package").join(name))?;
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        replace(&prefix.join(folder).join(name), |draft| Ok(fs::write(draft, text)?))?;
    }
    copy(&root().join("include"), &prefix.join("include"))
}

fn link_empty(name: &str, library: &Path, output: &Path) -> Result {
    rust_tool("rust-lld")?
        .args(["-flavor", "gnu", "-shared", "--version-script=src/symbol_versions.map"])
        .args([&format!("-soname={name}.2"), "-rpath=$ORIGIN", "-znoexecstack", "--no-as-needed"])
        // GNU ld refuses a library that has versions and no symbol.
        .arg("--defsym=WEIR_empty=0")
        .arg(library)
        .arg("-o")
        .arg(output)
        .run()
}

/// Cargo's `archive` as one object with only our exports, so that its JPEG library and its Rust
/// runtime cannot clash with the program's.
fn seal(archive: &Path) -> Result<PathBuf> {
    let (object, sealed) = (archive.with_file_name("weir.o"), archive.with_extension("sealed.a"));
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    if modified(&sealed) <= modified(archive) {
        let listing = ["--dynamic", "--defined-only", "--format=just-symbols"];
        let exports = command("nm").args(listing).arg(archive.with_extension("so")).output()?;
        let exports = String::from_utf8(exports.stdout)?;
        let each = |option: &str| -> Result<String> {
            let file = archive.with_extension(option);
            let lines = exports.lines().map(|name| format!("--{option}={name}\n"));
            fs::write(&file, String::from_iter(lines))?;
            Ok(format!("@{}", file.display()))
        };
        rust_tool("rust-lld")?
            .args(["-flavor", "gnu", "-r", "--gc-sections", "--force-group-allocation", "-S"])
            .arg(each("undefined")?)
            .args([archive, Path::new("-o"), &object])
            .run()?;
        rust_tool("rust-objcopy")?
            .args(["--strip-unneeded", "--remove-section=.llvm*"])
            .arg(each("keep-global-symbol")?)
            .arg(&object)
            .run()?;
        replace(&sealed, |draft| command("ar").arg("rcsD").args([draft, &object]).run())?;
    }
    Ok(sealed)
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
