//! The short way for a pure op on a few numbers, where locks and counts would cost more than the op.
//!
//! Each thread remembers such kernels once they have run, and has buffers for their results. All
//! that it keeps is small, and belongs to no context.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use weir_core::{Arena, Result, Tensor};
use weir_kernels::fork::Shield;
use weir_op::{Inputs, Source};

use crate::attrs::GivenAttrs;
use crate::cache::{Prepared, Sharing, key};
use crate::execute::Run;
use crate::operation::Request;
use crate::placement::Placement;
use crate::{Handle, Operation};

/// How many of each a thread keeps.
const KERNELS: usize = 64;
const HANDLES: usize = 16;
const SOURCES: [Source; 3] = [Source::Shared(0), Source::Shared(1), Source::Shared(2)];

type Entry = Box<(GivenAttrs, Held)>;

enum Held {
    Pure(Arc<Prepared>),
    Shareable(Weak<Prepared>),
}

struct Kept {
    kernels: [Option<Entry>; KERNELS],
    arena: Arena,
    /// Deleted ones that nothing else holds, each still with its buffer.
    handles: Vec<Arc<Handle>>,
}

thread_local! {
    static KEPT: RefCell<Kept> = RefCell::new(Kept {
        kernels: [const { None }; KERNELS],
        arena: Arena::default(),
        handles: Vec::new(),
    });
}

/// `None` if the thread is ending, or a kernel has called back into the library.
#[inline]
fn with_kept<R>(work: impl FnOnce(&mut Kept) -> Option<R>) -> Option<R> {
    KEPT.try_with(|kept| work(&mut *kept.try_borrow_mut().ok()?)).ok()?
}

#[inline]
pub fn is_small(tensor: &Tensor) -> bool {
    tensor.dtype().is_plain() && tensor.len() * tensor.dtype().width() <= Arena::SMALL_BYTES
}

/// Keeps the buffer of the small tensor that `take` gives, if it is called.
#[inline]
pub fn recycle(take: impl FnOnce() -> Option<Tensor>) {
    with_kept(|kept| {
        kept.arena.recycle(take()?);
        // It may have been a view of a large one.
        kept.arena.shrink_to(0);
        Some(())
    });
}

impl Handle {
    /// Lets the handle become a later result, or gives it back to be dropped.
    #[inline]
    pub fn offer_for_reuse(self: Arc<Self>) -> Option<Arc<Self>> {
        let is_reusable = Arc::strong_count(&self) == 1
            && self.has_default_place()
            && self.small_value().is_some_and(Tensor::is_writable);
        let mut handle = Some(self);
        if is_reusable {
            with_kept(|kept| {
                (kept.handles.len() < HANDLES).then(|| kept.handles.extend(handle.take()))
            });
        }
        handle
    }
}

impl Operation {
    /// Notes a run that may go the short way next time.
    pub(crate) fn remember(&self, prepared: &Arc<Prepared>, outputs: &[Tensor]) {
        let suits = matches!(outputs, [only] if is_small(only))
            && prepared.sharing != Sharing::Nobody
            && !self.attrs.has_tensor();
        if suits && self.is_unremarkable() {
            let held = match prepared.sharing {
                Sharing::Anyone => Held::Pure(prepared.clone()),
                _ => Held::Shareable(Arc::downgrade(prepared)),
            };
            let entry = Box::new((self.attrs.clone(), held));
            with_kept(|kept| kept.kernels[self.index()].replace(entry));
        }
    }

    /// The one output, or `None` if the operation must go the long way. The caller needs no shield.
    #[inline]
    pub fn execute_small(&mut self) -> Option<Result<Arc<Handle>>> {
        let outcome = self.compute_small()?;
        self.finish(Placement::FirstCpu);
        Some(outcome)
    }

    #[inline]
    fn compute_small(&self) -> Option<Result<Arc<Handle>>> {
        let handles = &self.inputs[..];
        let values = few_and_small(handles).filter(|_| self.is_unremarkable())?;
        with_kept(|Kept { kernels, arena, handles: spares }| {
            let entry = &mut kernels[self.index()];
            let (attrs, held) = entry.as_deref()?;
            let prepared = match held {
                Held::Pure(prepared) => prepared,
                Held::Shareable(prepared) => &prepared.upgrade()?,
            };
            let ports = prepared.node.inputs();
            let fits = Arc::ptr_eq(&prepared.signature, &self.signature)
                && *attrs == self.attrs
                && ports.len() == handles.len()
                && ports.iter().zip(handles).all(|(port, handle)| port.dtype == handle.dtype());
            if !fits {
                return None;
            }
            let run =
                Run { context: &self.context, cpu: self.context.first_cpu(), cancellation: None };
            let mut inputs =
                Inputs::new(&SOURCES[..handles.len()], &mut [], &[]).with_lent(&values);
            let mut spare = spares.pop();
            let mut shell = spare.as_mut().and_then(Arc::get_mut);
            if let Some(tensor) = shell.as_mut().and_then(|shell| shell.take()) {
                arena.recycle(tensor);
            }
            // Kernels lock only what they keep for arrays, and the pool has a shield of its own.
            let _shield = values.iter().any(|value| value.rank() > 0).then(Shield::enter);
            let tensor = match run.call(prepared, &mut inputs, arena) {
                Ok(ref mut outputs) => outputs.pop()?,
                Err(cause) => return Some(Err(cause)),
            };
            // A device's memory serves large results better.
            if !is_small(&tensor) {
                *entry = None;
            }
            arena.shrink_to(0);
            let output = match shell {
                Some(shell) => {
                    shell.refill(tensor);
                    spare?
                }
                None => Handle::new(tensor),
            };
            Some(Ok(output))
        })
    }

    /// Whether it runs at once on the first CPU, with nothing to check or report.
    #[inline]
    fn is_unremarkable(&self) -> bool {
        matches!(self.request, Request::Any | Request::Placed(Placement::FirstCpu))
            && self.mistake.is_none()
            && self.context.has_defaults()
    }

    #[inline]
    fn index(&self) -> usize {
        // The hash mixes best into its high bits.
        (key(&self.signature, &self.attrs) >> 32) as usize % KERNELS
    }
}

/// The values of one to three small inputs that are ready. The first fills the places that remain.
#[inline]
fn few_and_small(inputs: &[Arc<Handle>]) -> Option<[&Tensor; 3]> {
    match inputs {
        [a] => Some([a.small_value()?; 3]),
        [a, b] => a.small_value().zip(b.small_value()).map(|(a, b)| [a, b, a]),
        [a, b, c] => Some([a.small_value()?, b.small_value()?, c.small_value()?]),
        _ => None,
    }
}
