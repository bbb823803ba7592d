//! The context of one call, which other threads may use while the caller waits.

use std::ffi::c_int;

use weir_core::{DType, Result, Tensor};
use weir_kernels::fork::{Shield, unshielded};
use weir_op::{Monitor, Outputs};
use weir_plugins::Call;

use crate::ffi::{HostTensor, Shared, catch};
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// One call of a kernel. It lasts until the call has ended and no deferred op remains.
pub struct TF_OpKernelContext<'a, 'run> {
    progress: Monitor<Progress<'a, 'run>>,
}

/// What ends the call of an asynchronous kernel.
pub struct TF_AsyncOpKernelDoneCallback<'a, 'run>(
    std::marker::PhantomData<TF_OpKernelContext<'a, 'run>>,
);

pub(crate) struct Progress<'a, 'run> {
    pub call: Call<'a, 'run>,
    /// The string cells that the plugin may still fill, with their output unless that was set again.
    strings: Vec<(Option<c_int>, HostTensor)>,
    /// How many ends the call still waits for.
    pending: usize,
}

impl<'a, 'run> TF_OpKernelContext<'a, 'run> {
    #[inline]
    pub(super) fn new(call: Call<'a, 'run>, is_async: bool) -> Self {
        let progress = Progress { call, strings: Vec::new(), pending: is_async.into() };
        Self { progress: Monitor::new(progress) }
    }

    #[inline]
    pub(super) fn finish(&self, may_hold_locks: bool) -> Result<Outputs> {
        loop {
            match self.with(|progress| (progress.pending == 0).then(|| progress.finish())) {
                Some(outputs) => return outputs,
                None => self.wait(may_hold_locks)?,
            }
        }
    }

    fn wait(&self, may_hold_locks: bool) -> Result<()> {
        // Nothing may end the wait early, since the plugin still has the context.
        let wait = || self.progress.wait(|| Ok(()), |it| (it.pending == 0).then_some(()));
        // Under a second shield, a wait lets no fork through.
        let _shield = may_hold_locks.then(Shield::enter);
        if may_hold_locks { wait() } else { unshielded(wait) }
    }

    fn settle_one(&self) {
        self.progress.update(|progress| progress.pending = progress.pending.saturating_sub(1));
    }

    /// It must not run the plugin's code, which may call back.
    #[inline]
    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut Progress<'a, 'run>) -> T) -> T {
        self.progress.with(work)
    }
}

impl Progress<'_, '_> {
    #[inline]
    fn finish(&mut self) -> Result<Outputs> {
        let Self { call, strings, .. } = self;
        for (index, cells) in strings.iter().filter_map(|(index, cells)| Some(((*index)?, cells))) {
            call.set_output(index, cells.value()?)?;
        }
        call.finish()
    }

    #[inline]
    pub fn set_output(&mut self, index: c_int, tensor: Tensor) -> Result<()> {
        self.call.set_output(index, tensor)?;
        self.strings.iter_mut().for_each(|(output, _)| _ = output.take_if(|it| *it == index));
        Ok(())
    }

    #[inline]
    pub fn allocate_output(&mut self, index: c_int, dims: &[usize]) -> Result<Box<TF_Tensor>> {
        let tensor = self.call.context.allocate(self.call.output_port(index)?.1.dtype, dims)?;
        if tensor.dtype() == DType::String {
            self.set_output(index, tensor.clone())?;
            return self.lend_output(index, tensor);
        }
        let lent = TF_Tensor::lend(&tensor)?;
        self.call.set_output(index, tensor).map(|()| lent)
    }

    /// A handle through which the plugin fills an output that has been allocated.
    #[inline]
    pub fn lend_output(&mut self, index: c_int, tensor: Tensor) -> Result<Box<TF_Tensor>> {
        if tensor.dtype() != DType::String {
            return TF_Tensor::lend(&tensor);
        }
        if let Some((_, cells)) = self.strings.iter().find(|(output, _)| *output == Some(index)) {
            return Ok(TF_Tensor::aliasing(cells));
        }
        let cells = HostTensor::expose(tensor)?;
        let alias = TF_Tensor::aliasing(&cells);
        self.strings.push((Some(index), cells));
        Ok(alias)
    }
}

/// Runs the body of an export. The thread that called the kernel holds the shield for it.
#[inline]
pub(crate) fn with_call<T>(
    ctx: Shared<TF_OpKernelContext>,
    status: Option<&mut TF_Status>,
    fallback: T,
    body: impl FnOnce(&mut Call) -> Result<T>,
) -> T {
    catch(status, fallback, || ctx.required("ctx")?.with(|progress| body(&mut progress.call)))
}

/// Ends the call of an asynchronous kernel. Neither `done` nor the context may be used afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_RunAsyncOpKernelDoneCallback(done: *mut TF_AsyncOpKernelDoneCallback) {
    // SAFETY: What a kernel gets as `done` is its context.
    TF_DecNumDeferredOps(unsafe { Shared::new(done.cast()) });
}

/// Makes the call last until a matching TF_DecNumDeferredOps.
#[unsafe(no_mangle)]
pub extern "C" fn TF_IncNumDeferredOps(context: Shared<TF_OpKernelContext>) {
    context.get().into_iter().for_each(|context| context.with(|progress| progress.pending += 1));
}

/// Says, on any thread, that the work which TF_IncNumDeferredOps announced has ended.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DecNumDeferredOps(context: Shared<TF_OpKernelContext>) {
    context.get().into_iter().for_each(TF_OpKernelContext::settle_one);
}

/// Makes the call fail with `status`, unless that is TF_OK or the call has failed already.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelContext_Failure(
    ctx: Shared<TF_OpKernelContext>,
    status: Shared<TF_Status>,
) {
    with_call(ctx, None, (), |call| {
        status.required("status")?.to_result().inspect_err(|it| call.fail(it.clone()))
    });
}
