//! Reads StableHLO's portable artifacts: MLIR bytecode in the versioned dialect VHLO.
//!
//! The bytes may be anything. Memory grows only with what has been read, never with a count that
//! the file claims, and nesting is bounded.

#![forbid(unsafe_code)]

mod attribute;
mod cursor;
mod file;
mod module;
mod op_versions;
mod regions;
mod tables;
mod types;

pub use attribute::{Attribute, Dictionary, Elements};
pub use module::{Module, Operation, Region, ValueId};
pub use types::{TensorType, Type};
