//! The transport between the devices of one process.
//!
//! Each run of an instance is a round, which owns its buffers and ends with its last member. So a
//! key may be used again at once, and nothing is kept but the groups.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use weir_core::{DeviceName, Error, Result, Tensor, bail, ensure, error};
use weir_op::Monitor;

use crate::transport::{Exchange, Group, Instance, Kind, MayWait, Meeting, Member, Transport};

/// A clone is the same transport.
#[derive(Clone, Debug, Default)]
pub struct Local {
    groups: Arc<Monitor<HashMap<i32, Roster>>>,
    aborted: Arc<OnceLock<Error>>,
}

#[derive(Debug, Default)]
struct Roster {
    members: Vec<Member>,
    /// Set when the last member has come.
    group: Option<Result<Arc<Group>>>,
    /// The rounds that still lack members, by instance key and then oldest first.
    open: HashMap<i32, Vec<Arc<Monitor<Round>>>>,
}

#[derive(Debug)]
struct Round {
    /// As its first member sees it.
    instance: Instance,
    present: Vec<DeviceName>,
    source: Option<DeviceName>,
    /// The group once all are present, or why the round cannot go on.
    outcome: Option<Result<Arc<Group>>>,
    /// By the sender's rank and the key.
    buffers: HashMap<(usize, String), Tensor>,
}

struct Seat<'a> {
    local: Local,
    round: Arc<Monitor<Round>>,
    rank: usize,
    may_wait: MayWait<'a>,
}

impl Transport for Local {
    fn resolve_group(&self, member: &Member, may_wait: MayWait<'_>) -> Result<Arc<Group>> {
        self.enrol(member, |_| Ok(()))?;
        self.wait(&self.groups, may_wait, |groups| groups.get(&member.group_key)?.group.clone())
    }

    fn resolve_instance<'a>(
        &self,
        member: &Member,
        instance: &Instance,
        may_wait: MayWait<'a>,
    ) -> Result<Meeting<'a>> {
        let round = self.enrol(member, |roster| roster.join(member, instance))?;
        let group = self.wait(&round, may_wait, |round| round.outcome.clone());
        let group = group.inspect_err(|cause| {
            self.groups.with(|groups| {
                let roster = groups.get_mut(&member.group_key);
                roster.into_iter().for_each(|roster| roster.close(instance.key, &round));
                round.update(|round| round.fail(cause));
            });
        })?;
        let source = round.with(|round| group.rank(round.source.as_ref()?));
        let rank = group.rank(&member.device).unwrap_or_default();
        Ok(Meeting {
            group,
            source,
            exchange: Box::new(Seat { local: self.clone(), round, rank, may_wait }),
        })
    }

    fn abort(&self, cause: &Error) {
        let message = format_args!("{cause}. All collective ops are aborted, and stay so");
        self.aborted.get_or_init(|| Error::new(cause.code(), message));
    }
}

impl Local {
    fn check(&self) -> Result<()> {
        self.aborted.get().cloned().map_or(Ok(()), Err)
    }

    /// Adds `member` to its roster, and goes on with `then`. Members that disagree abort the
    /// transport, because those that have yet to come must fail too.
    fn enrol<R>(&self, member: &Member, then: impl FnOnce(&mut Roster) -> Result<R>) -> Result<R> {
        self.check()?;
        let result = self.groups.update(|groups| {
            let roster = groups.entry(member.group_key).or_default();
            roster.add(member).and_then(|()| then(roster))
        });
        result.inspect_err(|cause| self.abort(cause))
    }

    fn wait<T, R>(
        &self,
        monitor: &Monitor<T>,
        may_wait: MayWait<'_>,
        attempt: impl FnMut(&mut T) -> Option<Result<R>>,
    ) -> Result<R> {
        monitor.wait(|| self.check().and_then(|()| may_wait()), attempt)?
    }
}

