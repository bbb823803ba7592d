//! The table in docs/architecture.md is the law: a crate uses only crates of lower layers.

use std::fs;
use std::path::Path;

const MAP: &str = include_str!("../docs/architecture.md");

fn layer(folder: &str) -> u32 {
    let row = |line: &'static str| {
        let mut cells = line.split('|').skip(1).map(|cell| cell.trim_matches([' ', '`']));
        Some((cells.next()?.parse().ok()?, cells.next()?))
    };
    let covers =
        |name: &str| name.strip_suffix('*').map_or(name == folder, |it| folder.starts_with(it));
    let found = MAP.lines().filter_map(row).find(|(_, name)| covers(name));
    found.unwrap_or_else(|| panic!("docs/architecture.md lacks {folder}")).0
}

#[test]
fn each_crate_uses_only_lower_layers() {
    let (crates, mut edges) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("crates"), 0);
    for entry in fs::read_dir(crates).unwrap().map(Result::unwrap) {
        let user = format!("crates/{}", entry.file_name().display());
        let manifest = fs::read_to_string(entry.path().join("Cargo.toml")).unwrap();
        let lines = manifest.lines().take_while(|line| *line != "[dev-dependencies]");
        for name in lines
            .filter(|line| line.starts_with("weir"))
            .filter_map(|it| it.split(['.', ' ']).next())
        {
            let used = format!("crates/{}", name.trim_start_matches("weir-"));
            assert!(layer(&used) < layer(&user), "{user} must not use {used}");
            edges += 1;
        }
    }
    assert!(edges > 100, "only {edges} dependencies were found");
}
