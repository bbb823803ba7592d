//! Poolings and grey-scale dilation, and their backward ops.

use weir_core::{DType, Result, Tensor, bail, bf16, ensure, f16, try_reserved};
use weir_op::engine::window::{Geometry, Placement, Slide};

use super::convolution::{images, spelled_images, transposed_window, window};
use super::{Row, as_formatted, one};
use crate::hlo::{Array, Combiner, Window};
use crate::trace::Site;

/// The most taps of a window that is written out tap by tap.
const MAX_TAPS: usize = 1 << 10;
/// In volumes, each slope goes to all the values that are this near to their window's largest.
const TIE: f64 = 1e-5;

pub const ROWS: &[Row] = &[
    one("MaxPool", largest::<2>),
    one("MaxPool3D", largest::<3>),
    one("MaxPoolGrad", largest_slope),
    one("MaxPool3DGrad", shared_slope),
    one("AvgPool", average::<2>),
    one("AvgPool3D", average::<3>),
    one("AvgPoolGrad", average_slope::<2>).fixing(&[0]),
    one("AvgPool3DGrad", average_slope::<3>).fixing(&[0]),
    one("Dilation2D", |op| Ok(Dilation::new(op)?.largest)),
    one("Dilation2DBackpropInput", dilation_input_slope),
    one("Dilation2DBackpropFilter", dilation_filter_slope),
];

fn place<const N: usize>(op: &Site<'_>, images: &[usize]) -> Result<Placement> {
    let geometry = Geometry::<N>::unstrided(&op.node)?;
    let steps = |name| geometry.steps(name, &op.attr::<Vec<i64>>(name)?);
    Geometry { strides: steps("strides")?, ..geometry }.place(images, steps("ksize")?)
}

/// One for each axis of the images.
fn windows(placement: &Placement, window: fn(&Slide) -> Window) -> Vec<Window> {
    let spatial = placement.slides[3 - placement.rank..].iter().map(window);
    [Window::POINT].into_iter().chain(spatial).chain([Window::POINT]).collect()
}

/// An input that has the shape of the output.
fn like_output<'m>(op: &Site<'m>, input: usize, placement: &Placement) -> Result<Array<'m>> {
    let array = images(op, input, placement.rank + 2)?;
    ensure!(
        *array.dims() == *placement.output_dims(placement.channels),
        "input {input} does not have the output's shape"
    );
    Ok(array)
}

fn largest<'m, const N: usize>(op: &Site<'m>) -> Result<Array<'m>> {
    let x = images(op, 0, N + 2)?;
    let y = x.pool(Combiner::Max, &windows(&place::<N>(op, &x.dims())?, window));
    // The search starts from the lowest finite number.
    let lowest = match op.output_type(0) {
        DType::F16 => f16::MIN.into(),
        DType::BF16 => bf16::MIN.into(),
        DType::F32 => f32::MIN.into(),
        DType::F64 => f64::MIN,
        _ => return Ok(as_formatted(op, y)),
    };
    // Whether a NaN wins depends on where it lies, which our kernel knows.
    op.require(!y.is_nan());
    Ok(as_formatted(op, y.max(lowest)))
}

fn largest_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let x = images(op, 0, 4)?;
    let placement = place::<2>(op, &x.dims())?;
    like_output(op, 1, &placement)?;
    Ok(as_formatted(op, x.unpool(like_output(op, 2, &placement)?, &windows(&placement, window))))
}

/// How many taps of the window lie on the image, at each of its places.
fn counts<'m>(like: Array<'m>, placement: &Placement) -> Result<Array<'m>> {
    let slides = &placement.slides[3 - placement.rank..];
    let mut product = like.module.number(like.dtype(), 1);
    for (axis, slide) in slides.iter().enumerate() {
        let count = |output: usize| {
            let (start, first) = (output * slide.stride, slide.margins[0]);
            (start + slide.size).min(first + slide.input).saturating_sub(start.max(first)) as i64
        };
        let mut dims = vec![1; slides.len() - axis + 1];
        dims[0] = slide.output;
        let mut counts = try_reserved::<i64>(slide.output)?;
        counts.extend((0..slide.output).map(count));
        let counts = Tensor::from_ints(DType::I64, &dims, &counts)?;
        product = product * like.module.constant(counts).convert(like.dtype());
    }
    Ok(product)
}

fn average<'m, const N: usize>(op: &Site<'m>) -> Result<Array<'m>> {
    let x = images(op, 0, N + 2)?;
    let placement = place::<N>(op, &x.dims())?;
    Ok(as_formatted(
        op,
        x.pool(Combiner::Add, &windows(&placement, window)) / counts(x, &placement)?,
    ))
}

fn average_slope<'m, const N: usize>(op: &Site<'m>) -> Result<Array<'m>> {
    let placement = place::<N>(op, &spelled_images(op, N + 2)?)?;
    let (slope, windows) =
        (like_output(op, 1, &placement)?, windows(&placement, transposed_window));
    let margins = windows
        .iter()
        .map(|window| [window.margins[0], window.margins[1], window.spacing as i64 - 1]);
    let shares = (slope / counts(slope, &placement)?).pad(0.0, &Vec::from_iter(margins));
    let windows = windows.iter().map(|window| Window { size: window.size, ..Window::POINT });
    Ok(as_formatted(op, shares.pool(Combiner::Add, &Vec::from_iter(windows))))
}

