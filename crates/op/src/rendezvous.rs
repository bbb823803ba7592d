//! Where the parts of a graph that run apart hand each other tensors.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{Error, Result, Tensor};
use weir_graph::Node;

use crate::Monitor;

/// A tensor, or `None` from a TensorFlow 1 branch that was not taken.
pub type Parcel = Option<Tensor>;

pub trait Rendezvous: Debug + Send + Sync {
    /// Leaves `parcel` for whoever asks for `key`, and does not wait.
    fn send(&self, key: String, parcel: Parcel) -> Result<()>;

    /// Has the next parcel for `key` delivered, unless `receiver` has gone by then.
    fn receive(&self, key: String, receiver: Weak<dyn Receiver>);

    /// Set once the step has failed or been called off.
    fn cancellation(&self) -> &AtomicBool;

    /// The number by which other tasks know the step.
    fn step_id(&self) -> i64 {
        0
    }
}

pub trait Receiver: Send + Sync {
    fn deliver(&self, parcel: Result<Parcel>);
}

/// A receiver for a thread that has nothing else to do.
#[derive(Default)]
struct Waiter(Monitor<Option<Result<Parcel>>>);

impl Receiver for Waiter {
    fn deliver(&self, parcel: Result<Parcel>) {
        self.0.update(|slot| *slot = Some(parcel));
    }
}

/// Waits for the next parcel for `key` until `may_wait` fails.
pub fn wait_for(
    rendezvous: &dyn Rendezvous,
    key: String,
    may_wait: impl Fn() -> Result<()>,
) -> Result<Parcel> {
    let waiter = Arc::new(Waiter::default());
    rendezvous.receive(key, Arc::downgrade(&waiter) as _);
    waiter.0.wait(may_wait, Option::take)?
}

/// The key of a `Send` or `Recv` node, but for the frame and the iteration that end it.
pub fn key_prefix(node: &Node) -> Result<String> {
    let (source, target, name): (&str, &str, &str) =
        (node.attr("send_device")?, node.attr("recv_device")?, node.attr("tensor_name")?);
    let incarnation = node.attr::<i64>("send_device_incarnation")? as u64;
    Ok(format!("{source};{incarnation:016x};{target};{name};"))
}

/// The whole key of a `Send` or `Recv` node that is in no loop.
pub fn outermost_key(node: &Node) -> Result<String> {
    key_prefix(node).map(|prefix| prefix + "0:0")
}

/// A rendezvous within one process.
#[derive(Debug, Default)]
pub struct Mailbox {
    state: Mutex<State>,
    is_aborted: AtomicBool,
}

#[derive(Debug, Default)]
struct State {
    queues: FxHashMap<String, Queue>,
    failure: Option<Error>,
}

/// One of the two is empty.
#[derive(Debug, Default)]
struct Queue {
    parcels: VecDeque<Parcel>,
    receivers: VecDeque<Weak<dyn Receiver>>,
}

impl Mailbox {
    /// Fails those that wait, and all that comes later, with the first such cause.
    pub fn abort(&self, cause: &Error) {
        let mut state = self.state.lock();
        state.failure.get_or_insert_with(|| cause.clone());
        let queues = std::mem::take(&mut state.queues);
        drop(state);
        self.is_aborted.store(true, Ordering::Relaxed);
        let waiting = queues.into_values().flat_map(|queue| queue.receivers);
        waiting.filter_map(|receiver| receiver.upgrade()).for_each(|receiver| {
            receiver.deliver(Err(cause.clone()));
        });
    }

    pub fn failure(&self) -> Option<Error> {
        self.state.lock().failure.clone()
    }

    /// Whether nothing waits in it, neither a parcel nor a receiver.
    pub fn is_idle(&self) -> bool {
        let is_idle = |queue: &Queue| {
            queue.parcels.is_empty() && queue.receivers.iter().all(|it| it.strong_count() == 0)
        };
        self.state.lock().queues.values().all(is_idle)
    }

    /// Whether a parcel for `key` has yet to be received.
    pub fn holds(&self, key: &str) -> bool {
        self.state.lock().queues.get(key).is_some_and(|queue| !queue.parcels.is_empty())
    }

    fn with_queue<R>(&self, key: String, work: impl FnOnce(&mut Queue) -> R) -> Result<R> {
        let mut state = self.state.lock();
        state.failure.clone().map_or(Ok(()), Err)?;
        let mut entry = match state.queues.entry(key) {
            Entry::Occupied(entry) => entry,
            vacant => vacant.insert_entry(Queue::default()),
        };
        let result = work(entry.get_mut());
        if entry.get().parcels.is_empty() && entry.get().receivers.is_empty() {
            entry.remove();
        }
        Ok(result)
    }
}

impl Rendezvous for Mailbox {
    fn send(&self, key: String, parcel: Parcel) -> Result<()> {
        let due = self.with_queue(key, |queue| {
            match std::iter::from_fn(|| queue.receivers.pop_front()).find_map(|it| it.upgrade()) {
                Some(receiver) => return Some((receiver, parcel)),
                None => queue.parcels.push_back(parcel),
            }
            None
        })?;
        due.into_iter().for_each(|(receiver, parcel)| receiver.deliver(Ok(parcel)));
        Ok(())
    }

    fn receive(&self, key: String, receiver: Weak<dyn Receiver>) {
        let Some(live) = receiver.upgrade() else { return };
        let parcel = self.with_queue(key, |queue| {
            queue.receivers.retain(|receiver| receiver.strong_count() > 0);
            let parcel = queue.parcels.pop_front();
            queue.receivers.extend(parcel.is_none().then_some(receiver));
            parcel
        });
        parcel.transpose().into_iter().for_each(|parcel| live.deliver(parcel));
    }

    fn cancellation(&self) -> &AtomicBool {
        &self.is_aborted
    }
}

#[cfg(test)]
mod tests {
    use weir_core::{Code, bail, error};

    use super::*;

    #[test]
    fn parcels_keep_their_order_and_outlast_receivers_that_gave_up() {
        let mailbox = Mailbox::default();
        let take = || wait_for(&mailbox, "key".into(), || bail!(Cancelled, "no patience"));
        assert_eq!(take().unwrap_err().code(), Code::Cancelled);
        mailbox.send("key".into(), Some(Tensor::scalar(1).unwrap())).unwrap();
        mailbox.send("key".into(), None).unwrap();
        assert_eq!(take().unwrap().unwrap().to_int(), Ok(1));
        assert!(take().unwrap().is_none() && mailbox.is_idle());
        mailbox.abort(&error!(Aborted, "over"));
        assert_eq!(take().unwrap_err().code(), Code::Aborted);
    }
}
