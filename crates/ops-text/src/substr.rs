//! Cuts a part out of each string.

use std::ops::Range;

use weir_core::{Bytes, DType, Result, Tensor, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::engine::broadcast;
use weir_op::engine::strided::broadcast_to;
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[Op::new("Substr", shape, kernel)];

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let spans = inputs[1].shape.merge(&inputs[2].shape)?;
    Ok(vec![broadcast::shape(&inputs[0].shape, &spans)?.into()])
}

fn kernel(node: &Node) -> Result<Kernel> {
    let find = if node.attr::<&str>("unit")? == "BYTE" { in_bytes } else { in_characters };
    Ok(Kernel::new(move |context, inputs| {
        let [strings, starts, lens] = inputs.first();
        let (spans, other) = (starts.dims(), lens.dims());
        ensure!(spans == other, "pos and len must have one shape, not {spans:?} and {other:?}");
        let dims = broadcast::dims(strings.dims(), spans)?;
        let spread = |ints| match starts.len() {
            1 => Tensor::to_ints(ints),
            _ => broadcast_to(context, ints, &dims)?.to_ints(),
        };
        let (starts, lens) = (spread(starts)?, spread(lens)?);
        let strings = broadcast_to(context, strings, &dims)?;
        let mut parts = context.allocate(DType::String, &dims)?;
        let pairs = parts.elements_mut()?.iter_mut().zip(strings.elements::<Bytes>()?);
        let mut pace = context.interruptions.pace();
        for ((part, string), (&start, &len)) in pairs.zip(starts.iter().zip(&lens).cycle()) {
            pace.step(string.len())?;
            *part = string.slice(find(string, start, len).ok_or_else(|| {
                let string = string.escape_ascii();
                error!(InvalidArgument, "pos {start} with len {len} is out of range for '{string}'")
            })?);
        }
        Ok(parts)
    }))
}

/// A negative length takes all the rest.
fn in_bytes(string: &[u8], start: i64, len: i64) -> Option<Range<usize>> {
    let start =
        usize::try_from(if start < 0 { start + string.len() as i64 } else { start }).ok()?;
    Some(start..start + string.len().checked_sub(start)?.min(len as usize))
}

/// A negative length takes nothing, and does not go with a negative start.
fn in_characters(string: &[u8], start: i64, len: i64) -> Option<Range<usize>> {
    let is_cut = |&at: &usize| at == 0 || string.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let cuts = |from: usize| (from..=string.len()).filter(is_cut);
    let first = match usize::try_from(start) {
        Ok(start) => cuts(0).nth(start)?,
        Err(_) => cuts(0).nth_back(start.unsigned_abs() as usize).filter(|_| len >= 0)?,
    };
    Some(first..cuts(first).nth(len.max(0) as usize).unwrap_or(string.len()))
}
