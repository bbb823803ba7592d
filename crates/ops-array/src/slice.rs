//! Ops that take a box out of a tensor.

use weir_core::{Dim, Dims, PartialShape, Result, Tensor, bail, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::strided::{Layout, copy, read};
use weir_op::{Inputs, Kernel, Op};

use crate::facts::{edited, length, moved, only, plus, size, spelled, with_rank};
use crate::gradient;
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("Slice", slice_shape, slice).with_gradient(gradient::slice),
    Op::new("StridedSlice", strided_slice_shape, strided_slice)
        .with_gradient(gradient::strided_slice),
    Op::new("StridedSliceGrad", |_, inputs| only(spelled(inputs[0])?), strided_slice_grad)
        .with_gradient(gradient::strided_slice_grad),
    Op::new("XlaDynamicSlice", dynamic_slice_shape, dynamic_slice),
];

fn slice_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let rank = merge_dims(length(inputs[1])?, length(inputs[2])?)?;
    let shape = edited(&with_rank(&inputs[0].shape, rank)?, |dims| {
        let [begin, lens] =
            [1, 2].map(|at| inputs[at].partial_ints().unwrap_or(vec![None; dims.len()]));
        for (axis, dim) in dims.iter_mut().enumerate() {
            *dim = match (begin[axis], lens[axis]) {
                (Some(start @ 0..), Some(-1)) => plus(*dim, (-start).into())?,
                (_, Some(-1) | None) => None,
                (_, Some(len)) => Some(size(len.into())?),
            };
        }
        Ok(())
    })?;
    moved(node, inputs, 0..1, slice, [shape])
}

fn slice(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let (begin, lens) = (ints::vector(&inputs[1], "begin")?, ints::vector(&inputs[2], "size")?);
        let dims = inputs[0].dims();
        let fits = begin.len() == dims.len() && lens.len() == dims.len();
        ensure!(fits, "begin {begin:?} and size {lens:?} must have the rank of shape {dims:?}");
        let mut layout = Layout::of(dims);
        for (axis, &dim) in dims.iter().enumerate() {
            let start = begin[axis] as usize;
            let len = if lens[axis] == -1 { dim.wrapping_sub(start) } else { lens[axis] as usize };
            let fits = start <= dim && len <= dim - start;
            ensure!(fits, "begin {begin:?} and size {lens:?} lie outside shape {dims:?}");
            layout.select(axis, start, len, 1);
        }
        read(context, &inputs[0], &layout, &layout.dims())
    }))
}

/// The box of shape `part` at `corner` in shape `whole`, or as near to there as it fits.
pub fn clamped_box(whole: &[usize], corner: &Tensor, part: &[usize]) -> Result<Layout> {
    let corner = ints::vector(corner, "the corner")?;
    let fits = [part.len(), corner.len()] == [whole.len(); 2]
        && part.iter().zip(whole).all(|(part, whole)| part <= whole);
    ensure!(fits, "shape {part:?} cannot lie at {corner:?} in shape {whole:?}");
    let mut layout = Layout::of(whole);
    for (axis, &len) in part.iter().enumerate() {
        layout.select(axis, (corner[axis].max(0) as usize).min(whole[axis] - len), len, 1);
    }
    Ok(layout)
}

fn dynamic_slice_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    only(with_rank(&spelled(inputs[2])?, inputs[0].shape.rank())?)
}

fn dynamic_slice(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let dims = ints::dims(&inputs[2])?;
        read(context, &inputs[0], &clamped_box(inputs[0].dims(), &inputs[1], &dims)?, &dims)
    }))
}

/// How to read a strided slice's entries. Bit `i` of a mask is about entry `i`.
#[derive(Clone, Copy)]
pub struct Masks {
    begin: u32,
    end: u32,
    ellipsis: u32,
    new_axis: u32,
    shrink: u32,
}

/// One `begin:end:step` of a strided slice, whose bounds may be unknown.
struct Entry {
    begin: Option<i64>,
    end: Option<i64>,
    step: i64,
}

impl Masks {
    pub fn new(node: &Node) -> Result<Self> {
        let mask = |name| node.attr::<i64>(name).map(|mask| mask as u32);
        Ok(Self {
            begin: mask("begin_mask")?,
            end: mask("end_mask")?,
            ellipsis: mask("ellipsis_mask")?,
            new_axis: mask("new_axis_mask")?,
            shrink: mask("shrink_axis_mask")?,
        })
    }

