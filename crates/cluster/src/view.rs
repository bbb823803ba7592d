//! The cluster as one session or context sees it. The same server may have another name in each.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use weir_core::{DeviceName, Error, Result, Tensor, bail, error};
use weir_op::rendezvous::Rendezvous;
use weir_op::{Context, Device, Link, RemoteCall, Task};
use weir_rpc::wire::{DeviceAttributes, GetStatusRequest};
use weir_rpc::{Peer, all};

use crate::collectives::ClusterTransport;
use crate::coordination::Agent;
use crate::host::{Host, attributes};
use crate::remote_call::RemoteFunctions;
use crate::roster::Roster;
use crate::step::Step;

pub struct View {
    pub host: Arc<Host>,
    pub roster: Arc<Roster>,
    /// Of all tasks as far as they are known, with this one's first.
    pub devices: Vec<KnownDevice>,
    /// What the workers call the session. The empty name is a server's own.
    pub session: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KnownDevice {
    pub name: DeviceName,
    pub incarnation: u64,
}

impl KnownDevice {
    pub fn parse(device: &DeviceAttributes) -> Result<Self> {
        Ok(Self { name: device.name.parse()?, incarnation: device.incarnation })
    }

    pub fn parse_all(devices: &[DeviceAttributes]) -> Result<Vec<Self>> {
        devices.iter().map(Self::parse).collect()
    }

    pub fn attributes(&self) -> DeviceAttributes {
        attributes(&self.name, self.incarnation)
    }

    /// Checks that it is one of the devices that its task has now.
    pub fn check_among(&self, incarnations: &[u64]) -> Result<()> {
        if !incarnations.contains(&self.incarnation) {
            bail!(Aborted, "the task of {} has restarted", self.name);
        }
        Ok(())
    }
}

impl View {
    /// Any of `devices` that are in the roster's own task are replaced with the host's.
    pub fn new(
        host: &Arc<Host>,
        roster: Arc<Roster>,
        devices: impl IntoIterator<Item = KnownDevice>,
        session: String,
    ) -> Arc<Self> {
        let own = host.devices.iter().map(|device| KnownDevice {
            name: roster.own.or(&device.name),
            incarnation: device.incarnation,
        });
        let others = devices.into_iter().filter(|device| !device.name.has_task_of(&roster.own));
        Arc::new(Self { host: host.clone(), devices: own.chain(others).collect(), roster, session })
    }

    pub fn is_own(&self, device: &DeviceName) -> bool {
        device.has_task_of(&self.roster.own)
    }

    /// The first of this task's.
    pub fn cpu(&self) -> &KnownDevice {
        &self.devices[0]
    }

    pub fn device(&self, name: &DeviceName) -> Result<&KnownDevice> {
        let found = self.devices.iter().find(|device| name.matches(&device.name));
        found.ok_or_else(|| error!(InvalidArgument, "the cluster has no device {name}"))
    }

    /// That of the task of `device`.
    pub fn peer(&self, device: &DeviceName) -> Result<Arc<Peer>> {
        self.host.peer(self.roster.address(device)?)
    }

    /// A task on `devices`, whose kernels reach the others.
    pub fn task(self: &Arc<Self>, devices: Vec<Arc<Device>>) -> Result<Task> {
        let task = Task::new(self.host.pool.clone(), devices[0].clone());
        task.replace_devices(devices);
        self.link(&task, None).map(|()| task)
    }

    /// Lets the kernels of `task` reach the others. What they send outside any step goes by `step`.
    pub fn link(self: &Arc<Self>, task: &Task, step: Option<Arc<Step>>) -> Result<()> {
        let leader = self.roster.collective_leader()?.or(self.host.roster().collective_leader()?);
        if let Some(leader) = leader {
            let transport = ClusterTransport { view: self.clone(), leader };
            weir_ops_collective::transport::install(task, Arc::new(transport))?;
        }
        task.set_link(Some(Arc::new(ViewLink(RemoteFunctions::new(self.clone()), step))));
        Ok(())
    }
}

impl Agent {
    /// That of the server which `task` belongs to, if it has one.
    pub fn of(task: &Task) -> Option<Arc<Self>> {
        let link: Arc<dyn Any> = task.link()?;
        link.downcast_ref::<ViewLink>()?.0.view.host.agent().ok()
    }
}

struct ViewLink(RemoteFunctions, Option<Arc<Step>>);

impl Link for ViewLink {
    fn call(&self, context: &Context<'_>, call: RemoteCall<'_>) -> Result<Vec<Tensor>> {
        self.0.call(context, call)
    }

    fn rendezvous(&self) -> Option<Arc<dyn Rendezvous>> {
        self.1.clone().map(|step| step as _)
    }
}

/// Asks each of `tasks` for its devices, and waits `patience` for those that have not started.
/// The devices get the names that the tasks have here, whatever their servers call them.
pub async fn survey(
    tasks: Vec<(DeviceName, Arc<Peer>)>,
    patience: Duration,
) -> Result<Vec<KnownDevice>> {
    let ask = |(task, peer): (DeviceName, Arc<Peer>)| async move {
        let reply = peer.call_when_up(GetStatusRequest {}, patience).await;
        let waited = format!("{task}, after {patience:.0?} of WEIR_CLUSTER_STARTUP_WAIT");
        let status = reply.map_err(|fault| Error::from(fault).within(waited))?;
        let devices = KnownDevice::parse_all(&status.device_attributes)?.into_iter();
        Ok(Vec::from_iter(devices.map(|it| KnownDevice { name: task.or(&it.name), ..it })))
    };
    Ok(all(Vec::from_iter(tasks.into_iter().map(ask))).await?.concat())
}
