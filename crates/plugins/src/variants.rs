//! Sums and zeros of lists and optionals, where a plugin does the arithmetic on the tensors inside.

use weir_core::{DType, Object, Result, Tensor, VariantParts, ensure};
use weir_ops_state::assemble_variant;

const MAX_NESTING: usize = 100;

/// Gives a tensor of the type and shape of its arguments, which all have the same.
pub type Leaf<'a> = &'a dyn Fn(&[&Tensor]) -> Result<Tensor>;

/// The sum of `terms`, of which there is at least one. `add` gets two tensors at a time.
pub fn sum(terms: &[Tensor], add: Leaf<'_>) -> Result<Tensor> {
    let plus = |sum: Tensor, term: &Tensor| {
        combine(&[&sum, term], add, &|it| it[0].plus_variants(it[1]), 0)
    };
    terms[1..].iter().try_fold(terms[0].clone(), plus)
}

pub fn zeros_like(tensor: &Tensor, zeros: Leaf<'_>) -> Result<Tensor> {
    combine(&[tensor], zeros, &|it| it[0].zeros_like(), 0)
}

/// `own` serves for variants that cannot be taken apart, or whose parts do not pair up.
fn combine(tensors: &[&Tensor], leaf: Leaf<'_>, own: Leaf<'_>, depth: usize) -> Result<Tensor> {
    ensure!(depth < MAX_NESTING, "variants are nested more than {MAX_NESTING} deep");
    let first = tensors[0];
    for other in tensors {
        ensure!(
            (first.dtype(), first.dims()) == (other.dtype(), other.dims()),
            "cannot add {first:?} and {other:?}"
        );
    }
    if first.dtype() != DType::Variant {
        return leaf(tensors);
    }
    let parts = |tensor: &&Tensor| match tensor.cells::<Object>().ok()? {
        [only] => only.opaque().ok()?.parts().ok(),
        _ => None,
    };
    let all: Option<Vec<VariantParts>> = tensors.iter().map(parts).collect();
    let form = |it: &VariantParts| (it.type_name.clone(), it.metadata.clone(), it.tensors.len());
    let Some(all) = all.filter(|all| all.iter().all(|it| form(it) == form(&all[0]))) else {
        return own(tensors);
    };
    let (type_name, metadata, len) = form(&all[0]);
    let inner =
        |at| combine(&Vec::from_iter(all.iter().map(|it| &it.tensors[at])), leaf, own, depth + 1);
    let whole =
        VariantParts { type_name, metadata, tensors: (0..len).map(inner).collect::<Result<_>>()? };
    let Some(object) = assemble_variant(whole) else { return own(tensors) };
    let mut result = Tensor::zeros(DType::Variant, first.dims())?;
    result.cells_mut()?[0] = object?;
    Ok(result)
}
