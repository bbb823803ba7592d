//! Files and checkpoints. It never knows about ops.

#![forbid(unsafe_code)]

pub mod checkpoint;
pub mod files;
