//! Compiles parts of programs with XLA, and runs them on the devices of PJRT plugins.
//!
//! `plugins` keeps what the process has loaded, and `placement` says which device wants a step.
//! `cluster` replaces runs of such steps with one [launch](launch) each. For new shapes, a launch
//! has `trace` follow its steps, each of which `ops` writes as `hlo`.

#![forbid(unsafe_code)]

mod cluster;
mod flags;
mod hlo;
mod launch;
mod ops;
mod placement;
pub mod plugins;
mod trace;

pub use flags::Flags;
pub use ops::lowered_ops;
pub use placement::compiler;
