//! What graph optimizers call.

#[expect(clippy::module_inception, reason = "the path is that of the header")]
pub mod grappler;
