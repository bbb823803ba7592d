//! Another task, as one eager context uses it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use weir_core::{DeviceName, Result};
use weir_graph::Function;
use weir_rpc::wire::queue_item::Item;
use weir_rpc::wire::*;
use weir_rpc::{Peer, shielded};

use super::outbox::{Entry, Failures, Mail, Outbox};
use super::remote::Outcome;
use crate::ids::fresh_id;
use crate::view::View;

/// How long freed tensors gather before the worker is told of them all at once.
const FORGETTING_DELAY: Duration = Duration::from_millis(2);

pub struct Worker {
    pub id: i64,
    pub task: DeviceName,
    /// As it was when the worker joined.
    pub view: Arc<View>,
    pub peer: Arc<Peer>,
    pub context_id: u64,
    mail: UnboundedSender<Mail>,
    forgotten: Arc<Mutex<Vec<(i64, i32)>>>,
    /// By name, those that it has been given, each with the outcome of that.
    functions: Mutex<FxHashMap<String, Lesson>>,
}

type Lesson = (Arc<Function>, Arc<Outcome>);

impl Worker {
    pub fn new(
        view: &Arc<View>,
        task: &DeviceName,
        context_id: u64,
        failures: &Arc<Failures>,
    ) -> Result<Arc<Self>> {
        let (id, peer, (mail, inbox)) = (fresh_id(), view.peer(task)?, unbounded_channel());
        view.host
            .reactor
            .spawn(Outbox::new(id, peer.clone(), context_id, failures.clone()).run(inbox));
        let (task, view, (forgotten, functions)) = (task.clone(), view.clone(), Default::default());
        Ok(Arc::new(Self { id, task, view, peer, context_id, mail, forgotten, functions }))
    }

    /// Queues `entry` behind those before it, and gives its outcome.
    ///
    /// What it needs may still be with an executor. That is waited for here, because at the head of
    /// the queue it would hold up the very op that it waits for.
    pub fn submit(&self, entry: Entry) -> Result<Arc<Outcome>> {
        let (reactor, outcome) = (&self.view.host.reactor, entry.outcome.clone());
        reactor.check()?;
        entry.needs.iter().try_for_each(|need| need.queued.wait(|| reactor.check()).map(drop))?;
        // An outbox that has closed drops the entry, which fails it.
        _ = self.mail.send(Mail::Entry(entry));
        outcome.queued.settle(Ok(self.id));
        Ok(outcome)
    }

    /// Settles once all that has been queued so far has.
    pub fn flush(&self) -> Result<Arc<Outcome>> {
        self.submit(Entry::marker())
    }

    /// Fails what has been queued, and all that comes later.
    pub fn close(&self) {
        _ = self.mail.send(Mail::Close);
    }

    /// Frees a tensor that no op in the queue uses.
    pub fn forget(&self, id: (i64, i32)) {
        if self.view.host.reactor.check().is_err() {
            return;
        }
        let is_first = shielded(|| {
            let mut forgotten = self.forgotten.lock();
            forgotten.push(id);
            forgotten.len() == 1
        });
        if !is_first {
            return;
        }
        let (forgotten, peer, context_id) =
            (self.forgotten.clone(), self.peer.clone(), self.context_id);
        self.view.host.reactor.spawn(async move {
            tokio::time::sleep(FORGETTING_DELAY).await;
            let item = |(op_id, output_num)| {
                let handle = RemoteHandle { op_id, output_num, ..RemoteHandle::default() };
                QueueItem { item: Some(Item::HandleToDecref(handle)) }
            };
            let queue =
                shielded(|| std::mem::take(&mut *forgotten.lock())).into_iter().map(item).collect();
            _ = peer.call(EnqueueRequest { context_id, queue }).await;
        });
    }

    /// Gives it `function`, unless it has that. A part of a function brings its own `library`.
    pub fn teach(
        &self,
        function: &Arc<Function>,
        library: Option<&[Arc<Function>]>,
    ) -> Result<Arc<Outcome>> {
        let mut functions = self.functions.lock();
        match functions.get(function.name()).filter(|(_, taught)| taught.failure().is_none()) {
            Some((known, taught))
                if Arc::ptr_eq(known, function) || known.encoded() == function.encoded() =>
            {
                return Ok(taught.clone());
            }
            Some(_) => self.remove(function.name()),
            None => {}
        }
        let request = RegisterFunction {
            function_def: function.encoded().clone(),
            is_component_function: library.is_some(),
            library: library.map(|all| Functions {
                function: all.iter().map(|it| it.encoded().clone()).collect(),
            }),
        };
        let taught = self.submit(Entry::aside(Item::RegisterFunction(request)))?;
        functions.insert(function.name().into(), (function.clone(), taught.clone()));
        Ok(taught)
    }

    pub fn unteach(&self, name: &str) {
        let mut functions = self.functions.lock();
        if functions.remove(name).is_some() {
            self.remove(name);
        }
    }

    fn remove(&self, name: &str) {
        _ = self.submit(Entry::aside(Item::RemoveFunction(RemoveFunction {
            function_name: name.into(),
        })));
    }
}
