//! Where the elements of `N` operands lie, relative to the output that they stretch to.

use std::ops::Range;

use smallvec::SmallVec;

/// Rows of one operand, in step with rows of the output.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// The position of the first element.
    pub start: usize,
    pub row_stride: usize,
    /// 1 if each row is contiguous, and 0 if it repeats one element.
    pub step: usize,
}

#[derive(Clone, Copy, Debug)]
struct Axis<const N: usize> {
    size: usize,
    strides: [usize; N],
}

/// The output's axes, innermost first, merged wherever every operand allows. At least two.
#[derive(Clone, Debug)]
pub struct Layout<const N: usize>(SmallVec<[Axis<N>; 4]>);

impl<const N: usize> Layout<N> {
    /// Each operand's shape must stretch to `output`, which has elements.
    pub fn new(output: &[usize], operands: [&[usize]; N]) -> Self {
        let mut axes = SmallVec::<[Axis<N>; 4]>::new();
        let mut extents = [1; N];
        for (back, &size) in output.iter().rev().enumerate().filter(|(_, size)| **size != 1) {
            let mut strides = [0; N];
            for (index, dims) in operands.iter().enumerate() {
                if dims.iter().rev().nth(back) == Some(&size) {
                    strides[index] = extents[index];
                    extents[index] *= size;
                }
            }
            match axes.last_mut() {
                Some(inner) if inner.strides.map(|stride| stride * inner.size) == strides => {
                    inner.size *= size;
                }
                _ => axes.push(Axis { size, strides }),
            }
        }
        while axes.len() < 2 {
            axes.push(Axis { size: 1, strides: [0; N] });
        }
        Self(axes)
    }

    /// Where each operand keeps its element for this position of the output.
    pub fn offsets(&self, mut position: usize) -> [usize; N] {
        let mut offsets = [0; N];
        for Axis { size, strides } in &self.0 {
            if position == 0 {
                break;
            }
            offsets
                .iter_mut()
                .zip(strides)
                .for_each(|(sum, stride)| *sum += position % size * stride);
            position /= size;
        }
        offsets
    }

    /// Covers the `range` of the output with runs of whole rows. `visit` gets each run, relative
    /// to the range's start, with the length of its rows and the block of each operand.
    pub fn for_blocks(
        &self,
        range: Range<usize>,
        visit: &mut dyn FnMut(Range<usize>, usize, [Block; N]),
    ) {
        let (across, down) = (self.0[0], self.0[1]);
        let mut position = range.start;
        while position < range.end {
            let (column, left) = (position % across.size, range.end - position);
            let width = left.min(across.size - column);
            let rows_below = down.size - position / across.size % down.size;
            let len =
                if width == across.size { rows_below.min(left / width) * width } else { width };
            let offsets = self.offsets(position);
            let blocks = std::array::from_fn(|index| Block {
                start: offsets[index],
                row_stride: down.strides[index],
                step: across.strides[index],
            });
            visit(position - range.start..position - range.start + len, width, blocks);
            position += len;
        }
    }
}
