//! Adds the operations that compute gradients.

use std::ffi::c_int;

use weir::GradientRequest;
use weir_core::ensure;

use super::graph::TF_Graph;
use super::operation::TF_Output;
use crate::ffi::{Shared, Text, barrier, fill};
use crate::tf_status::TF_Status;

/// Adds operations that compute the gradient of the sum of all `y` with respect to each `x`, and
/// stores their outputs in `dy`. Their names begin with "gradients/", or with "gradients_1/" and so
/// on if that is taken. A refused call changes nothing.
///
/// `dx` has the gradient of each `y`, or is null for ones. The gradient of a variable's handle is
/// that of its value. An `x` whose every path stops gradients, as StopGradient does, gets a null
/// operation. An `x` that no `y` depends on is an error, and so is an op with no gradient on the way.
///
/// A call, If, Case or While on the way may be given more outputs, and copies of its functions that
/// return them: they carry the values that its gradient reads.
///
/// # Safety
/// `y` has `ny` elements, as has `dx` unless it is null. `x` and `dy` have `nx`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AddGradients(
    g: Shared<TF_Graph>,
    y: *mut TF_Output,
    ny: c_int,
    x: *mut TF_Output,
    nx: c_int,
    dx: *mut TF_Output,
    status: Option<&mut TF_Status>,
    dy: *mut TF_Output,
) {
    // SAFETY: The caller makes the same promises.
    unsafe { TF_AddGradientsWithPrefix(g, Text::NULL, y, ny, x, nx, dx, status, dy) }
}

/// Like TF_AddGradients, with names that begin with `prefix` and a slash unless it is null. No
/// operation may have that prefix already.
///
/// # Safety
/// As for TF_AddGradients.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AddGradientsWithPrefix(
    g: Shared<TF_Graph>,
    prefix: Text,
    y: *mut TF_Output,
    ny: c_int,
    x: *mut TF_Output,
    nx: c_int,
    dx: *mut TF_Output,
    status: Option<&mut TF_Status>,
    dy: *mut TF_Output,
) {
    barrier(status, (), || {
        let graph = g.required("graph")?;
        // SAFETY: The caller promises both arrays.
        let (ys, xs) = unsafe { (graph.edges(y, ny, "y")?, graph.edges(x, nx, "x")?) };
        // SAFETY: The caller promises that `dx` is null or as long as `y`.
        let dys = (!dx.is_null()).then(|| unsafe { graph.edges(dx, ny, "dx") });
        let dys = dys.transpose()?;
        let prefix = prefix.nullable("prefix")?;
        ensure!(!dy.is_null() || xs.is_empty(), "dy is null");

        let request = GradientRequest { ys: &ys, xs: &xs, dys: dys.as_deref(), prefix };
        let gradients = weir::add_gradients(&mut graph.write(), &request)?;
        let outputs = gradients
            .into_iter()
            .map(|edge| edge.map_or(TF_Output::NONE, |edge| graph.output(edge)));
        // SAFETY: The caller promises room for one output for each `x`.
        unsafe { fill(dy, nx, outputs) }.map(drop)
    });
}