impl Roster {
    fn add(&mut self, member: &Member) -> Result<()> {
        let Member { device, group_key: key, group_size, .. } = member;
        let size = self.members.first().map_or(*group_size, |first| first.group_size);
        if *group_size != size {
            bail!(Internal, "group {key} has size {size}, but {device} says {group_size}");
        }
        if self.members.iter().any(|known| known.device == *device) {
            return Ok(());
        }
        if self.members.len() == size {
            bail!(Internal, "group {key} is already full, so {device} cannot join it");
        }
        self.members.push(member.clone());
        if self.members.len() == size {
            self.group = Some(Group::new(self.members.clone()).map(Arc::new));
        }
        Ok(())
    }

    fn join(&mut self, member: &Member, instance: &Instance) -> Result<Arc<Monitor<Round>>> {
        let rounds = self.open.entry(instance.key).or_default();
        let lacks_member = |round: &mut Round| !round.present.contains(&member.device);
        let found = rounds.iter().find(|round| round.with(lacks_member)).cloned();
        let round = found.unwrap_or_else(|| {
            let round = Arc::new(Monitor::new(Round::new(instance)));
            rounds.push(round.clone());
            round
        });
        if round.with(|round| round.admit(member, instance))? {
            round.update(|round| round.outcome.clone_from(&self.group));
            self.close(instance.key, &round);
        }
        Ok(round)
    }

    fn close(&mut self, key: i32, round: &Arc<Monitor<Round>>) {
        let rounds = self.open.entry(key).or_default();
        rounds.retain(|open| !Arc::ptr_eq(open, round));
        if rounds.is_empty() {
            self.open.remove(&key);
        }
    }
}

impl Round {
    fn new(instance: &Instance) -> Self {
        let (present, source, outcome, buffers) = Default::default();
        Self { instance: instance.clone(), present, source, outcome, buffers }
    }

    /// Whether `member` was the last to come.
    fn admit(&mut self, member: &Member, instance: &Instance) -> Result<bool> {
        let (Instance { key, kind, dtype, dims, .. }, device) = (&self.instance, &member.device);
        if (instance.kind, instance.dtype) != (*kind, *dtype) {
            bail!(
                Internal,
                "collective instance {key} is a {kind:?} of {dtype}, but a {:?} of {} on {device}",
                instance.kind,
                instance.dtype
            );
        }
        ensure!(
            instance.dims == *dims,
            "Shape mismatch in collective instance {key}: it is {dims:?}, but {:?} on {device}",
            instance.dims
        );
        if instance.is_source
            && let Some(other) = self.source.replace(device.clone())
        {
            bail!(Internal, "broadcast instance {key} has two sources, {other} and {device}");
        }
        self.present.push(device.clone());
        let is_full = self.present.len() == member.group_size;
        if is_full && *kind == Kind::Broadcast && self.source.is_none() {
            bail!(Internal, "broadcast instance {key} has no source: every member receives");
        }
        Ok(is_full)
    }

    fn fail(&mut self, cause: &Error) {
        if !matches!(self.outcome, Some(Err(_))) {
            self.outcome = Some(Err(cause.clone().within("another member of the collective")));
        }
    }
}

impl Exchange for Seat<'_> {
    fn post(&self, _: usize, key: String, buffer: Tensor) -> Result<()> {
        // The sender's call may return, and its host refill the input, before the pull.
        let buffer = buffer.into_private()?;
        self.round.update(|round| round.buffers.insert((self.rank, key), buffer));
        Ok(())
    }

    fn pull(&self, sender: usize, key: String, dims: &[usize]) -> Result<Tensor> {
        let key = (sender, key);
        let buffer = self.local.wait(&self.round, self.may_wait, |round| {
            let failure = || round.outcome.as_ref()?.as_ref().err().cloned().map(Err);
            round.buffers.remove(&key).map(Ok).or_else(failure)
        })?;
        buffer.reshaped(dims).map_err(|cause| error!(Internal, "members disagree: {cause}"))
    }

    fn abandon(&self, cause: &Error) {
        self.round.update(|round| round.fail(cause));
    }
}
