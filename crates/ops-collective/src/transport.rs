//! What the collective algorithms need of the world: a way to meet, and to hand over buffers.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{DType, DeviceName, Dims, Error, Opaque, Result, Tensor, ensure};
use weir_op::Task;

use crate::local::Local;

/// Fails when a member must stop waiting.
pub type MayWait<'a> = &'a dyn Fn() -> Result<()>;

pub trait Transport: Debug + Send + Sync {
    /// Adds the member to its group, and waits until the group is full.
    fn resolve_group(&self, member: &Member, may_wait: MayWait<'_>) -> Result<Arc<Group>>;

    /// Resolves the member's group, and checks that all of it agrees on `instance`.
    fn resolve_instance<'a>(
        &self,
        member: &Member,
        instance: &Instance,
        may_wait: MayWait<'a>,
    ) -> Result<Meeting<'a>>;

    /// Fails every collective with `cause`, now and from now on.
    fn abort(&self, cause: &Error);
}

/// One member's part in one run of an instance.
pub trait Exchange {
    /// Leaves a buffer under `key` for the member of rank `receiver`, and does not wait for it.
    fn post(&self, receiver: usize, key: String, buffer: Tensor) -> Result<()>;

    /// Waits for the buffer that the member of rank `sender` posts under `key`.
    fn pull(&self, sender: usize, key: String, dims: &[usize]) -> Result<Tensor>;

    /// Waits until the member may leave without taking what it has posted along.
    fn finish(&self) -> Result<()> {
        Ok(())
    }

    /// Tells the other members that this one has failed and will post no more.
    fn abandon(&self, cause: &Error);
}

pub struct Meeting<'a> {
    pub group: Arc<Group>,
    /// The rank of the member that sends, in a broadcast.
    pub source: Option<usize>,
    pub exchange: Box<dyn Exchange + 'a>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub device: DeviceName,
    pub group_key: i32,
    pub group_size: usize,
    /// The place that a communicator asks for. It orders results, but not the rings and trees.
    pub position: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Reduce,
    Broadcast,
    Gather,
    AllToAll,
    ReduceScatter,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub key: i32,
    pub kind: Kind,
    pub dtype: DType,
    /// Those of the result.
    pub dims: Dims,
    pub is_source: bool,
    /// The step of a cluster that runs it, or 0.
    pub step_id: i64,
}

/// The members in order of rank, which is the order of their devices' names.
#[derive(Debug)]
pub struct Group(Vec<Member>);

impl Group {
    pub fn new(mut members: Vec<Member>) -> Result<Self> {
        members.sort_by(|a, b| a.device.cmp(&b.device));
        let group = Self(members);
        let mut positions: Vec<_> = (0..group.size()).map(|rank| group.position(rank)).collect();
        positions.sort_unstable();
        ensure!(
            positions.iter().copied().eq(0..group.size()),
            "Duplicate ranks specified for the members of a group: {positions:?}"
        );
        Ok(group)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn rank(&self, device: &DeviceName) -> Option<usize> {
        self.0.iter().position(|member| member.device == *device)
    }

    pub fn device(&self, rank: usize) -> &DeviceName {
        &self.0[rank].device
    }

    pub fn position(&self, rank: usize) -> usize {
        self.0[rank].position.unwrap_or(rank)
    }

    /// The ranks in each task.
    pub fn tasks(&self) -> Vec<Range<usize>> {
        let together = |a: &Member, b: &Member| a.device.has_task_of(&b.device);
        let mut end = 0;
        let ranks = |members: &[Member]| {
            end += members.len();
            end - members.len()..end
        };
        self.0.chunk_by(together).map(ranks).collect()
    }
}

#[derive(Debug)]
struct Installed(Mutex<Arc<dyn Transport>>);

impl Opaque for Installed {}

fn with_installed<R>(task: &Task, work: impl FnOnce(&mut Arc<dyn Transport>) -> R) -> Result<R> {
    let local = || Ok(Installed(Mutex::new(Arc::new(Local::default()))));
    let handle = task.resources.handle("", "", local)?;
    Ok(work(&mut handle.object::<Installed>()?.0.lock()))
}

/// Makes `transport` that of the task's later collectives. At first it has a [`Local`] one.
pub fn install(task: &Task, transport: Arc<dyn Transport>) -> Result<()> {
    with_installed(task, |installed| std::mem::replace(installed, transport)).map(drop)
}

/// Runs `work` with the task's transport.
pub fn with<R>(task: &Task, work: impl FnOnce(&dyn Transport) -> Result<R>) -> Result<R> {
    work(&*with_installed(task, |installed| installed.clone())?)
}
