//! Running a session, at once or in parts.

use std::ffi::{CString, c_char, c_int};

use smallvec::SmallVec;
use weir::{Request, Session};
use weir_core::{Result, Tensor};
use weir_graph::{Edge, NodeId};

use super::graph::TF_Graph;
use super::operation::{TF_Operation, TF_Output};
use super::session::{self, TF_Session};
use crate::ffi::{Out, Required, Shared, Text, array, barrier, c_string, cleared, shielded};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// A run with no more feeds, fetches or targets than fit here allocates nothing for them.
pub(super) type Few<T> = SmallVec<[T; 4]>;

/// One of the host's arrays, with its length.
type HostArray<T> = (*const T, c_int);

/// What a run feeds, fetches and targets.
#[derive(Default)]
pub(super) struct Wiring {
    pub feeds: Few<Edge>,
    pub fetches: Few<Edge>,
    pub targets: Few<NodeId>,
}

impl Wiring {
    /// Fills `self` in place, since moving it would be much of a small run.
    ///
    /// # Safety
    /// Each array is null or as long as its count.
    #[inline]
    unsafe fn read(
        &mut self,
        graph: &TF_Graph,
        inputs: HostArray<TF_Output>,
        outputs: HostArray<TF_Output>,
        targets: HostArray<Option<&TF_Operation>>,
    ) -> Result<&Self> {
        // SAFETY: The caller promises the elements.
        let (inputs, outputs, targets) = unsafe {
            (
                array(inputs.0, inputs.1, "inputs")?,
                array(outputs.0, outputs.1, "outputs")?,
                array(targets.0, targets.1, "target_opers")?,
            )
        };
        // Plain loops: collecting into a `SmallVec` takes several times the instructions.
        for input in inputs {
            self.feeds.push(graph.edge(input)?);
        }
        for output in outputs {
            self.fetches.push(graph.edge(output)?);
        }
        for &target in targets {
            self.targets.push(graph.node(target)?);
        }
        Ok(self)
    }

    #[inline]
    pub fn request(&self) -> Request<'_> {
        Request { feeds: &self.feeds, fetches: &self.fetches, targets: &self.targets }
    }

    #[inline]
    pub fn run(
        &self,
        session: &Session,
        values: &[Tensor],
        options: Option<&TF_Buffer>,
        metadata: Option<&mut TF_Buffer>,
        receiver: &mut Receiver<'_>,
    ) -> Result<()> {
        let options = session::run_options(options)?;
        let Some(buffer) = metadata else {
            return session.run_into(&self.request(), values, &options, |it| receiver.push(it));
        };
        buffer.check_empty()?;
        let (outputs, metadata) = session.run_with_metadata(&self.request(), values, &options)?;
        // Even no bytes get an address, because the Rust crate makes a slice of it.
        buffer.put(&metadata)?;
        receiver.extend(outputs)
    }

    pub fn start_partial_run(&self, session: &Session, handle: &Out<*const c_char>) -> Result<()> {
        handle.set(c_string(&session.start_partial_run(&self.request())?).into_raw())
    }
}

/// The places in the host's array that are still to get a result.
pub(super) struct Receiver<'a>(std::slice::IterMut<'a, Option<Box<TF_Tensor>>>);

impl Receiver<'_> {
    #[inline]
    fn push(&mut self, result: Tensor) -> Result<()> {
        *self.0.next().required("room for a result")? = Some(TF_Tensor::expose(result)?);
        Ok(())
    }

    pub fn extend(&mut self, results: Vec<Tensor>) -> Result<()> {
        results.into_iter().try_for_each(|result| self.push(result))
    }
}

