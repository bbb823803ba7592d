//! Gradients that the host supplies, and a check for them.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use weir_core::Result;
use weir_tracing::{Rule, Value};

use crate::eager::c_api::{TFE_Context, TFE_Op, TFE_TensorHandle};
use crate::ffi::{Counted, OwnedData, Required, Text, barrier, call_host, count};
use crate::tf_status::TF_Status;
use crate::weir::handles::{self, Results, lent};

/// cbindgen:ignore
type Lent = *const Counted<TFE_TensorHandle>;

/// cbindgen:ignore
type WEIR_GradientFunction = Option<
    unsafe extern "C" fn(
        Counted<TFE_Context>,
        &TFE_Op,
        Lent,
        c_int,
        Lent,
        Lent,
        c_int,
        *mut Counted<TFE_TensorHandle>,
        *mut c_void,
        &mut TF_Status,
    ),
>;

/// cbindgen:ignore
type WEIR_CheckedFunction = Option<
    unsafe extern "C" fn(
        Counted<TFE_Context>,
        Lent,
        c_int,
        *mut c_void,
        &mut TF_Status,
    ) -> Counted<TFE_TensorHandle>,
>;

struct HostRule {
    function: WEIR_GradientFunction,
    data: OwnedData,
}

impl Rule for HostRule {
    fn gradients(
        &self,
        op: &TFE_Op,
        inputs: &[Value],
        outputs: &[Value],
        upstream: &[Option<Value>],
    ) -> Result<Vec<Option<Value>>> {
        let (function, mut gradients) =
            (self.function.required("the function")?, lent(inputs.iter().map(|_| None)));
        let [xs, ys] = [inputs, outputs].map(|values| lent(values.iter().map(Some)));
        let (dys, context) =
            (lent(upstream.iter().map(Option::as_ref)), Counted::lend(op.context()));
        let (out, data) = (gradients.as_mut_ptr(), self.data.get());
        // SAFETY: These are the host's own function and data, and each array has its count.
        let called = call_host(|status| unsafe {
            function(
                context,
                op,
                xs.as_ptr(),
                count(xs.len()),
                ys.as_ptr(),
                dys.as_ptr(),
                count(ys.len()),
                out,
                data,
                status,
            )
        });
        // SAFETY: The host gives up one count of each handle that it wrote.
        let gradients = gradients.into_iter().map(|gradient| unsafe { gradient.take() }).collect();
        called.map(|()| gradients)
    }
}

/// Makes `function` the gradient of every op of this type that the context's tapes record from now
/// on, also inside functions. A null one brings the op's own gradient back.
///
/// For an op inside a function, it is traced once: it gets traced tensors, and can use no variable.
/// `deleter`, unless it is null, gets `data` exactly once, when that is no longer needed.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_RegisterGradient(
    ctx: Counted<TFE_Context>,
    op_type: Text,
    function: WEIR_GradientFunction,
    data: *mut c_void,
    deleter: Option<unsafe extern "C" fn(data: *mut c_void)>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let rule: Arc<dyn Rule> =
            Arc::new(HostRule { function, data: OwnedData::of_host(data, deleter) });
        let (context, op) = (ctx.required("the context")?, op_type.required("op_type")?);
        weir_tracing::register_gradient(&context, op, function.map(|_| rule))
    });
}

/// Gives a custom gradient to one call, or to any ops that have made `outputs` from `inputs`.
/// Writes a new handle with the value of each output to `results`, or nulls on failure. The
/// gradients of those go through `function` to `inputs`, and not through the ops.
///
/// Inside a trace, `function` is traced at once and becomes part of the traced function. `data` and
/// `deleter` are as for WEIR_RegisterGradient.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_AttachGradient(
    ctx: Counted<TFE_Context>,
    inputs: *const Counted<TFE_TensorHandle>,
    num_inputs: c_int,
    outputs: *const Counted<TFE_TensorHandle>,
    num_outputs: c_int,
    function: WEIR_GradientFunction,
    data: *mut c_void,
    deleter: Option<unsafe extern "C" fn(data: *mut c_void)>,
    results: *mut Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let rule = Arc::new(HostRule { function, data: OwnedData::of_host(data, deleter) });
        // SAFETY: The host promises that each array is as long as its count.
        let (inputs, outputs, results) = unsafe {
            (
                handles::read(inputs, num_inputs, "inputs"),
                handles::read(outputs, num_outputs, "outputs"),
                Results::cleared(results, num_outputs, "results")?,
            )
        };
        let context = function.required("function").and(ctx.required("the context"))?;
        results.give(
            weir_tracing::attach_gradient(&context, &inputs?, &outputs?, rule)?
                .into_iter()
                .map(Some),
        )
    });
}

/// Returns the largest difference between an element of the Jacobian of `function` as a tape gives
/// it, and as central differences with a step of `delta` do. On failure it returns NaN.
///
/// Each element of each input of floats or complex numbers is varied, and of each variable, which
/// gets its value back. Good steps are 1e-6 for doubles and 1e-2 for floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_CheckGradient(
    ctx: Counted<TFE_Context>,
    function: WEIR_CheckedFunction,
    data: *mut c_void,
    inputs: *const Counted<TFE_TensorHandle>,
    num_inputs: c_int,
    delta: f64,
    status: Option<&mut TF_Status>,
) -> f64 {
    barrier(status, f64::NAN, || {
        let (context, function) = (ctx.required("the context")?, function.required("function")?);
        let compute = |inputs: &[Value]| {
            let inputs = lent(inputs.iter().map(Some));
            // SAFETY: These are the host's own function and data, and it gives up its result.
            call_host(|status| unsafe {
                function(
                    Counted::lend(&context),
                    inputs.as_ptr(),
                    count(inputs.len()),
                    data,
                    status,
                )
                .take()
            })?
            .required("the function's result")
        };
        // SAFETY: The host promises `num_inputs` handles.
        let inputs = unsafe { handles::read(inputs, num_inputs, "inputs") }?;
        weir_tracing::check_gradient(&context, &compute, &inputs, delta)
    })
}
