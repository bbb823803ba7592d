//! Patterns over ordinary ops, each beside the fused kernel that replaces it.

#![forbid(unsafe_code)]

use weir_op::program::Pass;

/// The passes, in the order that they run.
pub fn passes() -> Vec<Box<dyn Pass>> {
    Vec::new()
}