/// Gives `run` the host's tensors, and the host the results, or nulls on failure.
///
/// # Safety
/// Each array is null or as long as its count.
#[inline]
pub(super) unsafe fn exchange(
    inputs: HostArray<Shared<TF_Tensor>>,
    (outputs, noutputs): (*mut Option<Box<TF_Tensor>>, c_int),
    run: impl FnOnce(&[Tensor], &mut Receiver<'_>) -> Result<()>,
) -> Result<()> {
    // SAFETY: The caller promises the tensors.
    let given = unsafe { array(inputs.0, inputs.1, "input_values") };
    // Most models have one input, which needs no list and no count of its users.
    let only = if let Ok(&[only]) = given { only } else { Shared::NULL };
    let (lent, mut values) = (only.get().and_then(TF_Tensor::lent_value), Few::new());
    let read = given.and_then(|given| {
        let mut others = given.iter().skip(usize::from(lent.is_some()));
        others.try_for_each(|value| value.required("a feed")?.value().map(|v| values.push(v)))
    });
    // SAFETY: The caller promises the room. The array may be the one just read.
    let slots = unsafe { cleared(outputs, noutputs) }?;
    read?;
    let values = lent.map_or(&values[..], std::slice::from_ref);
    run(values, &mut Receiver(slots.iter_mut())).inspect_err(|_| slots.fill_with(|| None))
}

/// Feeds `input_values` to `inputs`, runs `target_opers`, and writes the values of `outputs` to
/// `output_values`: new tensors for the caller to free, or nulls on failure. The caller keeps the
/// input tensors. `run_options` and `run_metadata` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SessionRun(
    session: Shared<TF_Session>,
    run_options: Option<&TF_Buffer>,
    inputs: *const TF_Output,
    input_values: *const Shared<TF_Tensor>,
    ninputs: c_int,
    outputs: *const TF_Output,
    output_values: *mut Option<Box<TF_Tensor>>,
    noutputs: c_int,
    target_opers: *const Option<&TF_Operation>,
    ntargets: c_int,
    run_metadata: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The host promises that each array is as long as its count.
    shielded(status, (), || unsafe {
        exchange((input_values, ninputs), (output_values, noutputs), |values, receiver| {
            let TF_Session { session, graph } = session.required("session")?;
            Wiring::default()
                .read(graph, (inputs, ninputs), (outputs, noutputs), (target_opers, ntargets))?
                .run(session, values, run_options, run_metadata, receiver)
        })
    });
}

/// Starts a run whose feeds and fetches are spread over calls of TF_SessionPRun. `handle` receives
/// its name, or null on failure. Free that with TF_DeletePRunHandle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SessionPRunSetup(
    session: Shared<TF_Session>,
    inputs: *const TF_Output,
    ninputs: c_int,
    outputs: *const TF_Output,
    noutputs: c_int,
    target_opers: *const Option<&TF_Operation>,
    ntargets: c_int,
    handle: Out<*const c_char>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        handle.set(std::ptr::null())?;
        let TF_Session { session, graph } = session.required("session")?;
        let mut wiring = Wiring::default();
        // SAFETY: The host promises that each array is as long as its count.
        unsafe {
            wiring.read(graph, (inputs, ninputs), (outputs, noutputs), (target_opers, ntargets))
        }?
        .start_partial_run(session, &handle)
    });
}

/// Like TF_SessionRun, for some of the feeds and fetches of a partial run. Each may be given once,
/// and the run ends with the last. The targets of the setup run as soon as their inputs allow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SessionPRun(
    session: Shared<TF_Session>,
    handle: Text,
    inputs: *const TF_Output,
    input_values: *const Shared<TF_Tensor>,
    ninputs: c_int,
    outputs: *const TF_Output,
    output_values: *mut Option<Box<TF_Tensor>>,
    noutputs: c_int,
    target_opers: *const Option<&TF_Operation>,
    ntargets: c_int,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The host promises that each array is as long as its count.
    barrier(status, (), || unsafe {
        exchange((input_values, ninputs), (output_values, noutputs), |values, receiver| {
            let TF_Session { session, graph } = session.required("session")?;
            let mut wiring = Wiring::default();
            wiring.read(graph, (inputs, ninputs), (outputs, noutputs), (target_opers, ntargets))?;
            let name = handle.required("handle")?;
            receiver.extend(session.continue_partial_run(name, &wiring.request(), values)?)
        })
    });
}

/// Frees a partial run's name. An unfinished run keeps its tensors until its session is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeletePRunHandle(handle: *const c_char) {
    if !handle.is_null() {
        // SAFETY: The host gives back a name that `start_partial_run` made.
        drop(unsafe { CString::from_raw(handle.cast_mut()) });
    }
}
