//! Splits strings into tokens, which come out as a sparse matrix with a row for each string.

use smallvec::smallvec;
use weir_core::{Bytes, DType, PartialShape, Result, Tensor, try_grow, try_reserved};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op};

use weir_op::text::{is_space, trim_start};

pub const OPS: &[Op] = &[
    Op::new("StringSplit", shape, split_at_any).stopping_gradients(),
    Op::new("StringSplitV2", shape, split_at_whole),
];

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[0].shape.with_rank::<1>()?;
    inputs[1].shape.with_rank::<0>()?;
    let shapes: [&[_]; 3] = [&[None, Some(2)], &[None], &[Some(2)]];
    Ok(shapes.map(|dims| PartialShape::new(dims.iter().copied()).into()).into())
}

/// `split` gets a string and the separator, and hands each token, a part of the string, to its
/// third argument.
fn kernel(
    split: impl Fn(&[u8], &[u8], &mut dyn FnMut(&[u8])) + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Kernel::multiple(move |context, inputs| {
        let ([rows], []) = (inputs[0].with_rank()?, inputs[1].with_rank()?);
        let separator = inputs[1].item::<Bytes>()?;
        let strings = inputs[0].elements::<Bytes>()?;
        let (mut spans, mut counts) = (Vec::new(), Vec::with_capacity(rows));
        let mut pace = context.interruptions.pace();
        for string in strings {
            pace.step(string.len())?;
            let (before, mut room) = (spans.len(), Ok(()));
            split(string, separator, &mut |token| {
                let start = token.as_ptr().addr() - string.as_ptr().addr();
                if spans.len() == spans.capacity() && room.is_ok() {
                    room = try_grow(&mut spans, 1);
                }
                if room.is_ok() {
                    spans.push(start..start + token.len());
                }
            });
            room?;
            counts.push(spans.len() - before);
        }
        let mut indices = context.allocate(DType::I64, &[spans.len(), 2])?;
        let mut places = indices.elements_mut::<i64>()?.as_chunks_mut().0.iter_mut();
        for (row, &count) in (0..).zip(&counts) {
            (0..count as i64).zip(&mut places).for_each(|(column, place)| *place = [row, column]);
        }
        // A loop apart, since each slice's atomic count waits for all the stores before it.
        let (mut tokens, mut spans) = (try_reserved(spans.len())?, spans.into_iter());
        for (string, &count) in strings.iter().zip(&counts) {
            tokens.extend(spans.by_ref().take(count).map(|span| string.slice(span)));
        }
        let tokens = Tensor::from_strings(tokens);
        let widest = counts.into_iter().max().unwrap_or(0);
        Ok(smallvec![indices, tokens, Tensor::new(&[2], &[rows as i64, widest as i64])?])
    }))
}

/// Splits at each byte that the separator has, or into single bytes if it has none.
fn split_at_any(node: &Node) -> Result<Kernel> {
    let keeps_empty = !node.attr::<bool>("skip_empty")?;
    kernel(move |string, separators, emit| {
        let mut keep = |token: &[u8]| {
            if keeps_empty || !token.is_empty() {
                emit(token);
            }
        };
        match (string, separators) {
            ([], _) => {}
            (_, []) => string.chunks(1).for_each(keep),
            (_, &[byte]) => split_at_byte(string, byte, &mut keep),
            _ => string.split(|byte| separators.contains(byte)).for_each(keep),
        }
    })
}

/// Splits as Python does: at the whole separator, or at runs of white space if it is empty.
fn split_at_whole(node: &Node) -> Result<Kernel> {
    let most = node.attr("maxsplit").unwrap_or(usize::MAX);
    kernel(move |mut rest, separator, emit| {
        if let (&[byte], usize::MAX) = (separator, most) {
            return split_at_byte(rest, byte, emit);
        }
        for _ in 0..most {
            if separator.is_empty() {
                rest = trim_start(rest);
                if rest.is_empty() {
                    return;
                }
                let end = rest.iter().position(is_space).unwrap_or(rest.len());
                emit(&rest[..end]);
                rest = trim_start(&rest[end..]);
            } else {
                let found = match separator {
                    [byte] => rest.iter().position(|other| other == byte),
                    _ => rest.windows(separator.len()).position(|window| window == separator),
                };
                let Some(end) = found else { break };
                emit(&rest[..end]);
                rest = &rest[end + separator.len()..];
            }
        }
        emit(rest);
    })
}

/// A search for each token would mispredict its end, so all the ends in a block are found at once.
fn split_at_byte(string: &[u8], byte: u8, mut emit: impl FnMut(&[u8])) {
    let mut start = 0;
    for (number, block) in string.chunks(u64::BITS as usize).enumerate() {
        let mut ends = matches(block, byte);
        while ends != 0 {
            let end = number * u64::BITS as usize + ends.trailing_zeros() as usize;
            emit(&string[start..end]);
            (start, ends) = (end + 1, ends & (ends - 1));
        }
    }
    emit(&string[start..]);
}

/// A bit for each of up to 64 bytes, which is set if it equals `byte`.
fn matches(block: &[u8], byte: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    /// A product with this has the lowest bit of each byte in its highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let (words, rest) = block.as_chunks::<8>();
    let last = rest.iter().rfold(0, |bits, &other| bits << 1 | u64::from(other == byte));
    words.iter().rfold(last, |bits, &word| {
        let differences = u64::from_le_bytes(word) ^ u64::from_ne_bytes([byte; 8]);
        let zeros = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        bits << 8 | (zeros >> 7).wrapping_mul(GATHER) >> 56
    })
}
