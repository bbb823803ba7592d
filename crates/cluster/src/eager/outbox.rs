//! Sends one worker its ops, in order and without waiting for each answer.
//!
//! A failure ends the stream, and the worker never looks at the requests behind it. Those go out
//! again on a new stream, unless they need what has failed.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use weir_core::{Dims, Error, Result, error};
use weir_eager::Ticket;
use weir_rpc::wire::queue_item::Item;
use weir_rpc::wire::{EnqueueRequest, EnqueueResponse, QueueItem};
use weir_rpc::{Fault, Peer, STREAMING_ENQUEUE, shielded};

use super::remote::{Outcome, Remote};
use crate::tensors::dims_of;

pub enum Mail {
    Entry(Entry),
    Close,
}

/// Dropping one that has no outcome yet fails it.
pub struct Entry {
    pub message: Message,
    pub outcome: Arc<Outcome>,
    /// It fails unsent if one of these fails. Those that other outboxes decide are waited for.
    pub needs: Vec<Arc<Outcome>>,
    /// Its inputs and outputs, which must not be freed before it has run.
    pub holds: Vec<Arc<Remote>>,
    /// Those of its outputs, if the answer will not have them.
    pub shapes: Option<Vec<Dims>>,
    pub audience: Audience,
}

pub enum Message {
    Item(Box<Item>),
    /// Nothing is sent. It succeeds once all before it have ended. Then those behind it wait until
    /// the outcome in it is there, if it has one.
    Turn(Option<Arc<Outcome>>),
}

/// Who hears of an entry's failure, besides those that use its outputs.
pub enum Audience {
    Nobody,
    /// Whoever next waits for all tasks.
    Context,
    /// An asynchronous executor, whose later ops then fail too.
    Executor(Ticket),
}

/// The earliest failures that nobody has seen.
#[derive(Default)]
pub struct Failures(Mutex<Vec<Arc<Outcome>>>);

impl Failures {
    pub fn report(&self, audience: &Audience, outcome: &Arc<Outcome>, cause: &Error) {
        const KEPT: usize = 64;
        shielded(|| match audience {
            Audience::Nobody => {}
            Audience::Executor(ticket) => ticket.fail(cause),
            Audience::Context => {
                let mut failed = self.0.lock();
                failed.retain(|outcome| !outcome.is_seen());
                if failed.len() < KEPT {
                    failed.push(outcome.clone());
                }
            }
        });
    }

    pub fn take(&self) -> Result<()> {
        let failed = std::mem::take(&mut *self.0.lock());
        failed.iter().find(|it| !it.is_seen()).and_then(|it| it.failure()).map_or(Ok(()), Err)
    }
}

impl Entry {
    pub fn new(message: Message, outcome: Arc<Outcome>) -> Self {
        Self {
            message,
            outcome,
            needs: Vec::new(),
            holds: Vec::new(),
            shapes: None,
            audience: Audience::Nobody,
        }
    }

    pub fn of(item: Item, outcome: Arc<Outcome>) -> Self {
        Self::new(Message::Item(Box::new(item)), outcome)
    }

    /// An item without outputs.
    pub fn aside(item: Item) -> Self {
        Self::of(item, Arc::default())
    }

    pub fn marker() -> Self {
        Self::new(Message::Turn(None), Arc::default())
    }

    /// `tensor` is one of its inputs.
    pub fn uses(&mut self, tensor: Arc<Remote>) {
        self.needs.push(tensor.outcome.clone());
        self.holds.push(tensor);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if self.outcome.shapes.peek().is_none() {
            self.outcome
                .settle(Err(error!(Aborted, "the task is no longer in the context's cluster")));
        }
        shielded(|| self.audience = Audience::Nobody);
    }
}

enum News {
    Answer(EnqueueResponse),
    End(Option<Fault>),
}

pub struct Outbox {
    id: i64,
    peer: Arc<Peer>,
    context_id: u64,
    failures: Arc<Failures>,
    sent: VecDeque<Entry>,
    unsent: VecDeque<Entry>,
    /// Nothing more is sent until this has an outcome.
    pause: Option<Arc<Outcome>>,
    /// TensorFlow's worker answers for an op without outputs before it has run it.
    may_be_behind: bool,
    stream: Option<UnboundedSender<EnqueueRequest>>,
    /// Dropping it ends the stream.
    talks: JoinSet<()>,
}

impl Outbox {
    pub fn new(id: i64, peer: Arc<Peer>, context_id: u64, failures: Arc<Failures>) -> Self {
        let (sent, unsent, pause, may_be_behind, stream, talks) = Default::default();
        Self { id, peer, context_id, failures, sent, unsent, pause, may_be_behind, stream, talks }
    }

