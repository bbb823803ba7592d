//! A `ServerDef`: who is in a cluster, where, and which of them this task is.

use std::collections::BTreeMap;

use weir_core::{Bytes, DeviceName, Result, bail, ensure, error};
use weir_proto::wire::{append_submessage, encode_varint};
use weir_proto::{ConfigProto, CoordinationServiceConfig, Message, ServerDef};
use weir_runtime::SessionOptions;

#[derive(Clone)]
pub struct Roster {
    pub own: DeviceName,
    /// By task, `host:port`.
    pub addresses: BTreeMap<DeviceName, String>,
    pub config: ConfigProto,
    def: ServerDef,
    /// With the fields that we do not read.
    encoded: Bytes,
}

pub fn task_name(job: &str, index: i32) -> Result<DeviceName> {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    ensure!(!job.is_empty() && job.bytes().all(is_word), "'{job}' cannot be the name of a job");
    let index =
        u32::try_from(index).map_err(|_| error!(InvalidArgument, "there is no task {index}"));
    Ok(DeviceName {
        job: Some(job.into()),
        replica: Some(0),
        task: Some(index?),
        ..Default::default()
    })
}

/// Reads the name of a task or of one of its devices. The replica may be left out.
pub fn parse_task(text: &str) -> Result<DeviceName> {
    let name: DeviceName = text.parse()?;
    ensure!(name.job.is_some() && name.task.is_some(), "'{text}' does not name a job and a task");
    Ok(DeviceName { replica: name.replica.or(Some(0)), ..name.task_name() })
}

impl Roster {
    pub fn decode(encoded: Bytes) -> Result<Self> {
        let def = ServerDef::decode(encoded.clone())
            .map_err(|cause| error!(InvalidArgument, "Unparseable ServerDef: {cause}"))?;
        let jobs = def.cluster.iter().flat_map(|cluster| &cluster.job);
        if !jobs.clone().any(|job| job.name == def.job_name) {
            bail!(Internal, "Job \"{}\" was not defined in cluster", def.job_name);
        }
        let mut addresses = BTreeMap::new();
        for (job, (&index, address)) in
            jobs.flat_map(|job| job.tasks.iter().map(move |it| (job, it)))
        {
            let task = task_name(&job.name, index)?;
            ensure!(
                addresses.insert(task.clone(), address.clone()).is_none(),
                "{task} is there twice"
            );
        }
        let (job, index) = (&def.job_name, def.task_index);
        let own = task_name(job, index).ok().filter(|own| addresses.contains_key(own));
        let missing = || error!(Internal, "Task {index} was not defined in job \"{job}\"");
        let (own, config) = (own.ok_or_else(missing)?, def.default_session_config.clone());
        Ok(Self { own, addresses, config: config.unwrap_or_default(), def, encoded })
    }

    /// Like [`Self::decode`], for a task that must have a server.
    pub fn for_server(encoded: Bytes) -> Result<Self> {
        let protocol = ServerDef::decode(encoded.clone()).map(|def| def.protocol);
        if let Some(protocol) = protocol.ok().filter(|protocol| protocol != "grpc") {
            bail!(NotFound, "No server for protocol '{protocol}': the ServerDef must say grpc");
        }
        Self::decode(encoded)
    }

    /// The host and the port that this task's server binds.
    pub fn endpoint(&self) -> Result<(&str, u16)> {
        let address = &self.addresses[&self.own];
        let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
        let port =
            if self.def.port != 0 { self.def.port.try_into().ok() } else { port.parse().ok() };
        let malformed =
            || error!(InvalidArgument, "Could not parse port for local server from '{address}'");
        Ok((host, port.ok_or_else(malformed)?))
    }

    pub fn address(&self, device: &DeviceName) -> Result<&str> {
        let task = device.task_name();
        let missing = || error!(InvalidArgument, "the cluster has no task {task}");
        self.addresses.get(&task).map(String::as_str).ok_or_else(missing)
    }

    pub fn others(&self) -> impl Iterator<Item = &DeviceName> {
        self.addresses.keys().filter(|task| **task != self.own)
    }

    /// The encoded `ServerDef` of another task of this cluster.
    pub fn def_for(&self, task: &DeviceName) -> Bytes {
        const JOB_FIELD: u32 = 2;
        const VARINT_KEYS: [u64; 2] = [3 << 3, 6 << 3];
        // The last of two fields wins, so these replace the job, the task's index and the port.
        let mut encoded = self.encoded.to_vec();
        append_submessage(&mut encoded, JOB_FIELD, task.job.as_deref().unwrap_or("").as_bytes());
        for (key, value) in VARINT_KEYS.into_iter().zip([task.task.unwrap_or(0).into(), 0]) {
            [key, value].into_iter().for_each(|number| encode_varint(number, &mut encoded));
        }
        encoded.into()
    }

    /// The devices that `task` may see. With none, it sees all.
    pub fn filters_of(&self, task: &DeviceName) -> Result<Vec<DeviceName>> {
        let mut jobs = self.def.cluster_device_filters.iter().flat_map(|filters| &filters.jobs);
        let job = jobs.find(|job| Some(&job.name) == task.job.as_ref());
        let filters = job.and_then(|job| job.tasks.get(&(task.task? as i32)));
        filters.iter().flat_map(|it| &it.device_filters).map(|filter| filter.parse()).collect()
    }

    pub fn session_options(&self) -> Result<SessionOptions> {
        SessionOptions::from_config(&self.config.encode_to_vec())
    }

    /// The task that forms the groups of collective ops.
    pub fn collective_leader(&self) -> Result<Option<DeviceName>> {
        let leader = self.config.experimental.as_ref().map(|it| &*it.collective_group_leader);
        leader.filter(|leader| !leader.is_empty()).map(parse_task).transpose()
    }

    pub fn coordination(&self) -> Option<&CoordinationServiceConfig> {
        let config = self.config.experimental.as_ref()?.coordination_config.as_ref();
        config.filter(|config| !config.service_type.is_empty() && !config.force_disable)
    }
}
