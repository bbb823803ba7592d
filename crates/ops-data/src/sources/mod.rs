//! The datasets that make elements.

pub mod csv;
pub mod files;
pub mod memory;
