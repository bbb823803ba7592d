//! Specs against the catalog, and cut short at every place.

use weir_core::Code;
use weir_graph::signature::catalog;

use super::*;

fn spec(name: &str, attrs: &[&str], inputs: &[&str], outputs: &[&str]) -> OpSpec {
    let owned = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
    let outline = Signature { name: name.into(), ..Default::default() };
    OpSpec { outline, attrs: owned(attrs), inputs: owned(inputs), outputs: owned(outputs) }
}

#[test]
fn specs_give_the_signatures_that_tensorflow_has() {
    let index = "Tidx: {int32, int64} = DT_INT32";
    let flags = ["validate_shape: bool = true", "use_locking : bool=true"];
    let specs = [
        spec(
            "ConcatV2",
            &["N: int >= 2", "T: type", index],
            &["values: N * T", "axis: Tidx"],
            &["output: T"],
        ),
        spec(
            "Assign",
            &["T: type", flags[0], flags[1]],
            &["ref: Ref(T)", "value: T"],
            &["output_ref: Ref( T )"],
        ),
        spec("IdentityN", &["T: list(type)"], &["input: T"], &["output: T"]),
        spec(
            "Sum",
            &["keep_dims: bool = false", "T: numbertype", index],
            &["input: T", "reduction_indices: Tidx"],
            &["output: T"],
        ),
        spec("ReadVariableOp", &["dtype: type"], &["resource: resource"], &["value: dtype"]),
        spec(
            "Placeholder",
            &["dtype: type", "shape: shape = { unknown_rank: true }"],
            &[],
            &["output: dtype"],
        ),
        spec(
            "Squeeze",
            &["T: type", "squeeze_dims: list(int) >= 0 = []"],
            &["input: T"],
            &["output: T"],
        ),
        spec(
            "StringLength",
            &[r#"unit: {'BYTE', "UTF8_CHAR"} = 'BYTE'"#],
            &["input: string"],
            &["output: int32"],
        ),
    ];
    for mut spec in specs {
        let known = catalog::find(&spec.outline.name).unwrap();
        spec.outline.allows_uninitialized_input = known.allows_uninitialized_input;
        assert_eq!(spec.signature().unwrap(), **known);
    }
}

#[test]
fn every_piece_of_a_spec_is_read_or_refused() {
    let attrs = [r"mode: list({'a\'', 'é',}) >= 1 = ['é']", "T: {realnumbertype, bool} = DT_BOOL"];
    assert!(spec("Op", &attrs, &["x: Ref(T)"], &[]).signature().is_ok());
    for whole in attrs.into_iter().chain(["x: Ref(N * T)"]) {
        for (cut, _) in whole.char_indices() {
            for piece in [&whole[..cut], &whole[cut..]] {
                for spec in [spec("Op", &[piece], &[], &[]), spec("Op", &attrs, &[piece], &[])] {
                    assert!(
                        spec.signature().err().is_none_or(|it| it.code() == Code::InvalidArgument)
                    );
                }
            }
        }
    }
}
