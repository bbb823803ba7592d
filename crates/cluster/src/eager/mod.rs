//! Eager execution across tasks.
//!
//! A client's context has a [`Connection`], which `membership` sets up. That sends each `worker` its
//! ops in order through an `outbox`, and splits the `calls` of functions that span tasks. Their
//! outputs are `remote` tensors. On the other side, the `service` keeps a `served` context for each
//! client. That takes the `items` of the queue, holds tensors in a `store`, and has a connection of
//! its own for the functions that it must split in turn.

mod calls;
mod components;
mod connection;
mod copies;
mod health;
mod heartbeat;
mod items;
mod membership;
mod outbox;
mod remote;
mod served;
mod served_functions;
mod service;
mod store;
mod worker;

pub use connection::Connection;
pub use membership::{Terms, enable_collectives, join, join_alone, update};
pub use served::Served;
pub use service::route;
