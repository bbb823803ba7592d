//! Keeps the manual's table of ops true.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use weir_core::DType;
use weir_op::gradient::Gradient;

use crate::kernel_types::{is_unsupported, kernels};

const OPENING: &str = "# Ops

These ops run, eagerly and in graphs. Any other TensorFlow op can be in a graph, but a run that reaches one fails with
`TF_UNIMPLEMENTED`, and the message lists all that it lacks. [Another page](op_differences.md) has the differences from
TensorFlow. A test keeps this page equal to the registry.

- **Types** are those of TensorFlow's CPU kernels, by attribute. An attribute that is not named takes what the op's
  signature allows. `floats` are half, bfloat16, float and double; `ints` have 8 to 64 bits, with and without a sign;
  `complex` is both sizes; and `quantized` are qint8, quint8, qint16, quint16 and qint32.
- **Gradient** is `yes` if the op has a formula, and `stops` if it passes no gradient. A gradient that must go through any
  other op is an error, but calls and control flow are differentiated through.

| Op | Types | Gradient |
| --- | --- | --- |
";

const GROUPS: [(&str, &[DType]); 4] = {
    use DType::*;
    [
        ("floats", &[F16, BF16, F32, F64]),
        ("ints", &[I8, I16, I32, I64, U8, U16, U32, U64]),
        ("complex", &[Complex64, Complex128]),
        ("quantized", &[QI8, QU8, QI16, QU16, QI32]),
    ]
};

#[test]
fn the_manual_lists_every_op() {
    let kernels = kernels();
    let gradients = weir::ops().map(|op| match op.gradient {
        Gradient::Formula(_) => (op.name, "yes"),
        Gradient::Stops => (op.name, "stops"),
        Gradient::Undefined => (op.name, ""),
    });
    let ops: BTreeMap<_, _> =
        gradients.chain(weir::built_in_ops().map(|name| (name, ""))).collect();
    let rows = ops.into_iter().map(|(op, gradient)| {
        let mut types = BTreeMap::<_, BTreeSet<_>>::new();
        for (&attr, dtypes) in kernels.get(op).into_iter().flatten().flatten() {
            let supported = dtypes.iter().filter(|&&dtype| !is_unsupported(op, dtype));
            types.entry(attr).or_default().extend(supported);
        }
        let types = types.into_iter().map(|(attr, types)| format!("{attr}: {}", spell(types)));
        format!("| {op} | {} | {gradient} |\n", Vec::from_iter(types).join("; "))
    });
    let expected: String = [OPENING.to_owned()].into_iter().chain(rows).collect();

    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ops.md");
    fs::write(&fresh, &expected).unwrap();
    let page = fs::read_to_string("../../docs/ops.md").unwrap_or_default();
    assert!(page == expected, "docs/ops.md is stale: replace it with {}", fresh.display());
}

fn spell(mut types: BTreeSet<DType>) -> String {
    let mut words = Vec::new();
    for (word, group) in GROUPS {
        if group.iter().all(|dtype| types.contains(dtype)) {
            types.retain(|dtype| !group.contains(dtype));
            words.push(word);
        }
    }
    let mut rest = Vec::from_iter(types);
    rest.sort_by_key(|dtype| (dtype.name().trim_end_matches(char::is_numeric), dtype.width()));
    words.extend(rest.into_iter().map(DType::name));
    words.join(", ")
}
