//! Safe bindings to PJRT plugins, which compile StableHLO and run it on their devices.
//!
//! A [`Plugin`] makes a [`Client`], whose [`Device`]s hold [`Buffer`]s and compile
//! [`Executable`]s. Plugins and clients last as long as the process, since any tensor may still
//! refer to them.

mod buffer;
mod client;
mod executable;
mod plugin;
mod table;

pub use buffer::{Buffer, supports};
pub use client::{Client, Device};
pub use executable::Executable;
pub use plugin::Plugin;
pub use table::NamedValue;
