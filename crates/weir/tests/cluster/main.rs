//! A server as other tasks see it: requests that no function of the C API sends, and damaged ones.

mod connections;
mod coordination;
mod damaged;
mod groups;

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use weir::Server;
use weir_core::{Bytes, Result};
use weir_proto::text;
use weir_rpc::{Peer, Reactor, Request, within};

/// A server, and a client of it.
struct Remote {
    reactor: Arc<Reactor>,
    peer: Arc<Peer>,
    _server: Server,
}

fn encoded(message: &str, text: &str) -> Bytes {
    text::to_binary_strictly(message, text.as_bytes()).unwrap().into()
}

fn server_def(config: &str) -> Bytes {
    let cluster = r#"cluster { job { name: "worker" tasks { key: 0 value: "127.0.0.1:0" } } }"#;
    encoded("ServerDef", &format!(r#"{cluster} job_name: "worker" protocol: "grpc" {config}"#))
}

impl Remote {
    /// It is alone in its cluster. `config` is further fields of its ServerDef.
    fn start(config: &str) -> Self {
        Self::serving(server_def(config))
    }

    fn serving(def: Bytes) -> Self {
        let (server, reactor) = (weir::new_server(def).unwrap(), Reactor::start().unwrap());
        server.start().unwrap();
        let peer = Peer::new(&reactor, server.target().trim_start_matches("grpc://")).unwrap();
        Self { reactor, peer, _server: server }
    }

    fn call_within<R: Request>(&self, limit: Duration, request: R) -> Result<R::Response> {
        let peer = self.peer.clone();
        self.reactor
            .finish(async move { Ok(within(Some(limit), "the call", peer.call(request)).await?) })
    }

    fn call<R: Request>(&self, request: R) -> Result<R::Response> {
        self.call_within(Duration::from_secs(30), request)
    }
}

fn bytes_of(message: &impl Message) -> Bytes {
    message.encode_to_vec().into()
}
