//! What the leader of collective ops does for the other tasks.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Dims, Result, bail, ensure, error};
use weir_rpc::wire::*;
use weir_rpc::{Promise, shielded};

use super::census::Awaited;
use crate::host::Host;
use crate::ids::fresh_id;
use crate::tensors::dims_of;
use crate::view::KnownDevice;

/// The `type` of an instance.
pub const BROADCAST: i32 = 1;

#[derive(Default)]
pub struct Leader {
    groups: Mutex<FxHashMap<i32, Group>>,
    /// By graph key, the first step id of graphs that run collective ops together.
    sequences: Mutex<FxHashMap<i64, i64>>,
}

#[derive(Default)]
struct Group {
    size: usize,
    /// In order of rank, once all are there.
    members: Vec<KnownDevice>,
    full: Arc<Promise<Vec<KnownDevice>>>,
    instances: FxHashMap<i32, Instance>,
}

#[derive(Default)]
struct Instance {
    /// The kind of collective, and the type and shape of its result.
    form: (i32, i32, Dims),
    /// The ranks that have asked.
    present: FxHashSet<usize>,
    /// The rank that sends, in a broadcast.
    source: Arc<Promise<i32>>,
}

/// Answers once the group is full.
pub async fn complete_group(
    host: Arc<Host>,
    request: CompleteGroupRequest,
) -> Result<CompleteGroupResponse> {
    let hub = host.hub();
    let full = shielded(|| hub.leader.enrol(&request))?;
    let (key, awaited) = (request.group_key, || hub.leader.awaited(request.group_key));
    let members = hub.unless_deserted(&host, key, awaited, full.settled()).await?;
    Ok(CompleteGroupResponse {
        group_key: request.group_key,
        group_size: request.group_size,
        device_type: request.device_type,
        num_tasks: members.chunk_by(|a, b| a.name.has_task_of(&b.name)).count() as i32,
        device_attributes: members.iter().map(KnownDevice::attributes).collect(),
    })
}

/// Answers at once, or for a broadcast as soon as the source has asked too.
pub async fn complete_instance(
    host: Arc<Host>,
    request: CompleteInstanceRequest,
) -> Result<CompleteInstanceResponse> {
    let hub = host.hub();
    let source = shielded(|| hub.leader.admit(&request))?;
    let (key, awaited) = (request.group_key, || hub.leader.awaited(request.group_key));
    let source_rank = *hub.unless_deserted(&host, key, awaited, source.settled()).await?;
    Ok(CompleteInstanceResponse { instance_key: request.instance_key, source_rank })
}

pub async fn step_sequence(
    host: Arc<Host>,
    request: GetStepSequenceRequest,
) -> Result<GetStepSequenceResponse> {
    // TensorFlow's masters keep the top byte of a step id for themselves.
    let start = || fresh_id() >> 8;
    let hub = host.hub();
    let sequence = |graph_key| {
        let next_step_id =
            shielded(|| *hub.leader.sequences.lock().entry(graph_key).or_insert_with(start));
        StepSequence { graph_key, next_step_id }
    };
    Ok(GetStepSequenceResponse {
        step_sequence: request.graph_key.into_iter().map(sequence).collect(),
    })
}

impl Leader {
    fn awaited(&self, group_key: i32) -> Awaited {
        let groups = self.groups.lock();
        let group = &groups[&group_key];
        Awaited { members: group.members.clone(), size: group.size }
    }

    fn enrol(&self, request: &CompleteGroupRequest) -> Result<Arc<Promise<Vec<KnownDevice>>>> {
        let (key, size) = (request.group_key, usize::try_from(request.group_size).unwrap_or(0));
        let Some(device) = request.device_attributes.as_ref().filter(|_| size > 0) else {
            bail!(InvalidArgument, "a member needs a device and a positive group size");
        };
        let (device, mut groups) = (KnownDevice::parse(device)?, self.groups.lock());
        let group = groups.entry(key).or_insert_with(|| Group { size, ..Group::default() });
        if group.members.iter().any(|known| known.name == device.name && *known != device) {
            // Its task has restarted, so a full group forms anew.
            group.members.retain(|known| known.name != device.name);
            if group.full.peek().is_some() {
                let cause = error!(Aborted, "the task of {} has restarted", device.name);
                group.instances.values().for_each(|it| it.source.settle(Err(cause.clone())));
                *group = Group { size, ..Group::default() };
            }
        }
        if group.size != size {
            bail!(Internal, "group {key} has size {}, but {} says {size}", group.size, device.name);
        }
        if !group.members.contains(&device) {
            if group.members.len() == size {
                bail!(Internal, "group {key} is already full, so {} cannot join it", device.name);
            }
            group.members.push(device);
        }
        if group.members.len() == size {
            group.members.sort_by(|a, b| a.name.cmp(&b.name));
            group.full.settle(Ok(group.members.clone()));
        }
        Ok(group.full.clone())
    }

    fn admit(&self, request: &CompleteInstanceRequest) -> Result<Arc<Promise<i32>>> {
        let (key, device, mut groups) =
            (request.instance_key, request.device.parse()?, self.groups.lock());
        let group = groups.get_mut(&request.group_key).filter(|group| group.full.peek().is_some());
        let rank =
            group.as_ref().and_then(|it| it.members.iter().position(|known| known.name == device));
        let (Some(group), Some(rank)) = (group, rank) else {
            bail!(
                FailedPrecondition,
                "{device} is not in group {}. Has the leader restarted?",
                request.group_key
            );
        };
        let form = (
            request.r#type,
            request.data_type,
            dims_of(&request.shape.clone().unwrap_or_default())?,
        );
        let instance = group.instances.entry(key).or_default();
        // A member that has run the instance before may start it over in another form.
        if instance.form != form
            && (instance.present.is_empty() || instance.present.contains(&rank))
        {
            let cause = error!(Aborted, "{device} has started collective instance {key} over");
            instance.source.settle(Err(cause));
            *instance = Instance { form: form.clone(), ..Instance::default() };
        }
        if (instance.form.0, instance.form.1) != (form.0, form.1) {
            bail!(Internal, "collective instance {key} has another kind or type on {device}");
        }
        let (known, given) = (&instance.form.2, &form.2);
        ensure!(
            known == given,
            "Shape mismatch in collective instance {key}: it is {known:?}, but {given:?} on {device}"
        );
        instance.present.insert(rank);
        match (form.0, request.is_source) {
            (BROADCAST, true) => instance.source.settle(Ok(rank as i32)),
            (BROADCAST, false) if instance.present.len() < group.size => {}
            (BROADCAST, false) => instance
                .source
                .settle(Err(error!(Internal, "broadcast instance {key} has no source"))),
            _ => instance.source.settle(Ok(-1)),
        }
        if request.is_source && instance.source.peek() != Some(Ok(&(rank as i32))) {
            bail!(Internal, "broadcast instance {key} has another source than {device}");
        }
        Ok(instance.source.clone())
    }
}
