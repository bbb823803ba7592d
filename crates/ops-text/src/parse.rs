//! Reads numbers from strings.

use weir_core::{Bytes, Result, error, with_element};
use weir_graph::Node;
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op};

use crate::each::each;

pub const OPS: &[Op] =
    &[Op::new("StringToNumber", like_first_input, to_number).stopping_gradients()];

fn to_number(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("out_type")?;
    with_element!(dtype, T in [f32, f64, i32, i64, u32, u64] => each(move |string: &Bytes| {
        weir_op::text::parse_number::<T>(string).ok_or_else(|| {
            error!(InvalidArgument, "'{}' is not a number of type {dtype}", string.escape_ascii())
        })
    }))
}
