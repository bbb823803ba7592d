//! TensorFlow's wire messages, generated from `schema/`.
//!
//! The schema holds the fields that Weir reads and those that a text model must keep, and decoding
//! drops the rest. Code that must hand a message back whole keeps its original bytes, which
//! [`wire`] cuts out of the parent.

#![forbid(unsafe_code)]

pub mod text;
pub mod wire;

pub use generated::*;
pub use prost::{DecodeError, Message};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}