/// The pixels under each tap of a window, for the ops that XLA has no window for.
struct Taps<'m> {
    /// By tap, and then like the output. The margins are minus infinity.
    pixels: Array<'m>,
    /// The shape of the images with their margins, and those.
    padded: Vec<usize>,
    margins: Vec<[i64; 3]>,
    /// Where each tap starts in the padded images, and how it moves.
    starts: Vec<Vec<usize>>,
    strides: Vec<usize>,
}

impl<'m> Taps<'m> {
    fn new(x: Array<'m>, placement: &Placement) -> Result<Self> {
        if placement.taps() > MAX_TAPS || x.dtype().is_integer() || placement.output_pixels() == 0 {
            bail!(Unimplemented, "the op is not compiled for integers or for these sizes");
        }
        let (windows, mut starts) = (windows(placement, window), vec![Vec::new()]);
        for window in &windows {
            let longer = |start: Vec<usize>| {
                (0..window.size).map(move |tap| [&start[..], &[tap * window.dilation]].concat())
            };
            starts = starts.into_iter().flat_map(longer).collect();
        }
        let margins =
            Vec::from_iter(windows.iter().map(|window| [window.margins[0], window.margins[1], 0]));
        let strides = Vec::from_iter(windows.iter().map(|window| window.stride));
        let (padded, counts) =
            (x.pad(f64::NEG_INFINITY, &margins), placement.output_dims(placement.channels));
        let pixels =
            Vec::from_iter(starts.iter().map(|start| padded.slice(start, &counts, &strides)));
        Ok(Self {
            pixels: x.module.stack(&pixels, 0),
            padded: padded.dims(),
            margins,
            starts,
            strides,
        })
    }

    /// Adds each of `slopes`, which are laid out like the pixels, where its pixel came from.
    fn spread(&self, slopes: Array<'m>) -> Array<'m> {
        let share = |(tap, start): (usize, &Vec<usize>)| {
            slopes.at(0, tap).unslice(&self.padded, start, &self.strides)
        };
        let zeros = slopes.module.zeros(slopes.dtype(), &self.padded);
        let sum = self.starts.iter().enumerate().map(share).fold(zeros, |sum, share| sum + share);
        sum.pad(
            0.0,
            &Vec::from_iter(self.margins.iter().map(|margins| margins.map(|margin| -margin))),
        )
    }
}

fn shared_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let x = images(op, 0, 5)?;
    let placement = place::<3>(op, &x.dims())?;
    let taps = Taps::new(x, &placement)?;
    let is_largest =
        (taps.pixels - like_output(op, 1, &placement)?).unary("abs").compare("LT", TIE);
    Ok(as_formatted(op, taps.spread(is_largest.select(like_output(op, 2, &placement)?, 0.0))))
}

struct Dilation<'m> {
    placement: Placement,
    taps: Taps<'m>,
    /// For each tap, the pixels under it plus its weight.
    sums: Array<'m>,
    largest: Array<'m>,
}

impl<'m> Dilation<'m> {
    fn new(op: &Site<'m>) -> Result<Self> {
        let (x, filter) = (images(op, 0, 4)?, op.array(1)?.wide());
        let fits = filter.rank() == 3 && filter.dims()[2] == x.dims()[3] && filter.len() > 0;
        ensure!(fits, "the filter does not fit the images");
        let geometry = Geometry::<2>::unstrided(&op.node)?;
        let steps = |name| geometry.steps(name, &op.attr::<Vec<i64>>(name)?);
        let geometry =
            Geometry { strides: steps("strides")?, dilations: steps("rates")?, ..geometry };
        let placement = geometry.place(&x.dims(), [filter.dims()[0], filter.dims()[1]])?;
        let taps = Taps::new(x, &placement)?;
        let sums = taps.pixels + filter.reshape(&[placement.taps(), 1, 1, 1, placement.channels]);
        let largest = sums.reduce(Combiner::Max, &[0]);
        // Our kernel knows what to do where no tap wins.
        op.require(largest.compare("GT", f64::NEG_INFINITY));
        Ok(Self { placement, taps, sums, largest })
    }

    /// For each tap, the gradient of the output where that tap is the first to give the largest sum.
    fn slopes(&self, op: &Site<'m>) -> Result<Array<'m>> {
        let taps = op.module.iota(DType::I32, &self.sums.dims(), 0);
        let is_largest = self.sums.compare("EQ", self.largest);
        let winners = is_largest.select(taps, self.placement.taps()).reduce(Combiner::Min, &[0]);
        Ok(taps.compare("EQ", winners).select(like_output(op, 2, &self.placement)?, 0.0))
    }
}

fn dilation_input_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let dilation = Dilation::new(op)?;
    Ok(dilation.taps.spread(dilation.slopes(op)?))
}

fn dilation_filter_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    Ok(Dilation::new(op)?.slopes(op)?.sum(&[1, 2, 3]).reshape(&op.array(1)?.dims()))
}
