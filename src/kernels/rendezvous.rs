//! Lets a kernel send and receive tensors by key, as Send and Recv nodes do.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::Result;
use weir_op::rendezvous::{Parcel, Receiver};

use super::TF_OpKernelContext;
use crate::ffi::{HostData, Required, Shared, catch, outcome, utf8};
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// cbindgen:ignore
pub struct TF_RendezvousArgsStruct;

/// A key, as `source;incarnation;target;name;frame:iteration`.
#[repr(C)]
pub struct TF_RendezvousParsedKey {
    pub full_key: *mut c_char,
    pub full_key_size: u32,
}

/// What to send. The tensor stays the caller's, and `args` is not read.
#[repr(C)]
pub struct TF_RendezvousSend_Params {
    pub key: *const TF_RendezvousParsedKey,
    pub args: *const TF_RendezvousArgsStruct,
    pub tensor: *mut TF_Tensor,
    pub is_dead: bool,
    pub status: *mut TF_Status,
}

/// What has been received. All of it lasts for the callback only.
#[repr(C)]
pub struct TF_RendezvousDoneCallback_Params {
    pub context: *mut c_void,
    pub status: *const TF_Status,
    pub tensor: *const TF_Tensor,
    pub is_dead: bool,
}

/// A function that is called once, on any thread, and its first argument.
#[repr(C)]
pub struct TF_RendezvousDoneCallbackImpl {
    pub context: *mut c_void,
    pub callback: Option<unsafe extern "C" fn(*mut c_void, *mut TF_RendezvousDoneCallback_Params)>,
}

/// What to receive. `context` and `args` are not read.
#[repr(C)]
pub struct TF_RendezvousAsyncRecv_Params {
    pub context: *mut c_void,
    pub key: *const TF_RendezvousParsedKey,
    pub args: *const TF_RendezvousArgsStruct,
    pub on_done: TF_RendezvousDoneCallbackImpl,
}

/// The functions of a rendezvous, whose first argument is `rendezvous`. Aborting fails the call, and
/// with it the run.
#[repr(C)]
pub struct TF_RendezvousThunk {
    pub rendezvous: *mut c_void,
    pub send_func: Option<unsafe extern "C" fn(*mut c_void, *mut TF_RendezvousSend_Params)>,
    pub async_recv_func:
        Option<unsafe extern "C" fn(*mut c_void, *mut TF_RendezvousAsyncRecv_Params)>,
    pub start_abort_func: Option<unsafe extern "C" fn(*mut c_void, *const TF_Status)>,
}

/// Keeps itself alive until its parcel comes.
struct Recipient {
    data: HostData,
    callback: unsafe extern "C" fn(*mut c_void, *mut TF_RendezvousDoneCallback_Params),
    itself: Mutex<Option<Arc<Self>>>,
}

impl Receiver for Recipient {
    fn deliver(&self, parcel: Result<Parcel>) {
        let _itself = self.itself.lock().take();
        let mut status = TF_Status::default();
        let tensor =
            catch(Some(&mut status), None, || parcel?.as_ref().map(TF_Tensor::lend).transpose());
        let mut params = TF_RendezvousDoneCallback_Params {
            context: self.data.get(),
            status: &status,
            tensor: tensor.as_deref().map_or(ptr::null(), ptr::from_ref),
            is_dead: tensor.is_none() && status.to_result().is_ok(),
        };
        // SAFETY: The plugin gets its own data, and parameters that outlast the callback.
        unsafe { (self.callback)(self.data.get(), &mut params) }
    }
}

/// # Safety
/// `key` is null or a key with as many bytes as it says.
unsafe fn read_key(key: *const TF_RendezvousParsedKey) -> Result<String> {
    // SAFETY: The caller promises both.
    let text = unsafe {
        let key = key.as_ref().required("key")?;
        utf8(key.full_key, key.full_key_size, "the key")?
    };
    Ok(text.trim_end_matches('\0').into())
}

/// What reaches the rendezvous without the context's lock, which a receiver's callback may need.
///
/// # Safety
/// `rendezvous` is that of a thunk whose call has not ended.
unsafe fn meet<T>(
    rendezvous: *mut c_void,
    work: impl FnOnce(&dyn weir_op::rendezvous::Rendezvous) -> T,
) -> Result<T> {
    // SAFETY: A thunk holds its context.
    let ctx = unsafe { rendezvous.cast::<TF_OpKernelContext>().as_ref() }.required("rendezvous")?;
    Ok(ctx.with(|progress| progress.call.context).meet(work))
}

unsafe extern "C" fn send(rendezvous: *mut c_void, params: *mut TF_RendezvousSend_Params) {
    // SAFETY: The plugin promises the thunk's `rendezvous`, and pointers that are null or live.
    unsafe {
        let Some(params) = params.as_ref() else { return };
        catch(params.status.as_mut(), (), || {
            let tensor = || params.tensor.as_ref().required("tensor")?.shared_value()?.copy();
            let (key, parcel) =
                (read_key(params.key)?, (!params.is_dead).then(tensor).transpose()?);
            meet(rendezvous, |it| it.send(key, parcel))?
        });
    }
}

unsafe extern "C" fn receive(rendezvous: *mut c_void, params: *mut TF_RendezvousAsyncRecv_Params) {
    // SAFETY: The plugin promises a pointer that is null or live.
    let Some(TF_RendezvousAsyncRecv_Params { key, on_done, .. }) = (unsafe { params.as_ref() })
    else {
        return;
    };
    let Some(callback) = on_done.callback else { return };
    let recipient =
        Arc::new(Recipient { data: HostData::new(on_done.context), callback, itself: None.into() });
    *recipient.itself.lock() = Some(recipient.clone());
    // SAFETY: The plugin promises the thunk's `rendezvous`, and a key.
    let asked = outcome(|| unsafe {
        let key = read_key(*key)?;
        meet(rendezvous, |it| it.receive(key, Arc::downgrade(&recipient) as _))
    });
    asked.unwrap_or_else(|cause| recipient.deliver(Err(cause)));
}

unsafe extern "C" fn abort(rendezvous: *mut c_void, status: *const TF_Status) {
    // SAFETY: The plugin promises the thunk's `rendezvous`, which is its context, and a status.
    unsafe {
        super::context::TF_OpKernelContext_Failure(
            Shared::new(rendezvous.cast()),
            Shared::new(status),
        )
    }
}

/// Returns the rendezvous of the run, for use until the call ends.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetRendezvous(ctx: Shared<TF_OpKernelContext>) -> TF_RendezvousThunk {
    let rendezvous = ctx.as_ptr().cast_mut().cast();
    TF_RendezvousThunk {
        rendezvous,
        send_func: Some(send),
        async_recv_func: Some(receive),
        start_abort_func: Some(abort),
    }
}
