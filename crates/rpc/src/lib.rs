//! gRPC as TensorFlow's tasks speak it: the messages, a client's [`Peer`], and a server's
//! [`Listener`] and [`Routes`]. It knows what the calls look like, and not what they mean.

#![forbid(unsafe_code)]

mod codec;
mod connection;
mod fault;
mod listener;
mod peer;
mod promise;
mod reactor;
mod routes;
mod settings;
mod together;

pub use fault::{Fault, Reply};
pub use listener::{Listener, Serving};
pub use peer::Peer;
pub use promise::Promise;
pub use reactor::{Reactor, compute, shielded};
pub use routes::Routes;
pub use settings::Settings;
pub use together::{all, milliseconds, within};

/// The request of a method.
pub trait Request: prost::Message + Default + 'static {
    type Response: prost::Message + Default + 'static;
    const PATH: &'static str;
}

/// The one method that is a stream. It carries the messages of `Enqueue` both ways.
pub const STREAMING_ENQUEUE: &str = "/tensorflow.eager.EagerService/StreamingEnqueue";

/// Generated from `schema/`. What is only handed on, or read elsewhere, is declared as bytes.
#[expect(clippy::large_enum_variant, reason = "the messages are few and short-lived")]
pub mod wire {
    include!(concat!(env!("OUT_DIR"), "/rpc.rs"));
}
