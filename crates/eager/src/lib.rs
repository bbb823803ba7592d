//! Runs ops and functions one at a time, as they are called, with the kernels that graphs use.
//!
//! An [`Operation`] is described, placed on a device of its [`Context`], given a kernel from that
//! device's cache, and run by the thread's [`Executor`]. Its inputs and outputs are [`Handle`]s.

#![forbid(unsafe_code)]

mod attrs;
mod cache;
mod cancellation;
mod cluster;
mod context;
mod custom;
mod device;
mod execute;
mod executor;
mod functions;
mod handle;
mod metadata;
mod operation;
mod packed;
mod placement;
mod slot;
mod small;
mod steps;
mod threads;
mod unpacking;

pub use attrs::implied_attrs;
pub use cancellation::Cancellation;
pub use cluster::{Call, Cluster, RemoteDevice, RemoteTensor};
pub use context::{Context, ContextOptions};
pub use custom::{CustomDevice, CustomTensor};
pub use device::Location;
pub use execute::check_room;
pub use executor::{Executor, Job, Ticket};
pub use handle::{Handle, Handles, Symbol};
pub use operation::Operation;
pub use placement::Policy;
