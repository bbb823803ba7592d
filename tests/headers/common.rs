//! What the tests of the headers and of the built library share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every file below `folder`, sorted.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    all.sort();
    all
}

/// The output of a command that must succeed.
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The functions that a header says the library exports.
pub fn declared(header: &Path) -> Vec<String> {
    let text = fs::read_to_string(header).unwrap();
    let heads = text.split("\nTF_CAPI_EXPORT").skip(1).filter_map(|rest| rest.split('(').next());
    heads.filter_map(|head| head.rsplit([' ', '*', '\n']).next()).map(String::from).collect()
}

/// Checks `source` against our headers, as `language` in `standard`.
pub fn compile(name: &str, language: &str, standard: &str, source: &str) {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&file, source).unwrap();
    let mut build = cc::Build::new();
    build.target(env!("TARGET")).host(env!("TARGET")).opt_level(0).cargo_metadata(false);
    let mut compiler = build.get_compiler().to_command();
    compiler.args(["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-pedantic", "-x", language]);
    output(
        compiler.arg(format!("-std={standard}")).arg("-I").arg(root().join("include")).arg(file),
    );
}