    /// Gives `push` the dimensions of a slice of `dims`. `select` hears the axis, start, length
    /// and step of each range that is known.
    #[inline]
    fn resolve(
        self,
        mut dims: impl ExactSizeIterator<Item = Dim>,
        entries: impl ExactSizeIterator<Item = Entry>,
        mut select: impl FnMut(usize, usize, usize, isize),
        mut push: impl FnMut(Dim),
    ) -> Result<()> {
        ensure!(entries.len() < 32, "a slice cannot have {} entries", entries.len());
        ensure!(self.ellipsis.count_ones() <= 1, "a slice can have only one ellipsis");
        let ranges = (!(self.ellipsis | self.new_axis) & ((1 << entries.len()) - 1)).count_ones();
        let Some(spare) = dims.len().checked_sub(ranges as usize) else {
            bail!(InvalidArgument, "{ranges} indices are too many for rank {}", dims.len());
        };
        let mut axis = 0;
        for (index, Entry { begin, end, step }) in entries.enumerate() {
            let has = |mask: u32| mask >> index & 1 == 1;
            if has(self.ellipsis) {
                dims.by_ref().take(spare).for_each(&mut push);
                axis += spare;
                continue;
            }
            if has(self.new_axis) {
                push(Some(1));
                continue;
            }
            ensure!(step != 0, "strides[{index}] must not be zero");
            let dim = dims.next().flatten().map(|dim| dim as i64);
            if has(self.shrink) {
                ensure!(
                    step > 0 || dim.is_none(),
                    "the single index at {index} must have a positive stride"
                );
                if let (Some(dim), Some(at), Some(_)) = (dim, begin, end) {
                    ensure!(
                        (-dim..dim).contains(&at),
                        "index {at} is outside axis {axis} of size {dim}"
                    );
                    select(axis, if at < 0 { at + dim } else { at } as usize, 1, 1);
                }
            } else {
                let (first, last) =
                    if step > 0 { (i64::MIN, i64::MAX) } else { (i64::MAX, i64::MIN) };
                let begin = if has(self.begin) { Some(first) } else { begin };
                let end = if has(self.end) { Some(last) } else { end };
                let range = dim.zip(begin.zip(end)).map(|(dim, bounds)| clip(dim, bounds, step));
                if let Some((start, len)) = range {
                    select(axis, start, len, step as isize);
                }
                push(range.map(|(_, len)| len));
            }
            axis += 1;
        }
        dims.for_each(push);
        Ok(())
    }

    /// The elements of a tensor of shape `whole` that inputs 1 to 3 select, and their shape.
    #[inline]
    pub fn layout(self, whole: &[usize], inputs: &Inputs) -> Result<(Layout, Dims)> {
        let (begin, end) = (ints::vector(&inputs[1], "begin")?, ints::vector(&inputs[2], "end")?);
        let steps = ints::vector(&inputs[3], "strides")?;
        let fits = begin.len() == steps.len() && end.len() == steps.len();
        ensure!(fits, "begin {begin:?}, end {end:?} and strides {steps:?} must have one length");
        let entry =
            |at: usize| Entry { begin: Some(begin[at]), end: Some(end[at]), step: steps[at] };
        let (mut layout, mut dims) = (Layout::of(whole), Dims::new());
        let select = |axis, start, len, step| layout.select(axis, start, len, step);
        let push = |dim: Dim| dims.push(dim.unwrap_or_default());
        self.resolve(whole.iter().copied().map(Some), (0..steps.len()).map(entry), select, push)?;
        Ok((layout, dims))
    }
}

/// The start and length of Python's `begin:end:step` on an axis of size `dim`.
#[inline]
fn clip(dim: i64, (begin, end): (i64, i64), step: i64) -> (usize, usize) {
    let (low, high) = if step > 0 { (0, dim) } else { (-1, dim - 1) };
    let [begin, end] = [begin, end].map(|at| if at < 0 { at + dim } else { at }.clamp(low, high));
    let distance = ((end - begin) * step.signum()).max(0) as u64;
    (begin as usize, distance.div_ceil(step.unsigned_abs()) as usize)
}

fn strided_slice_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    merge_dims(merge_dims(length(inputs[1])?, length(inputs[2])?)?, length(inputs[3])?)?;
    let (Some(dims), Some(steps)) = (inputs[0].shape.dims(), inputs[3].value()) else {
        return only(PartialShape::UNKNOWN);
    };
    let steps = ints::all(steps)?;
    let bounds = |fact: &Fact| match fact.value().map(ints::all) {
        Some(Ok(known)) => known.into_iter().map(Some).collect(),
        _ => fact.partial_ints().unwrap_or_else(|| vec![None; steps.len()]),
    };
    let (begin, end) = (bounds(inputs[1]), bounds(inputs[2]));
    let entries =
        (0..steps.len()).map(|at| Entry { begin: begin[at], end: end[at], step: steps[at] });
    let mut shape = Vec::new();
    Masks::new(node)?.resolve(
        dims.iter().copied(),
        entries,
        |_, _, _, _| {},
        |dim| shape.push(dim),
    )?;
    moved(node, inputs, 0..1, strided_slice, [PartialShape::new(shape)])
}

fn strided_slice(node: &Node) -> Result<Kernel> {
    let masks = Masks::new(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let (layout, dims) = masks.layout(inputs[0].dims(), inputs)?;
        read(context, &inputs[0], &layout, &dims)
    }))
}

/// Zeros, with the slice's gradient where the slice was.
fn strided_slice_grad(node: &Node) -> Result<Kernel> {
    let masks = Masks::new(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let (shape, gradient) = (&inputs[0], &inputs[4]);
        shape.with_rank::<1>()?;
        let whole = shape.to_dims()?;
        let (layout, dims) = masks.layout(&whole, inputs)?;
        let given = gradient.dims();
        ensure!(given == &dims[..], "the gradient has shape {given:?}, but the slice has {dims:?}");
        let mut result = context.zeros(gradient.dtype(), &whole)?;
        copy(context.pool, gradient, &Layout::of(&layout.dims()), &mut result, &layout)?;
        Ok(result)
    }))
}
