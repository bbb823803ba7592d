//! Patterns over ordinary ops, each beside the fused kernel that replaces it.
//!
//! A pattern never looks at a node's name. It may rely on facts, but where they leave a dimension
//! open, its kernel handles every size that the ordinary ops would have accepted.

#![forbid(unsafe_code)]

mod activation;
mod attention;
mod descent;
mod elementwise;
mod formula;
mod gelu_slope;
mod indices;
mod layer;
mod normalization;
mod recurrent;
mod simplify;
mod sizes;
mod stretching;

use weir_op::program::{Pass, Rules};

/// The passes, in the order that they run.
pub fn passes() -> Vec<Box<dyn Pass>> {
    // Whole formulas come first: a layer would otherwise absorb their first few ops.
    let formulas = Rules(&[
        simplify::remove_no_op,
        sizes::leave_size_open,
        stretching::stretch_later,
        indices::fuse_wrapping,
        normalization::expand_batch_norm,
        normalization::fuse_layer_norm,
        activation::fuse,
        gelu_slope::fuse,
        recurrent::fuse_lstm,
        recurrent::reuse_hidden_state,
        recurrent::fuse_gru,
        attention::fuse,
        attention::absorb_transposition,
    ]);
    let layers = Rules(&[
        layer::start_convolution,
        layer::project_sequence,
        layer::absorb_bias_ahead,
        layer::start_dense,
        layer::absorb_view,
        layer::absorb_per_channel,
        layer::absorb_residual,
        layer::absorb_activation,
    ]);
    let leftovers = Rules(&[layer::stack, elementwise::fuse]);
    vec![
        Box::new(descent::DescendByRows),
        Box::new(formulas),
        Box::new(layers),
        Box::new(layer::MoveStrides),
        Box::new(leftovers),
    ]
}
