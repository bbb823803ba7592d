//! The headers are fresh, say what TensorFlow's say, and list exactly what the library exports.

mod common;
mod exports;
mod generate;
mod tensorflow;
