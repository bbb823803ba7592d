//! Pooling by a ratio that need not be whole, after Graham, "Fractional max-pooling".

use std::ops::Range;

use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::number::Real;
use weir_op::engine::philox::{Philox, Words, unit_f64s};
use weir_op::gradient::{Backward, Term};
use weir_op::{Context, Effects, Kernel, Op, Outputs, typed};

use crate::winners::{collect, credit, like_images};

pub const OPS: &[Op] = &[
    Op::new(
        "FractionalMaxPool",
        shape,
        |node| typed!(node, [f32, f64, i32, i64] => kernel(node, largest::<T>)?),
    )
    .with_effects_of(effects)
    .with_gradient(|op| gradient(op, "FractionalMaxPoolGrad", &[op.x(0), op.y()])),
    Op::new(
        "FractionalAvgPool",
        shape,
        |node| typed!(node, [f32, f64, i32, i64] => kernel(node, means::<T>)?),
    )
    .with_effects_of(effects)
    .with_gradient(|op| gradient(op, "FractionalAvgPoolGrad", &[op.x(0).shape().cast(DType::I64)])),
    Op::new("FractionalMaxPoolGrad", like_images, max_slope),
    Op::new("FractionalAvgPoolGrad", mean_slope_shape, mean_slope),
];

/// The windows on a batch of images.
struct Grid {
    images: [usize; 4],
    /// The rows, and the columns, of each window. None is empty.
    spans: [Vec<Range<usize>>; 2],
}

impl Grid {
    /// With `overlaps`, a window also has the first pixel of the next.
    fn new(images: [usize; 4], cuts: [&Tensor; 2], overlaps: bool) -> Result<Self> {
        let spans = |cuts: &Tensor, size: usize| {
            let cuts = cuts.elements::<i64>()?;
            let mut spans = try_filled(0..0, cuts.len().saturating_sub(1))?;
            for (span, ends) in spans.iter_mut().zip(cuts.windows(2)) {
                let end = ends[1].saturating_add(overlaps.into()).min(size as i64);
                ensure!(
                    (0..end).contains(&ends[0]),
                    "the window {ends:?} has none of {size} pixels"
                );
                *span = ends[0] as usize..end as usize;
            }
            Ok(spans)
        };
        Ok(Self { images, spans: [spans(cuts[0], images[1])?, spans(cuts[1], images[2])?] })
    }

    fn output_dims(&self) -> [usize; 4] {
        [self.images[0], self.spans[0].len(), self.spans[1].len(), self.images[3]]
    }

    fn check_output(&self, output: &Tensor) -> Result<()> {
        let (given, wanted) = (output.dims(), self.output_dims());
        ensure!(given == wanted, "shape {given:?} is not that of the windows, {wanted:?}");
        Ok(())
    }

    /// Where the channels of each pixel in the window of an output pixel start.
    fn window(&self, pixel: usize) -> impl Iterator<Item = usize> + Clone {
        let ([down, across], [_, height, width, channels]) = (&self.spans, self.images);
        let (row, columns) = (pixel / across.len(), &across[pixel % across.len()]);
        let first_row = row / down.len() * height;
        let starts =
            move |y| columns.clone().map(move |x| ((first_row + y) * width + x) * channels);
        down[row % down.len()].clone().flat_map(starts)
    }

