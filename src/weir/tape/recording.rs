//! A tape's life.

use std::ffi::c_int;
use std::sync::Arc;

use weir_core::{Result, ensure};
use weir_tracing::{Mode, Tape, TapeOptions};

use crate::eager::c_api::{TFE_Context, TFE_TensorHandle};
use crate::eager::c_api_unified_experimental::{TF_AbstractTensor, TF_ExecutionContext};
use crate::ffi::{Counted, Required, Shared, array, barrier, catch, shielded};
use crate::tf_status::TF_Status;
use crate::weir::handles::{self, Results};

/// One thread at a time may use a tape.
pub struct WEIR_Tape(Arc<Tape>);

fn new_tape(mode: Mode, flags: u32) -> Result<Option<Box<WEIR_Tape>>> {
    ensure!(flags < 4, "{flags} is not made of WEIR_TAPE_ flags");
    let options = TapeOptions { is_persistent: flags & 1 != 0, watches_variables: flags & 2 != 0 };
    Ok(Some(Box::new(WEIR_Tape(Tape::new(mode, options)))))
}

/// Returns a tape that records this thread's ops from now on, or null on failure. Free it with
/// WEIR_DeleteTape. One that begins inside a trace records that trace's ops.
///
/// Tapes nest: one records the gradients that later ones give, and so has those of higher order.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_NewTape(
    ctx: Counted<TFE_Context>,
    flags: u32,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_Tape>> {
    shielded(status, None, || new_tape(Mode::current(&*ctx.required("the context")?), flags))
}

/// Like WEIR_NewTape, for the ops that TF_ExecuteOperation executes or traces in `ctx`.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_NewAbstractTape(
    ctx: Shared<TF_ExecutionContext>,
    flags: u32,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_Tape>> {
    shielded(status, None, || new_tape(ctx.required("ctx")?.0.clone(), flags))
}

/// Returns the handle by which a tape knows `tensor`, even a traced one, or null on failure. The
/// caller does not free it. TF_CreateAbstractTensorFromEagerTensor goes the other way.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_AbstractTensorHandle(
    tensor: Shared<TF_AbstractTensor>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    catch(status, Counted::NULL, || Ok(Counted::lend(&tensor.required("the tensor")?.0)))
}

/// Frees a tape, and all that it holds.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_DeleteTape(tape: Option<Box<WEIR_Tape>>) {
    shielded(None, (), || tape.required("the tape").map(drop));
}

/// Follows a tensor of floats or complex numbers from now on, or a variable by any of its handles.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_TapeWatch(
    tape: Shared<WEIR_Tape>,
    tensor: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) {
    shielded(status, (), || tape.required("the tape")?.0.watch(&*tensor.required("the tensor")?));
}

/// Stops recording. To the tape, the results of ops are then constants.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_TapePause(tape: Shared<WEIR_Tape>) {
    shielded(None, (), || tape.required("the tape").map(|tape| tape.0.pause()));
}

/// Records again, and from now on the ops of the calling thread.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_TapeResume(tape: Shared<WEIR_Tape>) {
    shielded(None, (), || tape.required("the tape").map(|tape| tape.0.resume()));
}

/// Writes the gradient of the sum of `targets` by each source to `gradients`: a new handle for the
/// caller to free, or null if no recorded op leads from that source to a target. A source is a
/// watched tensor or variable, or a result that the tape recorded. On failure, all are null.
///
/// `target_gradients`, or any element of it, may be null, which stands for ones.
///
/// With a null `indices`, every gradient is dense. Otherwise one that only gathers contribute to
/// stays sparse: it holds the rows that were gathered, each once, and its element of `indices`
/// receives a new int64 vector of their positions. The other elements are set to null.
///
/// A tape that is not persistent frees its tensors on the way, and then refuses every call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_TapeGradient(
    tape: Shared<WEIR_Tape>,
    targets: *const Counted<TFE_TensorHandle>,
    target_gradients: *const Counted<TFE_TensorHandle>,
    num_targets: c_int,
    sources: *const Counted<TFE_TensorHandle>,
    num_sources: c_int,
    gradients: *mut Counted<TFE_TensorHandle>,
    indices: *mut Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) {
    let count_if = |is_given: bool, count: c_int| if is_given { count } else { 0 };
    barrier(status, (), || {
        // SAFETY: The host promises that each array is null or as long as its count.
        let (targets, seeds, sources, gradients, positions) = unsafe {
            let seeds =
                array(target_gradients, count_if(!target_gradients.is_null(), num_targets), "");
            (
                handles::read(targets, num_targets, "targets"),
                Vec::from_iter(seeds.unwrap_or_default().iter().map(|seed| seed.share("").ok())),
                handles::read(sources, num_sources, "sources"),
                Results::cleared(gradients, num_sources, "gradients")?,
                Results::cleared(indices, count_if(!indices.is_null(), num_sources), "indices")?,
            )
        };
        let tape = &tape.required("the tape")?.0;
        let seeds = seeds.into_iter().chain(std::iter::repeat(None));
        let found = tape.gradients(&Vec::from_iter(targets?.into_iter().zip(seeds)), &sources?)?;
        let parts = found.into_iter().map(|gradient| match gradient {
            None => Ok((None, None)),
            Some(gradient) if indices.is_null() => Ok((Some(tape.dense(gradient)?), None)),
            Some(gradient) => tape.sparse(gradient).map(|(rows, indices)| (Some(rows), indices)),
        });
        let (rows, indices): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
        gradients.give(rows).and_then(|()| positions.give(indices))
    });
}
