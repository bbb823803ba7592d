//! Makes each header from its module. With `WEIR_UPDATE_HEADERS` set, it rewrites stale ones.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, fs};

use crate::common::{files, root};

const C_BLOCK: &str = " ```c";

/// How the pointer types of `src/ffi` are spelled for cbindgen.
const SPELLINGS: [(&str, &str); 7] = [
    ("Text::NULL", "null()"),
    ("Counted<", "NonNull<"),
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
            for (path, header) in stale() {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, header).unwrap();
            }
        });
    }
    files(&root().join("include"))
}

#[test]
fn headers_are_fresh() {
    headers();
    let stale: Vec<_> = stale().map(|(path, _)| path).collect();
    assert!(stale.is_empty(), "run `cargo xtask headers`: {stale:?} changed");
}

/// Each header that differs from its module, with what it should say.
fn stale() -> impl Iterator<Item = (PathBuf, String)> {
    let modules = files(&root().join("src")).into_iter().filter_map(|file| Module::at(&file));
    let fresh =
        modules.map(|module| (root().join("include").join(module.header()), module.generate()));
    fresh.filter(|(path, header)| fs::read_to_string(path).ok().as_ref() != Some(header))
}

/// A module whose opening comment has a block of C.
struct Module {
    /// The path below `src`, such as `eager/c_api`.
    name: String,
    /// The module's own file, then those of its children.
    sources: Vec<String>,
}

impl Module {
    fn at(file: &Path) -> Option<Self> {
        let source = fs::read_to_string(file).unwrap();
        opening_comment(&source).find(|line| *line == C_BLOCK)?;
        let path =
            if file.ends_with("mod.rs") { file.parent()?.into() } else { file.with_extension("") };
        let children = if path.is_dir() { files(&path) } else { Vec::new() };
        let children = children.iter().filter(|child| *child != file);
        let mut sources = vec![source];
        sources.extend(children.map(|child| fs::read_to_string(child).unwrap()));
        Some(Self { name: path.strip_prefix(root().join("src")).ok()?.to_str()?.into(), sources })
    }

    /// The path that programs include. Our additions keep out of TensorFlow's folder.
    fn header(&self) -> String {
        let folder = if self.name.starts_with("weir/") { "" } else { "tensorflow/c/" };
        format!("{folder}{}.h", self.name)
    }

    fn generate(&self) -> String {
        let guard = self.header().to_uppercase().replace(['/', '.'], "_") + "_";
        let comment: Vec<_> = opening_comment(&self.sources[0]).collect();
        let mut parts = comment.split(|line| *line == C_BLOCK);
        let summary: String =
            parts.next().unwrap().iter().map(|line| format!("//{line}\n")).collect();

        let mut config = cbindgen::Config::from_file(root().join("cbindgen.toml")).unwrap();
        config.header =
            Some(format!("{summary}// Made by `cargo xtask headers` from src/{}.", self.name));
        config.after_includes = parts.next().map(c_block);
        config.trailer = parts.next().map(c_block);
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{guard}.rs"));
        config.include_guard = Some(guard);
        fs::write(&scratch, flatten(&self.sources)).unwrap();
        let bindings = cbindgen::Builder::new().with_config(config).with_src(scratch).generate();
        let mut header = Vec::new();
        bindings.unwrap().write(&mut header);
        String::from_utf8(header).unwrap()
    }
}

fn opening_comment(source: &str) -> impl Iterator<Item = &str> {
    source.lines().map_while(|line| line.strip_prefix("//!"))
}

/// The comment's `lines` up to the end of their block.
fn c_block(lines: &[&str]) -> String {
    let block = lines.iter().take_while(|line| **line != " ```");
    block.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

/// One file with the items of all `sources`.
fn flatten(sources: &[String]) -> String {
    let others = ["//!", "mod ", "pub mod ", "pub(crate) mod "];
    let is_item = |line: &&str| !others.iter().any(|start| line.starts_with(start));
    let lines: Vec<_> = sources.iter().flat_map(|source| source.lines()).filter(is_item).collect();
    SPELLINGS.iter().fold(lines.join("\n"), |text, (ours, plain)| text.replace(ours, plain))
}