    /// Calls `work(pixel, channels)` on each pixel of a new output.
    fn fill<T: Real>(
        &self,
        context: &Context,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Tensor> {
        let (mut output, channels) =
            (context.allocate(T::DTYPE, &self.output_dims())?, self.images[3]);
        context.pool.for_rows(
            output.elements_mut()?,
            channels,
            channels.saturating_mul(8),
            |first, out| {
                (first..).zip(out.chunks_mut(channels)).for_each(|(pixel, out)| work(pixel, out));
            },
        );
        Ok(output)
    }
}

/// The position of the first of each window's largest values.
fn winners<T: Real>(context: &Context, grid: &Grid, images: &Tensor) -> Result<Tensor> {
    let values = images.elements::<T>()?;
    grid.fill::<i64>(context, |pixel, out| {
        for (tap, start) in grid.window(pixel).enumerate() {
            for (winner, at) in out.iter_mut().zip(start..) {
                if tap == 0 || values[*winner as usize] < values[at] {
                    *winner = at as i64;
                }
            }
        }
    })
}

fn largest<T: Real>(context: &Context, grid: &Grid, images: &Tensor) -> Result<Tensor> {
    collect(context, images, &winners::<T>(context, grid, images)?)
}

fn means<T: Real>(context: &Context, grid: &Grid, images: &Tensor) -> Result<Tensor> {
    let values = images.elements::<T>()?;
    grid.fill::<T>(context, |pixel, out| {
        out.fill(T::ZERO);
        for start in grid.window(pixel) {
            out.iter_mut().zip(&values[start..]).for_each(|(sum, &x)| *sum = sum.plus(x));
        }
        let count = T::from_count(grid.window(pixel).count());
        out.iter_mut().for_each(|sum| *sum = sum.over(count));
    })
}

/// Cuts `size` pixels into `count` runs whose lengths differ by at most one, in a random order.
fn random_cuts(at: &mut Philox, size: usize, count: usize, cuts: &mut [i64]) {
    let lengths = cuts[1..].iter_mut().enumerate();
    lengths.for_each(|(run, len)| *len = (size / count + usize::from(run < size % count)) as i64);
    Words::new(*at).shuffle(&mut cuts[1..]);
    *at = at.skip(count.div_ceil(4) as u64);
    (1..=count).for_each(|run| cuts[run] += cuts[run - 1]);
}

/// Like [`random_cuts`], evenly spaced after one random shift.
fn shifted_cuts(at: &mut Philox, size: usize, count: usize, cuts: &mut [i64]) {
    let (ratio, short) = (size as f64 / count as f64, size / count);
    // A greater shift would make the first run too long, or the last too short.
    let most = ((short + 2) as f64 / ratio - 1.0)
        .min((size + 1 - short) as f64 / ratio - (count - 1) as f64);
    let shift = unit_f64s(at.block())[0] * most;
    *at = at.skip(1);
    (1..count).for_each(|run| cuts[run] = (ratio * (run as f64 + shift)).ceil() as i64 - 1);
    cuts[count] = size as i64;
}

fn ratios(node: &Node) -> Result<[f32; 4]> {
    let ratios: Vec<f32> = node.attr("pooling_ratio")?;
    ensure!(ratios.len() == 4, "pooling_ratio {ratios:?} must have four entries");
    ensure!(ratios.iter().all(|&ratio| ratio >= 1.0), "pooling_ratio {ratios:?} must be 1 or more");
    Ok(std::array::from_fn(|axis| ratios[axis]))
}

fn shrunk(size: usize, ratio: f32) -> usize {
    ((size as f32 / ratio) as usize).min(size)
}

fn seeds(node: &Node) -> Option<[u64; 2]> {
    Some(["seed", "seed2"].map(|name| node.attr(name).unwrap_or(0i64) as u64))
        .filter(|&seeds| seeds != [0; 2])
}

fn effects(node: &Node) -> Effects {
    if seeds(node).is_some() { Effects::None } else { Effects::Volatile }
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (images, ratios) = (inputs[0].shape.with_rank::<4>()?, ratios(node)?);
    let dims = [0, 1, 2, 3].map(|axis| images[axis].map(|size| shrunk(size, ratios[axis])));
    let cuts = [1, 2].map(|axis| PartialShape::new([dims[axis].map(|count| count + 1)]).into());
    Ok([PartialShape::new(dims).into()].into_iter().chain(cuts).collect())
}

fn kernel(node: &Node, pool: fn(&Context, &Grid, &Tensor) -> Result<Tensor>) -> Result<Kernel> {
    let (ratios, overlaps) = (ratios(node)?, node.attr("overlapping")?);
    if ratios[0] != 1.0 || ratios[3] != 1.0 {
        bail!(Unimplemented, "pooling_ratio {ratios:?} must be 1 for the batch and the channels");
    }
    let is_repeated: bool = node.attr("deterministic")?;
    ensure!(is_repeated || seeds(node).is_none(), "seeds need deterministic to be true");
    let fixed = is_repeated.then(|| seeds(node).map_or_else(Philox::unpredictable, Philox::new));
    let cut = if node.attr("pseudo_random")? { shifted_cuts } else { random_cuts };
    Ok(Kernel::multiple(move |context, inputs| {
        let (dims, mut at) =
            (inputs[0].with_rank::<4>()?, fixed.unwrap_or_else(Philox::unpredictable));
        let fits = dims.iter().zip(ratios).all(|(&size, ratio)| size as f32 >= ratio);
        ensure!(fits, "pooling_ratio {ratios:?} is greater than shape {dims:?}");
        let mut cuts = |axis: usize| -> Result<Tensor> {
            let count = shrunk(dims[axis], ratios[axis]);
            let mut cuts = context.zeros(DType::I64, &[count + 1])?;
            cut(&mut at, dims[axis], count, cuts.elements_mut()?);
            Ok(cuts)
        };
        let (rows, columns) = (cuts(1)?, cuts(2)?);
        let output = pool(context, &Grid::new(dims, [&rows, &columns], overlaps)?, &inputs[0])?;
        Ok(Outputs::from_iter([output, rows, columns]))
    }))
}

fn max_slope(node: &Node) -> Result<Kernel> {
    let overlaps = node.attr("overlapping")?;
    typed!(node, [f32, f64, i32, i64] => Kernel::new(move |context, inputs| {
        let [images, output, slope, rows, columns] = inputs.first();
        rows.with_rank::<1>().and(columns.with_rank::<1>())?;
        let grid = Grid::new(images.with_rank()?, [rows, columns], overlaps)?;
        ensure!(!images.is_empty() && !output.is_empty(), "the input and output must not be empty");
        grid.check_output(output).and(grid.check_output(slope))?;
        let winners = winners::<T>(context, &grid, images)?;
        let is_output = collect(context, images, &winners)?.elements::<T>()? == output.elements()?;
        ensure!(is_output, "orig_output is not what pooling orig_input gives");
        credit(context, slope, &winners, images.dims())
    }))
}

fn mean_slope_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[0].as_shape()?.merge(&PartialShape::of_rank(4)).unwrap_or_default().into()])
}

