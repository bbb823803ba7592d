//! Rounds floats to evenly spaced levels, in a range that is shifted until zero is one of them.

use smallvec::smallvec;
use weir_core::{PartialShape, Result, Tensor, ensure, merge_dims, try_filled};
use weir_graph::{Fact, Node};
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op};

use crate::channels::{Channels, bounds_shape, check_bounds, clamp};
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("FakeQuantWithMinMaxArgs", like_first_input, forward)
        .with_gradient(|op| gradient::within(op, "FakeQuantWithMinMaxArgsGradient")),
    Op::new("FakeQuantWithMinMaxVars", shape, forward)
        .with_gradient(|op| gradient::within(op, "FakeQuantWithMinMaxVarsGradient")),
    Op::new("FakeQuantWithMinMaxVarsPerChannel", shape, forward)
        .with_gradient(|op| gradient::within(op, "FakeQuantWithMinMaxVarsPerChannelGradient")),
    Op::new("FakeQuantWithMinMaxArgsGradient", like_first_input, backward).stopping_gradients(),
    Op::new("FakeQuantWithMinMaxVarsGradient", backward_shape, backward).stopping_gradients(),
    Op::new("FakeQuantWithMinMaxVarsPerChannelGradient", backward_shape, backward)
        .stopping_gradients(),
];

/// What a node's attributes say.
#[derive(Clone, Copy)]
struct Scheme {
    /// The numbers of the first level and of the last.
    levels: [f32; 2],
    /// The range, unless the inputs give it.
    fixed: Option<[f32; 2]>,
    is_per_channel: bool,
}

/// The levels of one channel.
#[derive(Clone, Copy, Default)]
struct Grid {
    range: [f32; 2],
    step: f32,
    inverse_step: f32,
    /// The steps from the first level to zero.
    zero: f32,
    /// A range of two zeros, as variables have before any training, gives only zeros.
    is_unset: bool,
}

impl Scheme {
    fn of(node: &Node) -> Result<Self> {
        let bits: i64 = node.attr("num_bits")?;
        ensure!((2..=16).contains(&bits), "num_bits must be from 2 to 16, but is {bits}");
        let levels = [node.attr::<bool>("narrow_range")?.into(), ((1 << bits) - 1) as f32];
        let mut fixed = None;
        if node.op().contains("Args") {
            let (least, greatest) = (node.attr("min")?, node.attr("max")?);
            ensure!(least < greatest, "min must be less than max, but {least} >= {greatest}");
            fixed = Some([least, greatest]);
        }
        Ok(Self { levels, fixed, is_per_channel: is_per_channel(node) })
    }

    fn grid(self, [least, greatest]: [f32; 2]) -> Grid {
        if least == 0.0 && greatest == 0.0 {
            return Grid { is_unset: true, ..Grid::default() };
        }
        let [first, last] = self.levels;
        let step = (greatest - least) / (last - first);
        let inverse_step = (last - first) / (greatest - least);
        let zero_level = f32::from(clamp(first - least / step, self.levels).round() as u16);
        let range = self.levels.map(|level| (level - zero_level) * step);
        let zero = (-range[0] * inverse_step + 0.5).floor();
        Grid { range, step, inverse_step, zero, is_unset: false }
    }

    /// `inputs` are the values, and then any bounds.
    fn grids(self, inputs: &[&Tensor]) -> Result<(Channels, Vec<Grid>)> {
        let axis = self.is_per_channel.then(|| inputs[0].rank().saturating_sub(1));
        let channels = Channels::along(inputs[0], axis)?;
        if let Some(range) = self.fixed {
            return Ok((channels, vec![self.grid(range)]));
        }
        check_bounds([inputs[1], inputs[2]], axis)?;
        let ranges = channels.ranges(inputs[1], inputs[2])?;
        Ok((channels, ranges.into_iter().map(|range| self.grid(range)).collect()))
    }
}

impl Grid {
    /// `in_steps` divides by the step.
    #[inline(always)]
    fn snap(self, x: f32, in_steps: impl Fn(f32) -> f32) -> f32 {
        let steps = in_steps(clamp(x, self.range) - self.range[0]);
        if self.is_unset { 0.0 } else { (steps - self.zero + 0.5).floor() * self.step }
    }
}

fn is_per_channel(node: &Node) -> bool {
    node.op().contains("PerChannel")
}

/// The shape of each bound, given the input and the two bounds.
fn bounds(node: &Node, inputs: &[&Fact]) -> Result<PartialShape> {
    if !is_per_channel(node) {
        return bounds_shape(None, inputs);
    }
    ensure!(inputs[0].shape.rank() != Some(0), "a scalar has no channels");
    let [count] = inputs[1].shape.merge(&inputs[2].shape)?.with_rank()?;
    Ok(PartialShape::new([merge_dims(count, inputs[0].shape.dim(-1))?]))
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    bounds(node, inputs)?;
    like_first_input(node, inputs)
}

fn backward_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let values: Fact = inputs[0].shape.merge(&inputs[1].shape)?.into();
    let is_too_deep = is_per_channel(node) && inputs[0].shape.rank() > Some(4);
    ensure!(!is_too_deep, "shape {} must have at most four axes", values.shape);
    let bound: Fact = bounds(node, &[&values, inputs[2], inputs[3]])?.into();
    Ok(vec![values, bound.clone(), bound])
}

fn forward(node: &Node) -> Result<Kernel> {
    let scheme = Scheme::of(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let (channels, grids) = scheme.grids(&inputs.iter().collect::<Vec<_>>())?;
        // TensorFlow divides for one variable range, and otherwise multiplies by the inverse.
        if scheme.fixed.is_none() && !scheme.is_per_channel {
            channels.map(context, &inputs[0], &grids, |x, grid| grid.snap(x, |x| x / grid.step))
        } else {
            let snap = |x, grid: Grid| grid.snap(x, |x| x * grid.inverse_step);
            channels.map(context, &inputs[0], &grids, snap)
        }
    }))
}

/// The gradient of a value that is in range goes to it, and that of any other to the bound that it
/// is beyond.
fn backward(node: &Node) -> Result<Kernel> {
    let scheme = Scheme::of(node)?;
    Ok(Kernel::multiple(move |context, inputs| {
        let (channels, grids) = scheme.grids(&inputs.iter().skip(1).collect::<Vec<_>>())?;
        let ranges: Vec<_> =
            grids.iter().map(|grid| (!grid.is_unset).then_some(grid.range)).collect();
        let passed = channels.within(context, inputs.first(), &ranges)?;
        if scheme.fixed.is_some() {
            return Ok(smallvec![passed]);
        }
        let mut totals = try_filled([0.0f64; 2], ranges.len())?;
        let pairs = inputs[0].elements::<f32>()?.iter().zip(inputs[1].elements::<f32>()?);
        for ((&dy, &x), channel) in pairs.zip((0..ranges.len()).cycle()) {
            if let Some([least, greatest]) = ranges[channel] {
                totals[channel][0] += f64::from(dy * f32::from(x < least));
                totals[channel][1] += f64::from(dy * f32::from(x > greatest));
            }
        }
        let [below, above] = [0, 1].map(|side| {
            let totals: Vec<f32> = totals.iter().map(|total| total[side] as f32).collect();
            Tensor::new(inputs[2].dims(), &totals)
        });
        Ok(smallvec![passed, below?, above?])
    }))
}
