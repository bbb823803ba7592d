//! Makes each header from its module. With `WEIR_UPDATE_HEADERS` set, it rewrites stale ones.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, fs};

use crate::common::{files, root};

const MODULES: [&str; 7] = [
    "tf_status",
    "tf_buffer",
    "tf_datatype",
    "tf_tensor",
    "tf_tstring",
    "c_api",
    "c_api_experimental",
];

/// How the pointer types of `src/ffi` are spelled for cbindgen.
const SPELLINGS: [(&str, &str); 5] = [
    ("Shared<", "NonNull<"),
    ("Out<", "NonNull<"),
    (": Text", ": *const c_char"),
    ("*mut Text", "*mut *const c_char"),
    ("*const Text", "*const *const c_char"),
];

/// Every header, after an update if one was asked for.
pub fn headers() -> Vec<PathBuf> {
    static UPDATE: Once = Once::new();
    if env::var_os("WEIR_UPDATE_HEADERS").is_some() {
        UPDATE.call_once(|| {
            for module in MODULES.into_iter().filter(|module| is_stale(module)) {
                fs::write(header_path(module), generate(module)).unwrap();
            }
        });
    }
    files(&root().join("include"))
}

#[test]
fn headers_are_fresh() {
    headers();
    let stale: Vec<_> = MODULES.into_iter().filter(|module| is_stale(module)).collect();
    assert!(stale.is_empty(), "run `cargo xtask headers`: {stale:?} changed");
}

fn header_path(module: &str) -> PathBuf {
    root().join(format!("include/tensorflow/c/{module}.h"))
}

fn is_stale(module: &str) -> bool {
    fs::read_to_string(header_path(module)).ok() != Some(generate(module))
}

fn generate(module: &str) -> String {
    let folder = root().join("src").join(module);
    let mut sources =
        if folder.is_dir() { files(&folder) } else { vec![folder.with_extension("rs")] };
    sources.sort_by_key(|path| !path.ends_with("mod.rs"));
    let sources: Vec<_> = sources.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let (summary, opening) = front_matter(&sources[0]);

    let mut config = cbindgen::Config::from_file(root().join("cbindgen.toml")).unwrap();
    config.header = Some(format!("{summary}// Made by `cargo xtask headers` from src/{module}."));
    config.include_guard = Some(format!("TENSORFLOW_C_{}_H_", module.to_uppercase()));
    config.after_includes = Some(opening.trim_end().into());
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{module}.rs"));
    fs::write(&scratch, flatten(&sources)).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(scratch).generate();
    let mut header = Vec::new();
    bindings.unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

/// A module's opening comment: its prose as a C comment, and its block of C.
fn front_matter(source: &str) -> (String, String) {
    let lines = source.lines().map_while(|line| line.strip_prefix("//!"));
    let mut lines = lines.filter(|line| *line != " ```");
    let prose = lines.by_ref().take_while(|line| *line != " ```c");
    let summary = prose.map(|line| format!("//{line}\n")).collect();
    (summary, lines.map(|line| format!("{}\n", line.strip_prefix(' ').unwrap_or(line))).collect())
}

/// One file with the items of all `sources`.
fn flatten(sources: &[String]) -> String {
    let is_item = |line: &&str| !["//!", "mod ", "pub mod "].iter().any(|x| line.starts_with(x));
    let lines: Vec<_> = sources.iter().flat_map(|source| source.lines()).filter(is_item).collect();
    SPELLINGS.iter().fold(lines.join("\n"), |text, (ours, plain)| text.replace(ours, plain))
}
