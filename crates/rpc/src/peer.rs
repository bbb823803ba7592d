//! Calls to one other task.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use tokio::sync::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use weir_core::{Result, bail};

use crate::codec::{Outgoing, decode};
use crate::connection::Connection;
use crate::{Fault, Reactor, Reply, Request};

/// It connects on its first call, and again after the connection has broken.
pub struct Peer {
    address: String,
    origin: Uri,
    tls: Option<TlsConnector>,
    connection: Mutex<Option<Arc<Connection>>>,
    /// How long a call waits before the task is probed, and between probes.
    interval: Duration,
    /// How long the answer to a probe, or a new connection, may take.
    limit: Duration,
}

impl Peer {
    /// `address` is `host:port`.
    pub fn new(reactor: &Reactor, address: &str) -> Result<Arc<Self>> {
        let (settings, tls) = (&reactor.settings, reactor.settings.client_tls()?);
        let scheme = if tls.is_some() { "https" } else { "http" };
        let origin = format!("{scheme}://{address}").parse::<Uri>().ok();
        let Some(origin) = origin.filter(|it| it.port().is_some() && !address.contains('/')) else {
            bail!(InvalidArgument, "the address '{address}' is not of the form host:port");
        };
        let (interval, limit) = (settings.timeout / 5, settings.timeout / 2);
        let (address, connection) = (address.into(), Mutex::default());
        Ok(Arc::new(Self { address, origin, tls, connection, interval, limit }))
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
        let connection = self.connection().await?;
        self.watching(&connection, async {
            let opened = connection.streaming(path, requests).await;
            let mut responses = opened.map_err(|status| self.fault(&status))?;
            while let Some(response) = responses.message().await.map_err(|it| self.fault(&it))? {
                receive(decode(response)?);
            }
            Ok(())
        })
        .await
    }

    async fn exchange(&self, path: &'static str, request: Outgoing) -> Reply<Bytes> {
        let connection = self.connection().await?;
        let reply = async { connection.unary(path, request).await.map_err(|it| self.fault(&it)) };
        self.watching(&connection, reply).await
    }

    /// One call connects at a time. If it fails or is dropped, the next makes its own attempt.
    async fn connection(&self) -> Reply<Arc<Connection>> {
        let find = async {
            let mut current = self.connection.lock().await;
            if let Some(connection) = current.as_ref().filter(|it| it.takes_calls()) {
                return Ok(connection.clone());
            }
            *current = None;
            let opened = Box::pin(Connection::open(&self.origin, self.tls.as_ref())).await;
            let connection = opened.map_err(|cause| Fault::lost(&self.address, cause))?;
            Ok(current.insert(Arc::new(connection)).clone())
        };
        timeout(self.interval + self.limit, find).await.unwrap_or_else(|_| Err(self.silent()))
    }

    async fn watching<T>(
        &self,
        connection: &Connection,
        work: impl Future<Output = Reply<T>>,
    ) -> Reply<T> {
        let reply = tokio::select! {
            biased;
            reply = work => reply,
            () = connection.silence(self.interval, self.limit) => Err(self.silent()),
        };
        if reply.as_ref().is_err_and(|fault| fault.is_lost) {
            connection.retire();
        }
        reply
    }

    fn silent(&self) -> Fault {
        Fault::lost(&self.address, format_args!("it has been silent for {:?}", self.limit))
    }

    fn fault(&self, status: &tonic::Status) -> Fault {
        Fault::from_status(status, &self.address)
    }
}
