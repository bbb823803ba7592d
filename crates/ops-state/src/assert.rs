//! Stops a run whose condition is false.

use weir_core::{Bool, Bytes, Result, Tensor, bail, bf16, f16, with_element};
use weir_graph::Node;
use weir_op::state::scalar;
use weir_op::{Kernel, Op, shape};

pub const OPS: &[Op] = &[Op::new("Assert", shape::unknown, assert).stopping_gradients()];

fn assert(node: &Node) -> Result<Kernel> {
    let limit = usize::try_from(node.attr::<i64>("summarize")?).unwrap_or(usize::MAX);
    Ok(Kernel::action(move |_, inputs| {
        if scalar::<Bool>(&inputs[0])?.get() {
            return Ok(());
        }
        let data: Vec<_> = inputs.iter().skip(1).map(|tensor| summary(tensor, limit)).collect();
        bail!(InvalidArgument, "assertion failed: [{}]", data.join("] ["))
    }))
}

/// The first `limit` elements, or as many as a message has room for.
fn summary(tensor: &Tensor, limit: usize) -> String {
    fn spell<T>(elements: &[T], limit: usize, one: impl Fn(&T) -> String) -> String {
        const MAX_BYTES: usize = 1 << 16;
        let mut bytes = 0;
        let has_room = |text: &String| {
            let had_room = bytes < MAX_BYTES;
            bytes += text.len() + 1;
            had_room
        };
        let shown: Vec<_> = elements.iter().take(limit).map(one).take_while(has_room).collect();
        shown.join(" ") + if elements.len() > shown.len() { "..." } else { "" }
    }
    let text = |string: &Bytes| String::from_utf8_lossy(string).into_owned();
    with_element!(tensor.dtype(), T in [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64] => {
        tensor.elements().map(|numbers| spell(numbers, limit, T::to_string))
    })
    .or_else(|_| tensor.elements().map(|strings| spell(strings, limit, text)))
    .or_else(|_| tensor.elements().map(|all| spell(all, limit, |b: &Bool| b.get().to_string())))
    .unwrap_or_else(|_| format!("{tensor:?}"))
}