    pub async fn run(mut self, mut inbox: UnboundedReceiver<Mail>) {
        let (reporter, mut news) = unbounded_channel();
        loop {
            let obstacle = self.advance(&reporter);
            let cleared = async {
                match &obstacle {
                    Some(obstacle) => _ = obstacle.shapes.settled().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                Some(news) = news.recv() => self.hear(news),
                mail = inbox.recv() => match mail {
                    Some(Mail::Entry(entry)) => self.unsent.push_back(entry),
                    Some(Mail::Close) | None => return,
                },
                () = cleared => {}
            }
        }
    }

    /// Sends what can go, and gives what the next entry waits for, unless that is an answer.
    fn advance(&mut self, reporter: &UnboundedSender<News>) -> Option<Arc<Outcome>> {
        let is_open = |outcome: &&Arc<Outcome>| outcome.shapes.peek().is_none();
        while let Some(next) = self.unsent.front() {
            if matches!(next.message, Message::Turn(_)) && std::mem::take(&mut self.may_be_behind) {
                let mut wait = Entry::aside(Item::Synchronize(Default::default()));
                wait.audience = Audience::Context;
                self.unsent.push_front(wait);
                continue;
            }
            let is_foreign = |need: &&Arc<Outcome>| need.queued.peek() != Some(Ok(&self.id));
            let obstacle =
                self.pause.iter().chain(next.needs.iter().filter(is_foreign)).find(is_open);
            if obstacle.is_some()
                || matches!(next.message, Message::Turn(_)) && !self.sent.is_empty()
            {
                return obstacle.cloned();
            }
            let entry = self.unsent.pop_front()?;
            match (entry.needs.iter().find_map(|need| need.failure()), &entry.message) {
                (Some(cause), _) => self.fail(&entry, &cause),
                (None, Message::Turn(pause)) => {
                    self.pause.clone_from(pause);
                    entry.outcome.settle(Ok(Vec::new()));
                }
                (None, Message::Item(item)) => {
                    self.may_be_behind |= matches!(**item, Item::Operation(_));
                    let queue = vec![QueueItem { item: Some(Item::clone(item)) }];
                    let request = EnqueueRequest { context_id: self.context_id, queue };
                    _ = self.stream(reporter).send(request);
                    self.sent.push_back(entry);
                }
            }
        }
        None
    }

    fn stream(&mut self, reporter: &UnboundedSender<News>) -> &UnboundedSender<EnqueueRequest> {
        self.stream.get_or_insert_with(|| {
            let ((stream, requests), peer, reporter) =
                (unbounded_channel(), self.peer.clone(), reporter.clone());
            while self.talks.try_join_next().is_some() {}
            self.talks.spawn(async move {
                let hear = |answer| _ = reporter.send(News::Answer(answer));
                let end = peer.converse(STREAMING_ENQUEUE, requests, hear).await;
                _ = reporter.send(News::End(end.err()));
            });
            stream
        })
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Answer(answer) => {
                let Some(mut entry) = self.sent.pop_front() else { return };
                let told =
                    || answer.queue_response.iter().flat_map(|it| &it.shape).map(dims_of).collect();
                match entry.shapes.take().map_or_else(told, Ok) {
                    Ok(shapes) => entry.outcome.settle(Ok(shapes)),
                    Err(cause) => self.fail(&entry, &cause),
                }
            }
            News::End(fault) => {
                (self.stream, self.may_be_behind) = (None, false);
                let Some(first) = self.sent.pop_front() else { return };
                let silent = || Fault::lost(self.peer.address(), "it ended the stream");
                let Fault { error, is_lost, .. } = fault.unwrap_or_else(silent);
                self.fail(&first, &error);
                // After a loss nobody knows what has run. And an executor stops at its first error.
                let stops_executor = matches!(first.audience, Audience::Executor(_));
                let rest = std::mem::take(&mut self.sent)
                    .into_iter()
                    .chain(std::mem::take(&mut self.unsent));
                for entry in rest {
                    match (&entry.message, &entry.audience) {
                        (_, Audience::Executor(_)) if stops_executor => self.fail(&entry, &error),
                        (Message::Item(_), _) if is_lost => self.fail(&entry, &error),
                        _ => self.unsent.push_back(entry),
                    }
                }
            }
        }
    }

    fn fail(&self, entry: &Entry, cause: &Error) {
        self.failures.report(&entry.audience, &entry.outcome, cause);
        entry.outcome.settle(Err(cause.clone()));
    }
}
