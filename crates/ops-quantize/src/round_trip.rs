//! Gives floats the precision that they would have as integers with a scale and no offset.

use num_traits::Float;
use smallvec::smallvec;
use weir_core::{Result, Tensor, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::number::Real;
use weir_op::gradient::unchanged;
use weir_op::shape::{like_first_input, require_scalars};
use weir_op::{Kernel, Op, typed};

use crate::channels::{Channels, axis, bounds_shape, check_bounds, clamp};
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("QuantizeAndDequantize", like_first_input, forward).with_gradient(unchanged),
    Op::new("QuantizeAndDequantizeV2", shape, forward).with_gradient(unchanged),
    Op::new("QuantizeAndDequantizeV3", shape, forward).with_gradient(unchanged),
    Op::new("QuantizeAndDequantizeV4", shape, forward)
        .with_gradient(|op| gradient::within(op, "QuantizeAndDequantizeV4Grad")),
    Op::new("QuantizeAndDequantizeV4Grad", backward_shape, |node| {
        let axis = axis(node)?;
        typed!(node, [f32, f64] => backward::<T>(axis))
    })
    .with_gradient(gradient::within_again),
];

/// How one channel is scaled.
#[derive(Clone, Copy)]
struct Scaling<T> {
    range: [T; 2],
    factor: T,
    inverse: T,
}

impl<T: Real + Float> Scaling<T> {
    /// The finest scale at which the integers from `first` to `last` cover the range.
    fn new([first, last]: [T; 2], [least, greatest]: [T; 2]) -> Self {
        let factor = |int: T, bound: T| {
            if int * bound > T::ZERO { int / bound } else { T::GREATEST_FINITE }
        };
        let (below, above) = (factor(first, least), factor(last, greatest));
        if below < above {
            let inverse = least / first;
            Self { range: [least, last * inverse], factor: below, inverse }
        } else {
            let inverse = greatest / last;
            Self { range: [first * inverse, greatest], factor: above, inverse }
        }
    }
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    bounds_shape(axis(node)?, inputs)?;
    require_scalars(&inputs[3..])?;
    like_first_input(node, inputs)
}

fn backward_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let values: Fact = inputs[0].shape.merge(&inputs[1].shape)?.into();
    let bound: Fact = bounds_shape(axis(node)?, &[inputs[0], inputs[2], inputs[3]])?.into();
    Ok(vec![values, bound.clone(), bound])
}

/// The first and the last integer of so many bits.
fn integers<T: Real + Float>(bits: i64, is_signed: bool, is_narrow: bool) -> Result<[T; 2]> {
    let most = if is_signed { 61 } else { 62 };
    ensure!((1..=most).contains(&bits), "num_bits must be from 1 to {most}, but is {bits}");
    let count = 1usize << (bits - i64::from(is_signed));
    let below = if is_signed { count - usize::from(is_narrow) } else { 0 };
    Ok([T::ZERO - T::from_count(below), T::from_count(count - 1)])
}

fn forward(node: &Node) -> Result<Kernel> {
    typed!(node, [f32, f64] => kernel(node, T::round_ties_even)?)
}

fn kernel<T: Real + Float + From<f32>>(
    node: &Node,
    to_even: impl Fn(T) -> T + Send + Sync + 'static,
) -> Result<Kernel> {
    let (axis, is_given): (_, bool) = (axis(node)?, node.attr("range_given")?);
    let is_signed = node.attr("signed_input")?;
    // Older versions lack these two. The first has its range in attributes, and the third its
    // number of bits in an input.
    let is_narrow = node.attr("narrow_range").unwrap_or(false);
    let rounds_up = node.attr("round_mode") == Ok("HALF_UP");
    let fixed = node.attr::<f32>("input_min").ok().zip(node.attr::<f32>("input_max").ok());
    let bits: Option<i64> = node.attr("num_bits").ok();

    Ok(Kernel::new(move |context, inputs| {
        let bits = bits.map_or_else(|| inputs[3].with_rank::<0>().and(inputs[3].to_int()), Ok)?;
        let integers = integers::<T>(bits, is_signed, is_narrow)?;
        let (input, channels) = (&inputs[0], Channels::along(&inputs[0], axis)?);
        if input.is_empty() && !is_given {
            return Ok(input.clone());
        }
        let ranges: Vec<[T; 2]> = match fixed {
            _ if !is_given => measure(input, channels)?,
            Some((least, greatest)) => vec![[least.into(), greatest.into()]],
            None => {
                check_bounds([&inputs[1], &inputs[2]], axis)?;
                channels.ranges(&inputs[1], &inputs[2])?
            }
        };
        let is_ordered = !is_given || axis.is_some() || ranges[0][0] <= ranges[0][1];
        ensure!(is_ordered, "input_min must not be greater than input_max");

        let scaling = |range| match Scaling::new(integers, range) {
            scaling if is_given => scaling,
            scaling => Scaling { range: [T::LEAST, T::GREATEST], ..scaling },
        };
        let scalings: Vec<_> = ranges.into_iter().map(scaling).collect();
        let half: T = 0.5.into();
        channels.map(context, input, &scalings, |x: T, Scaling { range, factor, inverse }| {
            let scaled = clamp(x, range) * factor;
            inverse * if rounds_up { (scaled + half).floor() } else { to_even(scaled) }
        })
    }))
}

/// The least and the greatest value of each channel, NaN aside.
fn measure<T: Real>(input: &Tensor, channels: Channels) -> Result<Vec<[T; 2]>> {
    const LANES: usize = 16;
    let nothing = [T::GREATEST, T::LEAST];
    let lesser = |a: T, b: T| if b < a { b } else { a };
    let greater = |a: T, b: T| if b > a { b } else { a };
    let mut ranges = try_filled(nothing, channels.count)?;
    let runs = input.elements::<T>()?.chunks(channels.run.max(1));
    for (run, channel) in runs.zip((0..channels.count).cycle()) {
        let ([least, greatest], (blocks, rest)) = (&mut ranges[channel], run.as_chunks::<LANES>());
        if !blocks.is_empty() {
            // Independent lanes let the compiler use vectors.
            let [mut lows, mut highs] = nothing.map(|start| [start; LANES]);
            for block in blocks {
                lows = std::array::from_fn(|lane| lesser(lows[lane], block[lane]));
                highs = std::array::from_fn(|lane| greater(highs[lane], block[lane]));
            }
            *least = lows.into_iter().fold(*least, lesser);
            *greatest = highs.into_iter().fold(*greatest, greater);
        }
        for &x in rest {
            (*least, *greatest) = (lesser(*least, x), greater(*greatest, x));
        }
    }
    Ok(ranges)
}

/// The bounds get no gradient.
fn backward<T: Real>(axis: Option<usize>) -> Kernel {
    Kernel::multiple(move |context, inputs| {
        let [gradient, input, least, greatest] = inputs.first();
        let channels = Channels::along(input, axis)?;
        check_bounds([least, greatest], axis)?;
        let ranges: Vec<_> = channels.ranges::<T>(least, greatest)?.into_iter().map(Some).collect();
        let passed = channels.within(context, [gradient, input], &ranges)?;
        Ok(smallvec![passed, least.zeros_like()?, greatest.zeros_like()?])
    })
}
