//! Calls to one other task.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::uri::PathAndQuery;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, timeout};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use weir_core::{Result, bail};

use crate::codec::{Codec, FRAME_BYTES, MAX_MESSAGE_BYTES, Outgoing, WINDOW_BYTES, decode};
use crate::wire::Empty;
use crate::{Fault, Reactor, Reply, Request};

/// gRPC's own health check. Any answer is a sign of life, also that the method is unknown. HTTP/2
/// pings would not do, because TensorFlow's servers hang up on those who send many.
const PROBE: &str = "/grpc.health.v1.Health/Check";

/// It connects on its first call, and again after the connection has broken.
pub struct Peer {
    address: String,
    endpoint: Endpoint,
    channel: Mutex<Option<Channel>>,
    /// When the latest probe ended, and whether it was answered.
    verdict: tokio::sync::Mutex<Option<(Instant, bool)>>,
    timeout: Duration,
}

impl Peer {
    /// `address` is `host:port`.
    pub fn new(reactor: &Reactor, address: &str) -> Result<Arc<Self>> {
        let settings = &reactor.settings;
        let scheme = if settings.has_tls() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"));
        let endpoint =
            endpoint.ok().filter(|it| it.uri().port().is_some() && !address.contains('/'));
        let Some(mut endpoint) = endpoint else {
            bail!(InvalidArgument, "the address '{address}' is not of the form host:port");
        };
        if let Some(tls) = settings.client_tls() {
            let host = endpoint.uri().host().unwrap_or_default().replace(['[', ']'], "");
            endpoint =
                endpoint.tls_config(tls.domain_name(host)).map_err(crate::listener::bad_tls)?;
        }
        let endpoint = (endpoint.tcp_nodelay(true).max_frame_size(FRAME_BYTES))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES);
        let (address, timeout) = (address.into(), settings.timeout);
        let (channel, verdict) = Default::default();
        Ok(Arc::new(Self { address, endpoint, channel, verdict, timeout }))
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Fails at once if nothing listens, and in time if the task falls silent. It may otherwise
    /// wait for as long as the task takes.
    pub async fn call<R: Request>(&self, request: R) -> Reply<R::Response> {
        Ok(decode(self.exchange(R::PATH, Box::new(request)).await?)?)
    }

    /// Like [`Self::call`], and tries again for `patience` while the task cannot be reached.
    pub async fn call_when_up<R: Request + Clone>(
        &self,
        request: R,
        patience: Duration,
    ) -> Reply<R::Response> {
        let (start, mut pause) = (Instant::now(), Duration::from_millis(5));
        loop {
            match self.call(request.clone()).await {
                Err(fault) if fault.is_lost && start.elapsed() < patience => sleep(pause).await,
                reply => return reply,
            }
            pause = (pause * 3 / 2).min(Duration::from_millis(250));
        }
    }

    /// Streams `requests` to the method at `path`, and gives `receive` each response. It ends well
    /// once there are no more of either.
    pub async fn converse<R: Request>(
        &self,
        path: &'static str,
        requests: UnboundedReceiver<R>,
        mut receive: impl FnMut(R::Response),
    ) -> Reply<()> {
        let requests = UnboundedReceiverStream::new(requests).map(|it| Box::new(it) as Outgoing);
        self.watching(async {
            let (request, path) = (tonic::Request::new(requests), PathAndQuery::from_static(path));
            let opened = self.client().await?.streaming(request, path, Codec).await;
            let mut responses = opened.map_err(|status| self.fault(&status))?.into_inner();
            while let Some(response) = responses.message().await.map_err(|it| self.fault(&it))? {
                receive(decode(response)?);
            }
            Ok(())
        })
        .await
    }

    /// Ends once the task is dead or silent.
    pub async fn failure(&self) -> Fault {
        loop {
            sleep(self.timeout / 20).await;
            match self.exchange(PROBE, Box::new(Empty {})).await {
                Err(fault) if fault.is_lost => return fault,
                _ => {}
            }
        }
    }

    async fn exchange(&self, path: &'static str, request: Outgoing) -> Reply<Bytes> {
        self.watching(self.unwatched(path, request)).await
    }

    async fn unwatched(&self, path: &'static str, request: Outgoing) -> Reply<Bytes> {
        let (request, path) = (tonic::Request::new(request), PathAndQuery::from_static(path));
        let response = self.client().await?.unary(request, path, Codec).await;
        response.map(tonic::Response::into_inner).map_err(|status| self.fault(&status))
    }

    async fn watching<T>(&self, work: impl Future<Output = Reply<T>>) -> Reply<T> {
        tokio::select! {
            biased;
            reply = work => reply,
            fault = self.silence() => Err(fault),
        }
    }

    /// Ends once a probe goes unanswered. The calls that wait share their probes.
    async fn silence(&self) -> Fault {
        let (interval, limit) = (self.timeout / 5, self.timeout / 2);
        loop {
            sleep(interval).await;
            let mut verdict = self.verdict.lock().await;
            if verdict.is_none_or(|(time, _)| time.elapsed() >= interval) {
                let probe = Box::pin(self.unwatched(PROBE, Box::new(Empty {})));
                let is_answered = timeout(limit, probe).await.is_ok();
                if !is_answered {
                    self.channel.lock().unwrap_or_else(PoisonError::into_inner).take();
                }
                *verdict = Some((Instant::now(), is_answered));
            }
            if verdict.is_some_and(|(_, is_answered)| !is_answered) {
                return Fault::lost(
                    &self.address,
                    format_args!("it has been silent for {limit:?}"),
                );
            }
        }
    }

    async fn client(&self) -> Reply<Grpc<Channel>> {
        let channel = (self.channel.lock().unwrap_or_else(PoisonError::into_inner))
            .get_or_insert_with(|| self.endpoint.connect_lazy())
            .clone();
        let mut client = Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        client.ready().await.map_err(|cause| Fault::lost(&self.address, cause))?;
        Ok(client)
    }

    fn fault(&self, status: &tonic::Status) -> Fault {
        Fault::from_status(status, &self.address)
    }
}