fn mean_slope(node: &Node) -> Result<Kernel> {
    let (overlaps, dtype) = (node.attr("overlapping")?, node.outputs()[0].dtype);
    Ok(Kernel::new(move |context, inputs| {
        let dims = inputs[0].to_dims()?;
        let &[batch, height, width, channels] = &dims[..] else {
            bail!(InvalidArgument, "shape {dims:?} must have rank 4");
        };
        let grid = Grid::new([batch, height, width, channels], [&inputs[2], &inputs[3]], overlaps)?;
        grid.check_output(&inputs[1])?;
        let mut sums = context.zeros(DType::F64, &dims)?;
        let (slope, out) =
            (cast(context, inputs.take(1), DType::F64)?, sums.elements_mut::<f64>()?);
        for (pixel, slopes) in slope.elements::<f64>()?.chunks(channels.max(1)).enumerate() {
            let count = grid.window(pixel).count() as f64;
            for start in grid.window(pixel) {
                out[start..].iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope / count);
            }
        }
        cast(context, sums, dtype)
    }))
}

/// `first` are the inputs that `slope` takes before the gradient and the cuts.
fn gradient<'a>(op: &Backward<'a>, slope: &'static str, first: &[Term<'a>]) {
    op.give(0, || {
        op.sibling(slope, [first, &[op.dy(), op.output(1), op.output(2)]].concat()).output()
    });
}
