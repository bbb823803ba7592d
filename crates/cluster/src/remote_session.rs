//! The client of a master: a session whose target is `grpc://host:port`.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use weir_core::{Bytes, Result, Tensor, bail, error};
use weir_graph::{Edge, Graph, decode};
use weir_op::Device;
use weir_proto::wire::append_submessage;
use weir_proto::{ConfigProto, GradientDef, Message};
use weir_rpc::wire::*;
use weir_rpc::{Peer, Promise, Reactor, milliseconds, within};
use weir_runtime::{Master, Request, RunOptions, SharedGraph};

use crate::ids::fresh_id;
use crate::tensors::{Customs, by_name};
use crate::view::KnownDevice;
use crate::worker::stored_error;

/// A master that keeps a deadline gets this long to say so, before the client gives up itself.
const DEADLINE_SLACK: Duration = Duration::from_millis(500);

/// It contacts the master when it is first used.
pub struct RemoteSession {
    reactor: Arc<Reactor>,
    master: Arc<Peer>,
    config: Bytes,
    timeout: Option<Duration>,
    customs: Customs,
    sent: Mutex<Option<Sent>>,
    /// Held while the graph is being sent. Waiting for it holds up no fork.
    turn: Arc<tokio::sync::Mutex<()>>,
    closed: Promise<()>,
}

/// How much of the graph the master has.
#[derive(Clone, Default)]
struct Sent {
    handle: String,
    version: i64,
    revision: u64,
    nodes: usize,
    functions: BTreeSet<String>,
}

impl RemoteSession {
    /// `config` is an encoded `ConfigProto`.
    pub fn new(target: &str, config: Bytes) -> Result<Self> {
        let Some(address) = target.strip_prefix("grpc://") else {
            bail!(
                NotFound,
                "target '{target}' is not supported: it must be empty or grpc://host:port"
            );
        };
        let timeout = milliseconds(decode::<ConfigProto>(config.clone())?.operation_timeout_in_ms);
        let reactor = Reactor::start()?;
        let master = Peer::new(&reactor, address)?;
        let (customs, sent, turn, closed) = Default::default();
        Ok(Self { reactor, master, config, timeout, customs, sent, turn, closed })
    }

    fn check_open(&self) -> Result<()> {
        self.closed.peek().map_or(Ok(()), |_| bail!(Cancelled, "Session has been closed"))
    }

    fn call<R: weir_rpc::Request>(
        &self,
        request: R,
        timeout: Option<Duration>,
    ) -> Result<R::Response> {
        let (master, limit) = (self.master.clone(), timeout.map(|it| it + DEADLINE_SLACK));
        let call = async move { Ok(within(limit, "the call", master.call(request)).await?) };
        self.reactor.wait(call, || self.check_open())
    }

    /// Sends what the master lacks of the graph, and gives the session's handle.
    fn synchronize(&self, graph: &SharedGraph) -> Result<String> {
        self.check_open()?;
        let current = || {
            Some(
                self.sent.lock().as_ref().filter(|it| it.has_all_of(&graph.read()))?.handle.clone(),
            )
        };
        if let Some(handle) = current() {
            return Ok(handle);
        }
        let turn = self.turn.clone();
        let _turn =
            self.reactor.wait(async { Ok(turn.lock_owned().await) }, || self.check_open())?;
        if let Some(handle) = current() {
            return Ok(handle);
        }
        let mut sent = self.sent.lock().clone().unwrap_or_default();
        let graph_def = sent.catch_up(&graph.read())?;
        if sent.handle.is_empty() {
            let target = format!("grpc://{}", self.master.address());
            let request = CreateSessionRequest { graph_def, config: self.config.clone(), target };
            let (master, limit, patience) =
                (self.master.clone(), self.timeout, self.reactor.settings.startup_wait);
            let create = async move {
                Ok(within(limit, "creating the session", master.call_when_up(request, patience))
                    .await?)
            };
            let response = self.reactor.wait(create, || self.check_open())?;
            (sent.handle, sent.version) = (response.session_handle, response.graph_version);
        } else {
            let (session_handle, current_graph_version) = (sent.handle.clone(), sent.version);
            let request = ExtendSessionRequest { session_handle, graph_def, current_graph_version };
            sent.version = self.call(request, self.timeout)?.new_graph_version;
        }
        Ok(self.sent.lock().insert(sent).handle.clone())
    }
}

impl Sent {
    fn has_all_of(&self, graph: &Graph) -> bool {
        (self.revision, self.nodes, self.functions.len())
            == (graph.revision(), graph.vertices().len(), graph.library().iter().len())
    }

