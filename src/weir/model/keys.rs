//! Finds what the host's arrays of keys stand for.

use std::ffi::c_int;

use weir::{Call, Parameter, listed};
use weir_core::{Result, Tensor, ensure};

use crate::ffi::{Shared, Text, array, texts};
use crate::tf_tensor::TF_Tensor;

/// The position of each given input, and a value for every input of the signature.
///
/// # Safety
/// Each array is null or has `count` elements.
pub unsafe fn inputs(
    call: &Call<'_>,
    keys: *const Text,
    values: *const Shared<TF_Tensor>,
    count: c_int,
) -> Result<(Vec<usize>, Vec<Tensor>)> {
    let (all, find) = (&call.signature.inputs, |key: &str| call.signature.input(key));
    // SAFETY: The caller promises the elements.
    let (positions, values) =
        unsafe { (positions("input", all, keys, count, find)?, array(values, count, "inputs")?) };
    let values = values.iter().map(|value| value.required("an input")?.value());
    let values = values.collect::<Result<Vec<_>>>()?;
    let arguments = call.arguments(positions.iter().copied().zip(values))?;
    Ok((positions, arguments))
}

/// The position of each wanted output.
///
/// # Safety
/// `keys` is null or has `count` elements.
pub unsafe fn outputs(call: &Call<'_>, keys: *const Text, count: c_int) -> Result<Vec<usize>> {
    let find = |key: &str| call.signature.output(key);
    // SAFETY: The caller promises the elements.
    unsafe { positions("output", &call.signature.outputs, keys, count, find) }
}

/// # Safety
/// `keys` is null or has `count` elements.
unsafe fn positions(
    role: &str,
    all: &[Parameter],
    keys: *const Text,
    count: c_int,
    find: impl Fn(&str) -> Result<usize>,
) -> Result<Vec<usize>> {
    if keys.is_null() && count != 0 {
        ensure!(
            usize::try_from(count) == Ok(all.len()),
            "without keys, there must be {} {role}s, not {count}: {}",
            all.len(),
            listed(all.iter().map(|parameter| &parameter.key))
        );
        return Ok((0..all.len()).collect());
    }
    // SAFETY: The caller promises the elements.
    unsafe { texts(keys, count, &format!("{role}_keys")) }?.into_iter().map(find).collect()
}
