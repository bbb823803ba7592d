//! Joins the runs of neighbouring tokens in each row of a ragged matrix.

use smallvec::smallvec;
use weir_core::{Bytes, PartialShape, Result, Tensor, ensure, try_grow, try_joined};
use weir_graph::{Fact, Node};
use weir_op::engine::splits::row_ranges;
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[Op::new("StringNGrams", shape, kernel)];

/// Padding makes long strings out of nothing, so an attribute could otherwise exhaust memory.
const MAX_PADDING: usize = 1 << 12;

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([_], splits) = (inputs[0].shape.with_rank()?, inputs[1].shape.with_rank::<1>()?);
    Ok(vec![PartialShape::of_rank(1).into(), PartialShape::new(splits).into()])
}

fn kernel(node: &Node) -> Result<Kernel> {
    let [separator, left, right] =
        ["separator", "left_pad", "right_pad"].map(|name| node.attr::<Bytes>(name));
    let (separator, left, right) = (separator?, left?, right?);
    let widths: Vec<usize> = node.attr("ngram_widths")?;
    ensure!(!widths.contains(&0), "ngram_widths must be positive");
    // A negative width asks for as much padding as still leaves a token in each n-gram.
    let padding: Option<usize> = node.attr("pad_width").ok();
    let most = padding.or(widths.iter().copied().max()).unwrap_or(0);
    ensure!(most <= MAX_PADDING, "padding of {most} tokens is more than {MAX_PADDING}");
    let keeps_short: bool = node.attr("preserve_short_sequences")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let ([len], [_]) = (inputs[0].with_rank()?, inputs[1].with_rank()?);
        let (tokens, splits) = (inputs[0].elements::<Bytes>()?, &inputs[1]);
        if splits.is_empty() {
            return Ok(smallvec![Tensor::new::<Bytes>(&[0], &[])?, splits.clone()]);
        }
        let (mut ngrams, mut ends, mut padded) =
            (Vec::<Bytes>::new(), vec![0], Vec::<&[u8]>::new());
        let mut pace = context.interruptions.pace();
        for row in row_ranges(splits, len)? {
            // Empty rows get n-grams of padding only if another row has a token.
            if len == 0 {
                ends.push(0);
                continue;
            }
            pace.step(most + widths.len())?;
            padded.clear();
            padded.resize(most, &left);
            padded.extend(tokens[row.clone()].iter().map(|token| &token[..]));
            padded.resize(padded.len() + most, &right);
            let start = ngrams.len();
            for &width in &widths {
                let spare = most - most.min(width - 1);
                let windows = padded[spare..padded.len() - spare].windows(width);
                try_grow(&mut ngrams, windows.len())?;
                for window in windows {
                    pace.step(width)?;
                    ngrams.push(try_joined(window, &separator)?);
                }
            }
            if keeps_short && ngrams.len() == start && !row.is_empty() {
                ensure!(padding.is_some(), "preserve_short_sequences needs a pad_width >= 0");
                ngrams.push(try_joined(&padded, &separator)?);
            }
            ends.push(ngrams.len() as i64);
        }
        let ends = Tensor::from_ints(splits.dtype(), splits.dims(), &ends)?;
        Ok(smallvec![Tensor::from_strings(ngrams), ends])
    }))
}
