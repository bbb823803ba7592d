//! Joins TensorFlow clusters in any role, by TensorFlow's own protocols.
//!
//! A [`Server`] is one task. Its `host` has the state that its services share: `master` runs whole
//! graphs, `worker` parts of them, `eager` single ops, `collectives` forms groups, and
//! `coordination` keeps track of the tasks. `split` cuts a graph or a function into one part for each
//! task, and the parts hand each other tensors through a `step`. A [`RemoteSession`] is the client of
//! a master, and an eager context that has [joined](join) a cluster is the client of its other tasks.

#![forbid(unsafe_code)]

mod collectives;
mod coordination;
mod eager;
mod host;
mod ids;
mod master;
mod remote_call;
mod remote_session;
mod roster;
mod server;
mod split;
mod step;
mod tensors;
mod view;
mod worker;

pub use coordination::Agent;
pub use eager::{Connection, Terms, enable_collectives, join, join_alone, update};
pub use remote_session::RemoteSession;
pub use server::Server;
pub use weir_rpc::milliseconds;
