//! The sockets of a server.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tower::service_fn;
use weir_core::{Result, error};

use crate::codec::{FRAME_BYTES, WINDOW_BYTES};
use crate::settings::bad_tls;
use crate::{Reactor, Routes};

/// How long responses that are on their way may hold up the end of a server.
const DRAIN: Duration = Duration::from_secs(2);

/// Sockets that are bound, but not served yet.
pub struct Listener {
    sockets: Vec<TcpListener>,
    server: Server,
    port: u16,
}

/// Dropping it closes the sockets.
pub struct Serving(watch::Sender<bool>);

impl Listener {
    /// Binds the addresses of `host`, and no others. Port 0 picks a free one.
    pub fn bind(reactor: &Reactor, host: &str, mut port: u16) -> Result<Self> {
        let mut server = Server::builder().max_frame_size(FRAME_BYTES);
        server = (server.initial_stream_window_size(WINDOW_BYTES))
            .initial_connection_window_size(WINDOW_BYTES)
            .max_concurrent_streams(u32::MAX)
            // A step that fails calls off all its transfers at once.
            .http2_max_pending_accept_reset_streams(Some(1 << 16));
        if let Some(tls) = reactor.settings.server_tls() {
            server = server.tls_config(tls).map_err(bad_tls)?;
        }
        let (host, wanted) = (reactor.settings.listen_host.as_deref().unwrap_or(host), port);
        let failed = |cause| error!(Unknown, "cannot listen on {host}:{wanted}: {cause}");
        let (mut sockets, mut refusal) = (Vec::new(), io::Error::from(ErrorKind::AddrNotAvailable));
        for address in addresses(host).map_err(failed)? {
            match TcpListener::bind((address.ip(), port)) {
                Ok(socket) => {
                    port = socket.local_addr().map_err(failed)?.port();
                    socket.set_nonblocking(true).map_err(failed)?;
                    sockets.push(socket);
                }
                Err(cause) if cause.kind() == ErrorKind::AddrInUse => return Err(failed(cause)),
                // A name may have an address of a family that this machine lacks.
                Err(cause) => refusal = cause,
            }
        }
        if sockets.is_empty() {
            return Err(error!(
                Unknown,
                "{}. WEIR_LISTEN_HOST can name another host",
                failed(refusal)
            ));
        }
        Ok(Self { sockets, server, port })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn serve(self, reactor: &Reactor, routes: Routes) -> Result<Serving> {
        reactor.check()?;
        let (routes, is_ending) = (Arc::new(routes), watch::Sender::new(false));
        for socket in self.sockets {
            let socket = reactor.within(|| tokio::net::TcpListener::from_std(socket));
            let socket = socket.map_err(|cause| error!(Unknown, "cannot listen: {cause}"))?;
            // The keep-alive ends the calls of clients whose machines have vanished.
            let patience =
                reactor.settings.timeout.clamp(Duration::from_secs(1), Duration::from_secs(3600));
            let incoming = (TcpIncoming::from(socket).with_nodelay(Some(true)))
                .with_keepalive(Some(patience))
                .with_keepalive_interval(Some(patience));
            let routes = routes.clone();
            let service = service_fn(move |request| {
                let routes = routes.clone();
                async move { Ok::<_, Infallible>(routes.serve(request).await) }
            });
            let (server, running) = (self.server.clone(), is_ending.subscribe());
            reactor.spawn(async move {
                let mut signal = running.clone();
                let end = async move { _ = signal.wait_for(|&is_ending| is_ending).await };
                _ = server.serve_with_incoming_shutdown(service, incoming, end).await;
                drop(running);
            });
        }
        Ok(Serving(is_ending))
    }
}

impl Serving {
    /// Refuses new calls, and gives those that are open a moment to send their responses.
    pub async fn drain(self) {
        self.0.send_replace(true);
        _ = tokio::time::timeout(DRAIN, self.0.closed()).await;
    }
}

/// An empty host is this machine alone.
fn addresses(host: &str) -> io::Result<Vec<SocketAddr>> {
    if host.is_empty() {
        return Ok(vec![(Ipv4Addr::LOCALHOST, 0).into()]);
    }
    let mut addresses = Vec::from_iter((host.trim_matches(['[', ']']), 0).to_socket_addrs()?);
    addresses.sort();
    addresses.dedup();
    Ok(addresses)
}
