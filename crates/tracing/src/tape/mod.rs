//! A gradient tape: it records the ops that follow from watched tensors, and then goes back.
//!
//! The gradient of each op or call is a function that the runtime derives from the same formulas
//! as for graphs (`derivatives`). Calling it is an op like any other, so an enclosing tape records
//! it and a trace takes it in. `record` keeps only what that function will read.

mod backward;
mod check;
mod custom;
mod derivatives;
mod entries;
mod record;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::thread::{self, ThreadId};

pub use backward::Gradient;
pub use check::check_gradient;
pub use custom::{Rule, attach_gradient, register_gradient};
use entries::Entries;
use parking_lot::Mutex;
pub(crate) use record::{record_copy, run_and_record};
use weir_core::{DType, Result, bail, ensure};
use weir_runtime::has_gradient;

use crate::scope::{self, Observer};
use crate::value::variable;
use crate::{Mode, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct TapeOptions {
    /// Whether gradients can be taken more than once.
    pub is_persistent: bool,
    /// Whether it watches every variable that an op is given.
    pub watches_variables: bool,
}

pub struct Tape {
    mode: Mode,
    options: TapeOptions,
    observer: Observer,
    /// The one whose ops it records, unless it is paused.
    thread: Mutex<Option<ThreadId>>,
    state: Mutex<State>,
}

enum State {
    Ready(Entries),
    /// Its entries are [`Borrowed`]. So no lock is held while ops or the host's code run, and the
    /// tape does not record its own gradients.
    Busy,
    Spent,
}

struct Borrowed<'a> {
    tape: &'a Tape,
    entries: Entries,
    spends: bool,
}

impl Tape {
    /// Starts to record the ops that this thread applies in `mode`.
    pub fn new(mode: Mode, options: TapeOptions) -> Arc<Self> {
        let (thread, state) = (Mutex::default(), State::Ready(Entries::default()).into());
        let tape = Arc::new(Self { mode, options, observer: Observer::new(), thread, state });
        tape.resume();
        tape
    }

    pub fn pause(&self) {
        *self.thread.lock() = None;
    }

    /// Records this thread's ops from now on.
    pub fn resume(self: &Arc<Self>) {
        *self.thread.lock() = Some(thread::current().id());
        scope::enter_tape(self);
    }

    /// Follows a tensor, or a variable by its handle, from now on.
    pub fn watch(&self, value: &Value) -> Result<()> {
        let dtype = value.dtype();
        ensure!(
            has_gradient(dtype) || may_be_variable(value),
            "a {dtype} tensor has no gradient: watch floats, complex numbers and variables"
        );
        self.borrow()?.watch(value);
        Ok(())
    }

    pub(crate) fn number(&self) -> u64 {
        self.observer.number
    }

    fn follows(&self, mode: &Mode, inputs: &[Value]) -> bool {
        if self.mode != *mode || *self.thread.lock() != Some(thread::current().id()) {
            return false;
        }
        let Ok(mut entries) = self.borrow() else { return false };
        if self.options.watches_variables {
            inputs.iter().filter(|input| may_be_variable(input)).for_each(|it| entries.watch(it));
        }
        inputs.iter().any(|input| entries.key_of(input).is_some())
    }

    fn borrow(&self) -> Result<Borrowed<'_>> {
        let mut state = self.state.lock();
        match std::mem::replace(&mut *state, State::Busy) {
            State::Ready(entries) => Ok(Borrowed { tape: self, entries, spends: false }),
            State::Busy => bail!(FailedPrecondition, "the tape is in use by another call"),
            State::Spent => {
                *state = State::Spent;
                bail!(
                    FailedPrecondition,
                    "the tape has given its gradients: only a persistent one can do so again"
                )
            }
        }
    }
}

/// The tapes that record an op on `inputs`, the outermost first.
pub(crate) fn following(mode: &Mode, inputs: &[Value]) -> Vec<Arc<Tape>> {
    let mut tapes = scope::tapes();
    tapes.retain(|tape| tape.follows(mode, inputs));
    tapes
}

/// Of a traced resource, or one on another device, only the use tells.
fn may_be_variable(value: &Value) -> bool {
    value.dtype() == DType::Resource && (variable(value).is_some() || value.tensor().is_err())
}

impl Deref for Borrowed<'_> {
    type Target = Entries;

    fn deref(&self) -> &Entries {
        &self.entries
    }
}

impl DerefMut for Borrowed<'_> {
    fn deref_mut(&mut self) -> &mut Entries {
        &mut self.entries
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        *self.tape.state.lock() = match self.spends {
            true => State::Spent,
            false => State::Ready(std::mem::take(&mut self.entries)),
        };
    }
}
