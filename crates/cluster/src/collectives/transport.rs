//! How a member of a group reaches those in other tasks.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use weir_core::{DType, DeviceName, Dims, Error, PartialShape, Result, Tensor, bail, error};
use weir_op::rendezvous::{Rendezvous, wait_for};
use weir_ops_collective::transport::{
    Exchange, Group, Instance, Kind, MayWait, Meeting, Member, Transport,
};
use weir_rpc::wire::*;
use weir_rpc::{Reply, Request, all, shielded};

use super::census::loss_of;
use super::leader::{self, BROADCAST};
use super::{Hub, buffer_key};
use crate::host::Host;
use crate::ids::fresh_id;
use crate::view::{KnownDevice, View};

pub struct ClusterTransport {
    pub view: Arc<View>,
    pub leader: DeviceName,
}

/// A group that is full.
pub struct Team {
    group: Arc<Group>,
    /// In order of rank.
    pub devices: Vec<KnownDevice>,
}

/// What the leader has accepted of one member's part in an instance.
#[derive(Clone)]
pub struct Agreement {
    form: (Kind, DType, Dims, bool),
    source: Option<usize>,
}

struct Seat<'a> {
    view: Arc<View>,
    hub: Arc<Hub>,
    team: Arc<Team>,
    rank: usize,
    instance: Instance,
    may_wait: MayWait<'a>,
    /// The keys of what it has posted for other tasks, each with the receiver's rank.
    posted: RefCell<Vec<(String, usize)>>,
}

impl ClusterTransport {
    /// A leader that has not started yet is waited for, but not one that dies meanwhile.
    fn ask<R: Request, F: Future<Output = Result<R::Response>> + Send + 'static>(
        &self,
        hub: &Hub,
        own: fn(Arc<Host>, R) -> F,
        request: R,
        may_wait: MayWait<'_>,
    ) -> Result<R::Response> {
        let (host, may_wait) = (&self.view.host, || hub.check().and_then(|()| may_wait()));
        if self.view.is_own(&self.leader) {
            return host.reactor.wait(own(host.clone(), request), may_wait);
        }
        let (has_met, patience) =
            (!hub.teams.lock().is_empty(), host.reactor.settings.startup_wait);
        let peer = self.view.peer(&self.leader)?;
        let call = async move {
            if !has_met {
                peer.call_when_up(GetStatusRequest {}, patience).await?;
            }
            Ok(peer.call(request).await?)
        };
        host.reactor.wait(call, may_wait)
    }

    fn team(
        &self,
        hub: &Hub,
        member: &Member,
        may_wait: MayWait<'_>,
    ) -> Result<(Arc<Team>, usize)> {
        let (key, size) = (member.group_key, member.group_size);
        let known = hub.check().map(|()| hub.teams.lock().get(&key).cloned())?;
        let team = match known {
            Some(team) => team,
            None => {
                let device = self.view.device(&member.device)?.attributes();
                let request = CompleteGroupRequest {
                    group_key: key,
                    group_size: size as i32,
                    device_type: device.device_type.clone(),
                    device_attributes: Some(device),
                    ..Default::default()
                };
                let response = self.ask(hub, leader::complete_group, request, may_wait)?;
                let mut devices = KnownDevice::parse_all(&response.device_attributes)?;
                devices.sort_by(|a, b| a.name.cmp(&b.name));
                // The protocol has no place for the positions that communicators ask for.
                let mate = |it: &KnownDevice| Member {
                    device: it.name.clone(),
                    position: None,
                    ..*member
                };
                let group = Arc::new(Group::new(devices.iter().map(mate).collect())?);
                hub.teams.lock().entry(key).or_insert(Arc::new(Team { group, devices })).clone()
            }
        };
        match team.group.rank(&member.device).filter(|_| team.group.size() == size) {
            Some(rank) => Ok((team, rank)),
            None => bail!(
                Internal,
                "group {key} has formed without {}, or with another size",
                member.device
            ),
        }
    }

    fn is_local(&self, team: &Team) -> bool {
        team.devices.iter().all(|device| self.view.is_own(&device.name))
    }

    /// The rank of the source, in a broadcast.
    fn agree(&self, seat: &Seat<'_>, member: &Member) -> Result<Option<usize>> {
        let Instance { key, kind, dtype, dims, is_source, step_id } = seat.instance.clone();
        let (form, place) = ((kind, dtype, dims, is_source), (member.group_key, key, seat.rank));
        if let Some(known) = seat.hub.agreements.lock().get(&place).filter(|it| it.form == form) {
            return Ok(known.source);
        }
        let request = CompleteInstanceRequest {
            name: format!("{kind:?} {key}"),
            r#type: match kind {
                Kind::Reduce => 0,
                Kind::Broadcast => BROADCAST,
                Kind::Gather => 2,
                Kind::AllToAll => 4,
                Kind::ReduceScatter => 5,
            },
            data_type: dtype as i32,
            shape: Some(PartialShape::known(&form.2).to_proto()),
            group_key: member.group_key,
            group_size: member.group_size as i32,
            instance_key: key,
            device_type: member.device.kind.clone().unwrap_or_default(),
            device: member.device.to_string(),
            is_source,
            step_id,
        };
        let rank =
            self.ask(&seat.hub, leader::complete_instance, request, seat.may_wait)?.source_rank;
        let source = usize::try_from(rank).ok().filter(|&rank| rank < member.group_size);
        seat.hub.agreements.lock().insert(place, Agreement { form, source });
        Ok(source)
    }
}

