//! The queues that a graph holds under agreed names.

use std::ffi::c_int;

use weir::{Request, RunOptions};
use weir_core::{Result, error};
use weir_graph::{Edge, NodeId};

use crate::c_api::session::TF_Session;
use crate::ffi::{Shared, barrier};
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

fn find(session: &TF_Session, prefix: &str, tensor_id: c_int) -> Result<NodeId> {
    let name = format!("{prefix}_{tensor_id}");
    let found = session.session.graph().read().find(&name);
    found.ok_or_else(|| error!(Internal, "Unable to find the node '{name}' in the TF graph"))
}

/// Runs the node named "fifo_queue_dequeue_" and then `tensor_id`, which waits while its queue is
/// empty. Returns its tensor, or null on failure. Free that with TF_DeleteTensor.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DequeueNamedTensor(
    session: Shared<TF_Session>,
    tensor_id: c_int,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    barrier(status, None, || {
        let session = session.required("session")?;
        let fetches = &[Edge { node: find(session, "fifo_queue_dequeue", tensor_id)?, index: 0 }];
        let request = Request { fetches, ..Request::default() };
        session
            .session
            .run(&request, &[], &RunOptions::default())?
            .pop()
            .map(TF_Tensor::expose)
            .transpose()
    })
}

/// Feeds `tensor`, which the caller keeps, to the node named "arg_tensor_enqueue_" and then
/// `tensor_id`. Runs the one named "fifo_queue_enqueue_" likewise, which waits while its queue is full.
#[unsafe(no_mangle)]
pub extern "C" fn TF_EnqueueNamedTensor(
    session: Shared<TF_Session>,
    tensor_id: c_int,
    tensor: Shared<TF_Tensor>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let (session, value) = (session.required("session")?, tensor.required("tensor")?.value()?);
        let targets = &[find(session, "fifo_queue_enqueue", tensor_id)?];
        let feeds = &[Edge { node: find(session, "arg_tensor_enqueue", tensor_id)?, index: 0 }];
        session
            .session
            .run(&Request { feeds, fetches: &[], targets }, &[value], &RunOptions::default())
            .map(drop)
    });
}
