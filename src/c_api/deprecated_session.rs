//! The older kind of session, which owns its graph and is run by names.

use std::ffi::{c_char, c_int, c_void};

use weir::{Session, SharedGraph};
use weir_core::{Code, Result, ensure, error};
use weir_graph::TensorName;

use super::device::TF_DeviceList;
use super::run::{Few, Wiring, exchange};
use super::session::{TF_SessionOptions, session_options};
use crate::ffi::{self, Out, Shared, Text, array, barrier};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// One of the host's arrays of names, with its length.
type Names = (*mut Text, c_int);

/// A session with a graph of its own, which grows by TF_ExtendGraph.
pub struct TF_DeprecatedSession(Session);

impl TF_DeprecatedSession {
    /// # Safety
    /// Each array is null or as long as its count.
    unsafe fn wiring(&self, [inputs, outputs, targets]: [Names; 3]) -> Result<Wiring> {
        let names = |(start, len): Names| -> Result<Few<&str>> {
            // SAFETY: The caller promises the elements.
            unsafe { array(start, len, "names") }?
                .iter()
                .map(|name| name.required("a name"))
                .collect()
        };
        let graph = self.0.graph().read();
        ensure!(!graph.vertices().is_empty(), "Session was not created with a graph before Run()!");
        let edge = |name| {
            graph.find_output(name).map_err(|cause| match cause.code() {
                Code::NotFound => error!(InvalidArgument, "{cause}"),
                _ => cause,
            })
        };
        let node = |name| {
            let id = graph.find(TensorName::parse(name).node());
            id.ok_or_else(|| error!(NotFound, "there is no target '{name}'"))
        };
        Ok(Wiring {
            feeds: names(inputs)?.into_iter().map(edge).collect::<Result<_>>()?,
            fetches: names(outputs)?.into_iter().map(edge).collect::<Result<_>>()?,
            targets: names(targets)?.into_iter().map(node).collect::<Result<_>>()?,
        })
    }
}

/// Returns a session with an empty graph, or null on failure. Free it with
/// TF_DeleteDeprecatedSession.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewDeprecatedSession(
    opts: Option<&TF_SessionOptions>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_DeprecatedSession>> {
    barrier(status, None, || {
        let session = weir::new_session(SharedGraph::default(), &session_options(opts)?);
        Ok(Some(Box::new(TF_DeprecatedSession(session))))
    })
}

/// Like TF_CloseSession.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CloseDeprecatedSession(
    session: Shared<TF_DeprecatedSession>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || session.required("session")?.0.close());
}

/// Frees a session and its graph.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteDeprecatedSession(
    session: Option<Box<TF_DeprecatedSession>>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), move || {
        drop(session);
        Ok(())
    });
}

/// Closes every session of this process, of either kind. That puts the variables of all containers
/// out of reach, whichever `containers` names. With a target, it closes that master's sessions instead,
/// and empties those containers, or else the default one, on all tasks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_Reset(
    opts: Option<&TF_SessionOptions>,
    containers: *mut Text,
    ncontainers: c_int,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        // SAFETY: The host promises `ncontainers` strings.
        let containers = unsafe { array(containers, ncontainers, "containers") }?;
        let Some(master) = session_options(opts)?.master else {
            Session::close_all();
            return Ok(());
        };
        let names = containers.iter().map(|name| name.required("a container"));
        master.reset(&names.collect::<Result<Vec<_>>>()?)
    });
}

/// Adds the nodes of an encoded GraphDef, whose inputs may name nodes that were added before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ExtendGraph(
    session: Shared<TF_DeprecatedSession>,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        // SAFETY: The host promises `proto_len` bytes.
        let encoded = unsafe { ffi::bytes(proto, proto_len, "proto") }?;
        session.required("session")?.0.graph().write().extend(&encoded, weir::shapes())
    });
}

/// Like TF_SessionRun, with tensors named as in "node:0".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_Run(
    session: Shared<TF_DeprecatedSession>,
    run_options: Option<&TF_Buffer>,
    input_names: *mut Text,
    inputs: *mut Shared<TF_Tensor>,
    ninputs: c_int,
    output_names: *mut Text,
    outputs: *mut Option<Box<TF_Tensor>>,
    noutputs: c_int,
    target_oper_names: *mut Text,
    ntargets: c_int,
    run_metadata: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    let names = [(input_names, ninputs), (output_names, noutputs), (target_oper_names, ntargets)];
    // SAFETY: The host promises that each array is as long as its count.
    barrier(status, (), || unsafe {
        exchange((inputs.cast_const(), ninputs), (outputs, noutputs), |values, receiver| {
            let session = session.required("session")?;
            session.wiring(names)?.run(&session.0, values, run_options, run_metadata, receiver)
        })
    });
}

/// Like TF_SessionPRunSetup, with names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_PRunSetup(
    session: Shared<TF_DeprecatedSession>,
    input_names: *mut Text,
    ninputs: c_int,
    output_names: *mut Text,
    noutputs: c_int,
    target_oper_names: *mut Text,
    ntargets: c_int,
    handle: Out<*const c_char>,
    status: Option<&mut TF_Status>,
) {
    let names = [(input_names, ninputs), (output_names, noutputs), (target_oper_names, ntargets)];
    barrier(status, (), || {
        handle.set(std::ptr::null())?;
        let session = session.required("session")?;
        // SAFETY: The host promises that each array is as long as its count.
        unsafe { session.wiring(names) }?.start_partial_run(&session.0, &handle)
    });
}

/// Like TF_SessionPRun, with names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_PRun(
    session: Shared<TF_DeprecatedSession>,
    handle: Text,
    input_names: *mut Text,
    inputs: *mut Shared<TF_Tensor>,
    ninputs: c_int,
    output_names: *mut Text,
    outputs: *mut Option<Box<TF_Tensor>>,
    noutputs: c_int,
    target_oper_names: *mut Text,
    ntargets: c_int,
    status: Option<&mut TF_Status>,
) {
    let names = [(input_names, ninputs), (output_names, noutputs), (target_oper_names, ntargets)];
    // SAFETY: The host promises that each array is as long as its count.
    barrier(status, (), || unsafe {
        exchange((inputs.cast_const(), ninputs), (outputs, noutputs), |values, receiver| {
            let session = session.required("session")?;
            let wiring = session.wiring(names)?;
            let name = handle.required("handle")?;
            receiver.extend(session.0.continue_partial_run(name, &wiring.request(), values)?)
        })
    });
}

/// Like TF_SessionListDevices.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeprecatedSessionListDevices(
    session: Shared<TF_DeprecatedSession>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_DeviceList>> {
    barrier(status, None, || {
        Ok(Some(TF_DeviceList::of(&session.required("session")?.0.devices()?)))
    })
}
