//! The life of a server.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{Bytes, Result, bail};
use weir_op::{Device, Registry, Task};
use weir_rpc::{Listener, Promise, Reactor, Routes, Serving};

use crate::host::Host;
use crate::roster::Roster;
use crate::{collectives, coordination, eager, master, worker};

/// One task of a cluster. Dropping it stops it.
pub struct Server {
    pub(crate) host: Arc<Host>,
    target: String,
    /// Whether the resources of its devices end with it.
    owns_devices: bool,
    state: Mutex<State>,
    stopped: Promise<()>,
}

enum State {
    Bound(Box<Listener>),
    Started(Serving),
    Stopped,
}

/// A server's port, before it has devices.
pub(crate) struct Berth {
    reactor: Arc<Reactor>,
    listener: Listener,
    host: String,
}

impl Berth {
    pub fn bind(reactor: Arc<Reactor>, roster: &Roster) -> Result<Self> {
        let (host, port) = roster.endpoint()?;
        let listener = Listener::bind(&reactor, host, port)?;
        Ok(Self {
            reactor,
            listener,
            host: if host.is_empty() { "localhost" } else { host }.into(),
        })
    }
}

impl Server {
    /// Binds the port that the encoded `ServerDef` gives, and contacts nobody.
    pub fn new(def: Bytes, registry: &'static Registry) -> Result<Self> {
        let roster = Roster::for_server(def)?;
        let berth = Berth::bind(Reactor::start()?, &roster)?;
        let task = roster.session_options()?.task(Arc::default);
        let renamed = |local: &Arc<Device>| Device::new(roster.own.or(&local.name), Arc::default());
        task.replace_devices(task.devices().iter().map(renamed).collect());
        let mut server = Self::on(&task, berth, roster, registry)?;
        server.owns_devices = true;
        Ok(server)
    }

    /// A server for the CPUs of `task`, which have the names that `roster` gives.
    pub(crate) fn on(
        task: &Task,
        Berth { reactor, listener, host }: Berth,
        roster: Roster,
        registry: &'static Registry,
    ) -> Result<Self> {
        let mut devices = task.devices();
        devices.retain(|device| device.name.kind.as_deref() == Some("CPU"));
        Ok(Self {
            target: format!("grpc://{host}:{}", listener.port()),
            host: Host::new(reactor, registry, roster, task.pool.clone(), devices)?,
            owns_devices: false,
            state: Mutex::new(State::Bound(Box::new(listener))),
            stopped: Promise::default(),
        })
    }

    /// What a session must be given to reach it.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// As in `/job:worker/replica:0/task:1`.
    pub fn name(&self) -> String {
        self.host.roster().own.to_string()
    }

    pub fn has_tls(&self) -> bool {
        self.host.reactor.settings.has_tls()
    }

    /// Starting it again changes nothing.
    pub fn start(&self) -> Result<()> {
        let mut state = self.state.lock();
        *state = match std::mem::replace(&mut *state, State::Stopped) {
            State::Bound(listener) => {
                let mut routes = Routes::default();
                let services = [
                    collectives::route,
                    coordination::route,
                    eager::route,
                    master::route,
                    worker::route,
                ];
                services.into_iter().for_each(|route| route(&mut routes, &self.host));
                State::Started(listener.serve(&self.host.reactor, routes)?)
            }
            State::Started(serving) => State::Started(serving),
            State::Stopped => {
                bail!(FailedPrecondition, "the server has stopped, and cannot start again")
            }
        };
        Ok(())
    }

    /// Fails the calls in flight with `Unavailable`, frees the port and all state, and ends the
    /// threads.
    pub fn stop(&self) {
        let state = std::mem::replace(&mut *self.state.lock(), State::Stopped);
        let reactor = &self.host.reactor;
        // In a forked child, what is left is only a copy of the parent's.
        if reactor.check().is_err() {
            return std::mem::forget((state, self.host.clone()));
        }
        if matches!(state, State::Stopped) {
            return;
        }
        self.host.close();
        if let State::Started(serving) = state {
            _ = reactor.finish(async {
                serving.drain().await;
                Ok(())
            });
        }
        reactor.stop();
        // A request may have slipped in before the sockets closed.
        self.host.close();
        if self.owns_devices {
            self.host.devices.iter().for_each(|device| device.resources.clear());
        }
        self.stopped.settle(Ok(()));
    }

    /// Waits until it has stopped. One that has not started stops now.
    pub fn join(&self) -> Result<()> {
        self.host.reactor.check()?;
        if matches!(*self.state.lock(), State::Started(_)) {
            return self.stopped.wait(|| Ok(())).copied();
        }
        self.stop();
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