    /// Gives a GraphDef of what has been added, and counts that as sent.
    fn catch_up(&mut self, graph: &Graph) -> Result<Bytes> {
        if !self.handle.is_empty() && self.revision != graph.revision() {
            bail!(FailedPrecondition, "the graph was edited after a remote session had run it");
        }
        let (mut encoded, mut library) = (Vec::new(), Vec::new());
        for id in self.nodes..graph.vertices().len() {
            append_submessage(&mut encoded, 1, &graph.export_node(id)?);
        }
        for function in graph.library().iter().filter(|it| self.functions.insert(it.name().into()))
        {
            append_submessage(&mut library, 1, function.encoded());
        }
        for (function, gradient) in graph.library().gradients() {
            let def =
                GradientDef { function_name: function.clone(), gradient_func: gradient.clone() };
            append_submessage(&mut library, 2, &def.encode_to_vec());
        }
        append_submessage(&mut encoded, 2, &library);
        append_submessage(&mut encoded, 4, &graph.versions().encode_to_vec());
        (self.revision, self.nodes) = (graph.revision(), graph.vertices().len());
        Ok(encoded.into())
    }
}

/// The names of a request's feeds, fetches and targets.
fn names(graph: &SharedGraph, request: &Request<'_>) -> Result<[Vec<String>; 3]> {
    let graph = graph.read();
    let node = |id: &usize| graph.vertex(*id).map(|vertex| vertex.node.name.clone());
    let tensor =
        |edge: &Edge| Ok(format!("{}:{}", graph.port(*edge).and(node(&edge.node))?, edge.index));
    let tensors = |edges: &[Edge]| edges.iter().map(tensor).collect::<Result<_>>();
    let targets = request.targets.iter().map(node).collect::<Result<_>>()?;
    Ok([tensors(request.feeds)?, tensors(request.fetches)?, targets])
}

impl Master for RemoteSession {
    fn run(
        &self,
        graph: &SharedGraph,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
        partial: Option<&str>,
    ) -> Result<(Vec<Tensor>, Bytes)> {
        const FULL_TRACE: i32 = 3;
        let ([feeds, fetches, target], timeout) =
            (names(graph, request)?, options.timeout.or(self.timeout));
        let feed =
            |(name, value)| Ok(NamedTensor { name, tensor: Some(self.customs.export(value, "")?) });
        let options = weir_proto::RunOptions {
            trace_level: if options.traces { FULL_TRACE } else { 0 },
            timeout_in_ms: timeout.map_or(0, |timeout| timeout.as_millis() as i64),
            output_partition_graphs: options.outputs_partitions,
        };
        let request = RunStepRequest {
            feed: feeds.into_iter().zip(values).map(feed).collect::<Result<_>>()?,
            fetch: Vec::from_iter(BTreeSet::from_iter(fetches.clone())),
            target,
            options: options.encode_to_vec().into(),
            partial_run_handle: partial.unwrap_or_default().into(),
            store_errors_in_response_body: true,
            request_id: fresh_id(),
            session_handle: self.synchronize(graph)?,
        };
        let response = self.call(request, timeout)?;
        stored_error(response.status_code, &response.status_error_message)?;
        let tensors = by_name(response.tensor);
        let fetched = |name: &String| {
            let missing = || error!(Internal, "the master has left out the fetch '{name}'");
            self.customs.import(tensors.get(name).ok_or_else(missing)?)
        };
        Ok((fetches.iter().map(fetched).collect::<Result<_>>()?, response.metadata))
    }

    fn start_partial_run(&self, graph: &SharedGraph, request: &Request<'_>) -> Result<String> {
        let ([feed, fetch, target], session_handle) =
            (names(graph, request)?, self.synchronize(graph)?);
        let request =
            PartialRunSetupRequest { session_handle, feed, fetch, target, request_id: fresh_id() };
        Ok(self.call(request, self.timeout)?.partial_run_handle)
    }

    fn extend(&self, graph: &SharedGraph) -> Result<()> {
        self.synchronize(graph).map(drop)
    }

    fn devices(&self, graph: &SharedGraph) -> Result<Vec<Arc<Device>>> {
        let listed = self
            .call(ListDevicesRequest { session_handle: self.synchronize(graph)? }, self.timeout)?;
        let devices =
            KnownDevice::parse_all(&[listed.local_device, listed.remote_device].concat())?;
        let device = |KnownDevice { name, incarnation }| Device {
            name,
            incarnation,
            resources: Arc::default(),
        };
        Ok(devices.into_iter().map(device).map(Arc::new).collect())
    }

    fn close(&self) -> Result<()> {
        self.closed.settle(Ok(()));
        let Some(sent) = self.sent.lock().take() else { return Ok(()) };
        let (master, limit) = (self.master.clone(), Some(self.reactor.settings.timeout));
        self.reactor.finish(async move {
            let call = master.call(CloseSessionRequest { session_handle: sent.handle });
            Ok(within(limit, "closing the session", call).await.map(drop)?)
        })
    }

    fn reset(&self, containers: &[&str]) -> Result<()> {
        let container = containers.iter().map(|&name| name.into()).collect();
        let device_filters = decode::<ConfigProto>(self.config.clone())?.device_filters;
        self.call(ResetRequest { container, device_filters }, self.timeout).map(drop)
    }
}

/// A master never forgets a session by itself.
impl Drop for RemoteSession {
    fn drop(&mut self) {
        _ = self.close();
    }
}

impl fmt::Debug for RemoteSession {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a session at {}", self.master.address())
    }
}
