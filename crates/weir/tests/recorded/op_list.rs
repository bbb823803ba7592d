//! Keeps the manual's list of ops true.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use weir_op::gradient::Gradient;

const OPENING: &str = "# Ops

These ops run. A star marks those with a gradient formula; calls and control flow are differentiated through.
Any other TensorFlow op can be in a graph, but a run that reaches one fails with `TF_UNIMPLEMENTED`, and the
message lists all that it lacks. A test keeps this page equal to the registry.
";

#[test]
fn the_manual_lists_every_op() {
    let rows = weir::ops().map(|op| (op.name, matches!(op.gradient, Gradient::Formula(_))));
    let ops: BTreeMap<_, _> = rows.chain(weir::built_in_ops().map(|name| (name, false))).collect();
    let mut by_letter = BTreeMap::<_, Vec<_>>::new();
    for (name, has_formula) in ops {
        let star = if has_formula { "\\*" } else { "" };
        by_letter.entry(&name[..1]).or_default().push(format!("{name}{star}"));
    }
    let lines = by_letter.values().map(|names| format!("\n{}\n", names.join(", ")));
    let expected: String = [OPENING.to_owned()].into_iter().chain(lines).collect();

    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ops.md");
    fs::write(&fresh, &expected).unwrap();
    let page = fs::read_to_string("../../docs/ops.md").unwrap_or_default();
    assert!(page == expected, "docs/ops.md is stale: replace it with {}", fresh.display());
}
