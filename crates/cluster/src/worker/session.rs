//! What a worker keeps for one session of a master, or for one eager context.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::Result;
use weir_op::Task;
use weir_rpc::{Promise, Reply};

use super::graph::Registered;
use crate::host::{Host, Table, drained, lost_state};
use crate::step::Step;
use crate::view::View;

/// A master's task and incarnation. The empty task stands for none.
type MasterId = (String, i64);

pub struct WorkerSession {
    view: Mutex<Arc<View>>,
    pub task: Arc<Task>,
    pub(super) graphs: Table<String, Registered>,
    is_isolated: bool,
    master: MasterId,
    /// The steps that nobody may have cleaned up yet. A partial run has the promise of its end.
    steps: Mutex<FxHashMap<i64, Option<Arc<Promise<()>>>>>,
}

impl WorkerSession {
    /// It takes the place of any of its name, and of those of an earlier life of its master.
    pub fn open(view: &Arc<View>, is_isolated: bool, master: MasterId) -> Result<Arc<Self>> {
        let task = Arc::new(view.task(view.host.devices_as(&view.roster.own, is_isolated))?);
        let (graphs, steps) = Default::default();
        let session = Arc::new(Self {
            view: Mutex::new(view.clone()),
            task,
            graphs,
            is_isolated,
            master,
            steps,
        });
        let (master, mut sessions) = (&session.master, view.host.worker_sessions.lock());
        let is_orphan =
            |other: &MasterId| !master.0.is_empty() && other.0 == master.0 && other.1 != master.1;
        let mut stale =
            Vec::from_iter(sessions.extract_if(|_, it| is_orphan(&it.master)).map(|it| it.1));
        stale.extend(sessions.insert(view.session.clone(), session.clone()));
        drop(sessions);
        stale.into_iter().for_each(|session| session.close());
        Ok(session)
    }

    /// A caller that has created no session gets the server's own.
    pub fn find(host: &Arc<Host>, handle: &str, was_created: bool) -> Reply<Arc<Self>> {
        static OPENING: Mutex<()> = Mutex::new(());
        let handle = if was_created { handle } else { "" };
        let _turn = handle.is_empty().then(|| OPENING.lock());
        let found = host.worker_sessions.lock().get(handle).cloned();
        match found {
            Some(session) => Ok(session),
            None if handle.is_empty() => {
                let view = View::new(host, host.roster(), [], String::new());
                Ok(Self::open(&view, false, MasterId::default())?)
            }
            None => Err(lost_state(format_args!("session {handle}"))),
        }
    }

    pub fn view(&self) -> Arc<View> {
        self.view.lock().clone()
    }

    /// The cluster has changed.
    pub fn set_view(&self, view: &Arc<View>) -> Result<()> {
        *self.view.lock() = view.clone();
        view.link(&self.task, None)
    }

    /// This task's part in a step, which ends with the session at the latest.
    pub fn step(&self, id: i64, is_of_graph: bool) -> Arc<Step> {
        let (view, mut steps) = (self.view(), self.steps.lock());
        if steps.len() == steps.capacity() {
            steps.retain(|&id, end| view.host.steps.is_open(id) || end.is_some());
        }
        steps.entry(id).or_default();
        Step::new(&view, id, is_of_graph)
    }

    /// The promise of the end of a partial run, and whether that has yet to be started.
    pub(super) fn partial_run(&self, step: i64, is_last: bool) -> (Arc<Promise<()>>, bool) {
        let mut steps = self.steps.lock();
        let kept = steps.entry(step).or_default();
        let (is_new, end) = (kept.is_none(), kept.take().unwrap_or_default());
        *kept = (!is_last).then(|| end.clone());
        (end, is_new)
    }

    pub fn close(self: &Arc<Self>) {
        self.task.end();
        let (view, steps) = (self.view(), std::mem::take(&mut *self.steps.lock()));
        view.host.worker_sessions.lock().retain(|_, known| !Arc::ptr_eq(known, self));
        steps.into_keys().for_each(|id| view.host.steps.end(id));
        drained(&self.graphs).for_each(drop);
        self.task.set_link(None);
        self.task.resources.clear();
        if self.is_isolated {
            self.task.devices().iter().for_each(|device| device.resources.clear());
        }
    }
}
