//! One HTTP/2 connection. Unlike tonic's channel it never connects again, for that hands the failure
//! of an attempt to whichever call comes next.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http::uri::PathAndQuery;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_stream::Stream;
use tonic::body::Body;
use tonic::client::{Grpc, GrpcService};
use tonic::{Status, Streaming};
use tower::service_fn;

use crate::codec::{Codec, FRAME_BYTES, MAX_MESSAGE_BYTES, Outgoing, WINDOW_BYTES};
use crate::wire::Empty;

/// gRPC's own health check. Any answer is a sign of life, also that the method is unknown. HTTP/2
/// pings would not do, because TensorFlow's servers hang up on those who send many.
const PROBE: &str = "/grpc.health.v1.Health/Check";

pub struct Connection {
    origin: Uri,
    sender: SendRequest<Body>,
    is_retired: AtomicBool,
    /// When the latest probe was answered, or `None` for good once one was not.
    heard: Mutex<Option<Instant>>,
}

impl Connection {
    pub async fn open(origin: &Uri, tls: Option<&TlsConnector>) -> io::Result<Self> {
        let host = origin.host().unwrap_or_default().trim_matches(['[', ']']);
        let socket = TcpStream::connect((host, origin.port_u16().unwrap_or_default())).await?;
        socket.set_nodelay(true)?;
        let sender = match tls {
            None => greet(socket).await?,
            Some(tls) => {
                let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
                greet(tls.connect(name, socket).await?).await?
            }
        };
        let heard = Mutex::new(Some(Instant::now()));
        Ok(Self { origin: origin.clone(), sender, is_retired: false.into(), heard })
    }

    pub fn takes_calls(&self) -> bool {
        !self.is_retired.load(Ordering::Relaxed) && !self.sender.is_closed()
    }

    /// The calls that it has go on.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    pub async fn unary(&self, path: &'static str, request: Outgoing) -> Result<Bytes, Status> {
        let (request, path) = (tonic::Request::new(request), PathAndQuery::from_static(path));
        Ok(self.client().unary(request, path, Codec).await?.into_inner())
    }

    pub async fn streaming(
        &self,
        path: &'static str,
        requests: impl Stream<Item = Outgoing> + Send + 'static,
    ) -> Result<Streaming<Bytes>, Status> {
        let (request, path) = (tonic::Request::new(requests), PathAndQuery::from_static(path));
        Ok(self.client().streaming(request, path, Codec).await?.into_inner())
    }

    /// Ends once a probe has gone unanswered for `limit`. The calls that wait share their probes.
    pub async fn silence(&self, interval: Duration, limit: Duration) {
        loop {
            sleep(interval).await;
            let mut heard = self.heard.lock().await;
            if heard.is_some_and(|time| time.elapsed() >= interval) {
                *heard = timeout(limit, Box::pin(self.answer())).await.ok();
            }
            if heard.is_none() {
                return;
            }
        }
    }

    /// When a probe was answered. One that is lost never is.
    async fn answer(&self) -> Instant {
        match self.unary(PROBE, Box::new(Empty {})).await {
            Err(status) if std::error::Error::source(&status).is_some() => {
                std::future::pending().await
            }
            _ => Instant::now(),
        }
    }

    fn client(
        &self,
    ) -> Grpc<impl GrpcService<Body, ResponseBody = hyper::body::Incoming, Future: Send> + use<>>
    {
        let mut sender = self.sender.clone();
        let service = service_fn(move |request| sender.send_request(request));
        Grpc::with_origin(service, self.origin.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

async fn greet(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<SendRequest<Body>> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.max_frame_size(FRAME_BYTES);
    builder.initial_stream_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
    let (sender, traffic) =
        builder.handshake(TokioIo::new(socket)).await.map_err(io::Error::other)?;
    tokio::spawn(traffic);
    Ok(sender)
}