impl Transport for ClusterTransport {
    fn resolve_group(&self, member: &Member, may_wait: MayWait<'_>) -> Result<Arc<Group>> {
        let hub = self.view.host.hub();
        let (team, _) = self.team(&hub, member, may_wait)?;
        if self.is_local(&team) {
            hub.local.resolve_group(member, may_wait)
        } else {
            Ok(team.group.clone())
        }
    }

    fn resolve_instance<'a>(
        &self,
        member: &Member,
        instance: &Instance,
        may_wait: MayWait<'a>,
    ) -> Result<Meeting<'a>> {
        let hub = self.view.host.hub();
        let (team, rank) = self.team(&hub, member, may_wait)?;
        if self.is_local(&team) {
            return hub.local.resolve_instance(member, instance, may_wait);
        }
        let (view, instance, posted) = (self.view.clone(), instance.clone(), RefCell::default());
        let seat = Seat { view, hub, team, rank, instance, may_wait, posted };
        let source = self.agree(&seat, member).inspect_err(|cause| seat.abandon(cause))?;
        Ok(Meeting { group: seat.team.group.clone(), source, exchange: Box::new(seat) })
    }

    fn abort(&self, cause: &Error) {
        self.view.host.hub().abort(cause);
    }
}

impl Seat<'_> {
    fn may_go_on(&self) -> Result<()> {
        self.hub.check().and_then(|()| (self.may_wait)())
    }

    fn pull_from_afar(&self, sender: &KnownDevice, key: String, dims: &[usize]) -> Result<Tensor> {
        let (mut buffer, request_id) = (Tensor::zeros(self.instance.dtype, dims)?, fresh_id());
        let request = RecvBufRequest {
            step_id: self.instance.step_id,
            buf_rendezvous_key: key,
            num_bytes: buffer.byte_size() as i64,
            src_device: sender.name.to_string(),
            dst_device: self.team.devices[self.rank].name.to_string(),
            request_id,
            src_incarnation: sender.incarnation,
        };
        let peer = self.view.peer(&sender.name)?;
        let pull = async move {
            let response = peer.call(request).await?;
            if response.require_ack {
                peer.call(MarkRecvFinishedRequest { request_id }).await?;
            }
            Ok(response.transport_options.and_then(|envelope| envelope.value).unwrap_or_default())
        };
        let pieces = self.view.host.reactor.wait(pull, || self.may_go_on())?.tensor_content;
        let mut rest = buffer.bytes_mut()?;
        if pieces.iter().map(|piece| piece.len()).sum::<usize>() != rest.len() {
            bail!(Internal, "members disagree: {} did not send {} bytes", sender.name, rest.len());
        }
        for piece in pieces {
            rest.split_off_mut(..piece.len())
                .into_iter()
                .for_each(|place| place.copy_from_slice(&piece));
        }
        Ok(buffer)
    }
}

impl Exchange for Seat<'_> {
    fn post(&self, receiver: usize, key: String, buffer: Tensor) -> Result<()> {
        let key = buffer_key(&self.team.devices[self.rank].name, &key);
        if !self.view.is_own(&self.team.devices[receiver].name) {
            self.posted.borrow_mut().push((key.clone(), receiver));
        }
        self.hub.buffers.send(key, Some(buffer.into_private()?))
    }

    fn pull(&self, sender: usize, key: String, dims: &[usize]) -> Result<Tensor> {
        let sender = &self.team.devices[sender];
        if !self.view.is_own(&sender.name) {
            return self.pull_from_afar(sender, key, dims);
        }
        let buffer =
            wait_for(&self.hub.buffers, buffer_key(&sender.name, &key), || self.may_go_on())?;
        let buffer = buffer.and_then(|buffer| buffer.reshaped(dims).ok());
        buffer.ok_or_else(|| error!(Internal, "members disagree on the shape {dims:?}"))
    }

    /// The process may end with the op, so that waits until the others have what it posted.
    fn finish(&self) -> Result<()> {
        let pulled = |(key, receiver): (String, usize)| {
            let (hub, receiver) = (self.hub.clone(), self.team.devices[receiver].clone());
            let (host, peer) = (self.view.host.clone(), self.view.peer(&receiver.name));
            async move {
                let peer = peer?;
                loop {
                    let pull = hub.pulls.notified();
                    if !shielded(|| hub.buffers.holds(&key)) {
                        return Reply::Ok(());
                    }
                    tokio::select! {
                        // The receiver may end as soon as it has pulled.
                        biased;
                        () = pull => {}
                        cause = loss_of(&host, &peer, &receiver) => return Err(cause.into()),
                    }
                }
            }
        };
        let waiting = self.posted.take().into_iter().filter(|(key, _)| self.hub.buffers.holds(key));
        let waits = Vec::from_iter(waiting.map(pulled));
        if waits.is_empty() {
            return Ok(());
        }
        self.view.host.reactor.wait(async { Ok(all(waits).await.map(drop)?) }, || self.may_go_on())
    }

    /// The others learn of it when they pull.
    fn abandon(&self, cause: &Error) {
        if self.hub.check().is_ok() {
            self.hub.abort(cause);
        }
    }
}

impl fmt::Debug for ClusterTransport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "collective ops led by {}", self.leader)
    }
}
