//! Arithmetic on lists and optionals.

use weir_core::{Result, Tensor, ensure};
use weir_plugins::variants;

use crate::ffi::{Required, Shared, catch, count};
use crate::kernels::TF_OpKernelContext;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// Sets output 0 to what `combine` makes of the inputs, for which it has the plugin's `fill` at hand.
/// That gets some tensors and then one like them to fill.
fn compute(
    ctx: Shared<TF_OpKernelContext>,
    fill: impl Fn(&[*mut TF_Tensor]),
    combine: impl FnOnce(&[Tensor], variants::Leaf<'_>) -> Result<Tensor>,
) -> Result<()> {
    let ctx = ctx.required("ctx")?;
    let inputs: Vec<_> = ctx.with(|progress| {
        (0..count(progress.call.site.node.inputs().len()))
            .map(|index| progress.call.input(index).cloned())
            .collect::<Result<_>>()
    })?;
    ensure!(!inputs.is_empty(), "the node has no input");
    let leaf = |operands: &[&Tensor]| {
        let result = Tensor::zeros(operands[0].dtype(), operands[0].dims())?;
        // TensorFlow's header has the callback delete them, but TensorFlow does so itself.
        let lent = operands.iter().copied().chain([&result]).map(TF_Tensor::on_loan);
        let lent = Vec::from_iter(lent.collect::<Result<Vec<_>>>()?.into_iter().map(Box::into_raw));
        fill(&lent);
        // SAFETY: Each came from a box, which TF_DeleteTensor has left alone.
        lent.into_iter().for_each(|tensor| drop(unsafe { Box::from_raw(tensor) }));
        ctx.with(|progress| progress.call.check()).map(|()| result)
    };
    let output = combine(&inputs, &leaf)?;
    ctx.with(|progress| progress.set_output(0, output))
}

/// Makes output 0 the sum of all inputs, which are variants. `binary_add_func` adds the tensors inside.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AddNVariant(
    ctx: Shared<TF_OpKernelContext>,
    binary_add_func: Option<
        unsafe extern "C" fn(
            ctx: *mut TF_OpKernelContext,
            a: *mut TF_Tensor,
            b: *mut TF_Tensor,
            out: *mut TF_Tensor,
        ),
    >,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        let add = binary_add_func.required("binary_add_func")?;
        // SAFETY: The plugin gets its context, and three tensors.
        compute(
            ctx,
            |it| unsafe { add(ctx.as_ptr().cast_mut(), it[0], it[1], it[2]) },
            variants::sum,
        )
    });
}

/// Makes output 0 a variant like input 0. `zeros_like_func` fills the tensors inside.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ZerosLikeVariant(
    ctx: Shared<TF_OpKernelContext>,
    zeros_like_func: Option<
        unsafe extern "C" fn(
            ctx: *mut TF_OpKernelContext,
            input: *mut TF_Tensor,
            out: *mut TF_Tensor,
        ),
    >,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        let zeros = zeros_like_func.required("zeros_like_func")?;
        // SAFETY: The plugin gets its context, and two tensors.
        let fill = |it: &[_]| unsafe { zeros(ctx.as_ptr().cast_mut(), it[0], it[1]) };
        compute(ctx, fill, |inputs, leaf| variants::zeros_like(&inputs[0], leaf))
    });
}
