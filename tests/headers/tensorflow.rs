//! Has the C compiler compare our headers with the facts that `tools/record_abi.py` recorded.

use std::collections::BTreeSet;
use std::fs;

use crate::common::{compile, declared, files, root};
use crate::generate::headers;

const FACTS: &str = include_str!("tensorflow.tsv");
/// How many TensorFlow declares, apart from those that plugins define.
const FUNCTIONS: usize = 646;

fn include_paths() -> Vec<String> {
    let relative = |path: std::path::PathBuf| {
        path.strip_prefix(root().join("include")).unwrap().display().to_string()
    };
    headers().into_iter().map(relative).collect()
}

/// The header, name and value of each fact of one kind.
fn facts(kind: &str) -> impl Iterator<Item = [&'static str; 3]> {
    FACTS.lines().filter_map(move |line| {
        let columns: Vec<_> = line.split('\t').collect();
        (columns[0] == kind).then(|| [columns[1], columns[2], columns[3]])
    })
}

#[test]
fn each_header_compiles_alone_as_c99_and_cxx() {
    for header in include_paths() {
        let source = format!("#include \"{header}\"\n#include \"{header}\"\nint not_empty;\n");
        compile("alone.c", "c", "c99", &source);
        compile("alone.cc", "c++", "c++11", &source);
    }
}

#[test]
fn signatures_are_tensorflows() {
    let mut checked = 0;
    for header in include_paths() {
        // C++ refuses a second `extern "C"` declaration with any other type, even another enum.
        let mut source = format!("#include \"{header}\"\nextern \"C\" {{\n");
        for name in declared(&root().join("include").join(&header)) {
            match facts("function").find(|[_, known, _]| *known == name) {
                Some([home, _, prototype]) => {
                    assert_eq!(home, header, "{name} is in the wrong header");
                    source += &format!("{prototype};\n");
                    checked += 1;
                }
                None => assert!(name.starts_with("WEIR_"), "TensorFlow has no {name}"),
            }
        }
        compile("signatures.cc", "c++", "c++11", &(source + "}\n"));
    }
    assert!(checked >= FUNCTIONS, "only {checked} declarations were found");
}

#[test]
fn constants_and_layouts_are_tensorflows() {
    let mut source: String =
        include_paths().iter().map(|header| format!("#include \"{header}\"\n")).collect();
    for [_, expression, value] in facts("value") {
        source += &format!("static_assert({expression} == {value}, \"{expression}\");\n");
    }
    assert!(source.contains("TF_FLOAT == 1") && source.contains("TF_Output, index)"));
    compile("values.cc", "c++", "c++11", &source);
}

#[test]
fn nested_includes_and_guards_are_tensorflows() {
    for header in include_paths() {
        let mut source = format!("#include \"{header}\"\n");
        for [.., guard] in facts("guard").filter(|[home, ..]| *home == header) {
            source += &format!("#ifndef {guard}\n#error {header} must define {guard}\n#endif\n");
        }
        compile("guards.cc", "c++", "c++11", &source);
    }
}

#[test]
fn each_of_tensorflows_functions_is_declared_and_tested() {
    let plugins_define = ["TF_InitGraph", "TF_InitKernel", "TF_InitPlugin"];
    let mut theirs: BTreeSet<_> = facts("function").map(|[_, name, _]| name).collect();
    theirs.retain(|name| !plugins_define.contains(name));
    assert_eq!(theirs.len(), FUNCTIONS);

    let ours: BTreeSet<_> = headers().iter().flat_map(|header| declared(header)).collect();
    // `arguments` calls every function but asserts no effect, and CI runs none of the others.
    let not_counted = ["arguments", "live", "mixed", "gcs", "packages", "__pycache__"];
    let mut tests = [files(&root().join("ctests")), files(&root().join("python_tests"))].concat();
    tests.retain(|path| {
        !not_counted
            .iter()
            .any(|part| path.strip_prefix(root()).unwrap().iter().any(|it| it == *part))
    });
    let text: String = tests.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let named: BTreeSet<_> = text.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    theirs.retain(|name| !ours.contains(*name) || !named.contains(name));
    assert!(theirs.is_empty(), "not declared, or not tested: {theirs:?}");
}
