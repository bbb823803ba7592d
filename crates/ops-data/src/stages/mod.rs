//! The datasets that transform others.

pub mod batch;
pub mod cache;
pub mod combine;
pub mod group;
pub mod interleave;
pub mod map;
pub mod select;
pub mod shuffle;
pub mod window;
