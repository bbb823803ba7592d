//! Converts floats to quantized integers, and back.

use smallvec::smallvec;
use weir_core::{DType, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::{cast, converted};
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op};

use crate::channels::{Channels, axis, bounds_shape, check_bounds, clamp};
use crate::levels;

pub const OPS: &[Op] =
    &[Op::new("QuantizeV2", quantized_shape, quantize), Op::new("Dequantize", shape, dequantize)];

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// The ends of the range are the first and the last integer.
    MinCombined,
    /// Likewise, but the range is shifted so that zero is exact.
    MinFirst,
    /// Zero is zero, and the range only sets the scale.
    Scaled,
}

/// What a node's attributes say.
#[derive(Clone, Copy)]
struct Scheme {
    mode: Mode,
    dtype: DType,
    axis: Option<usize>,
    /// The least and the greatest integer of the type.
    first: i64,
    last: i64,
    is_narrow: bool,
}

impl Scheme {
    fn of(node: &Node) -> Result<Self> {
        let mode = match node.attr("mode")? {
            "MIN_COMBINED" => Mode::MinCombined,
            "MIN_FIRST" => Mode::MinFirst,
            _ => Mode::Scaled,
        };
        let dtype: DType = node.attr("T")?;
        let [first, last] = levels::ends(dtype).map(|end| end as i64);
        let (axis, is_narrow) = (axis(node)?, node.attr("narrow_range")?);
        Ok(Self { mode, dtype, axis, first, last, is_narrow })
    }

    fn steps(self) -> f64 {
        (self.last - self.first) as f64
    }

    /// The least and the greatest integer that [`Mode::Scaled`] uses.
    fn scaled_ends(self) -> [f32; 2] {
        [(self.first + i64::from(self.is_narrow)) as f32, self.last as f32]
    }

    fn ranges(self, [input, least, greatest]: [&Tensor; 3]) -> Result<(Channels, Vec<[f32; 2]>)> {
        let channels = Channels::along(input, self.axis)?;
        let ranges = channels.ranges(least, greatest)?;
        if self.mode == Mode::MinFirst && channels.count != 1 {
            bail!(Unimplemented, "mode MIN_FIRST takes only one range");
        }
        Ok((channels, ranges))
    }

    /// The range that is used in place of `range`, and the integers in one unit of it.
    fn scale(self, range: [f32; 2]) -> ([f32; 2], f32) {
        let width = range[1] - range[0];
        match self.mode {
            Mode::MinFirst if width == 0.0 => (range, 0.0),
            Mode::MinFirst | Mode::MinCombined => (range, (self.steps() / f64::from(width)) as f32),
            Mode::Scaled => {
                let ends = self.scaled_ends();
                let [below, above] = [0, 1].map(|side| match (ends[side], range[side]) {
                    (int, bound) if int * bound > 0.0 => int / bound,
                    _ => f32::MAX,
                });
                (ends.map(|int| int / below.min(above)), below.min(above))
            }
        }
    }

    /// The terms of `(integer + before) * step + after`.
    fn inverse(self, [least, greatest]: [f32; 2]) -> [f32; 3] {
        let (first, width) = (self.first as f32, greatest - least);
        match self.mode {
            Mode::MinCombined => [-first, width / self.steps() as f32, least],
            Mode::MinFirst => {
                let [step, offset] = levels::step_and_offset(self.dtype, [least, greatest]);
                [0.0, step, offset]
            }
            Mode::Scaled => {
                let [low, high] = self.scaled_ends();
                let (below, above) = (least / low, greatest / high);
                // Adding minus zero keeps the sign of a zero.
                [0.0, if self.first == 0 || below < above { above } else { below }, -0.0]
            }
        }
    }
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    bounds_shape(axis(node)?, inputs)?;
    like_first_input(node, inputs)
}

fn quantized_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let bound: Fact = bounds_shape(axis(node)?, inputs)?.into();
    Ok(vec![inputs[0].shape.clone().into(), bound.clone(), bound])
}

fn quantize(node: &Node) -> Result<Kernel> {
    let (scheme, least_width): (_, f32) = (Scheme::of(node)?, node.attr("ensure_minimum_range")?);
    let to_even = node.attr::<&str>("round_mode")? == "HALF_TO_EVEN";
    ensure!(!to_even || scheme.mode == Mode::Scaled, "only mode SCALED can round HALF_TO_EVEN");
    Ok(Kernel::multiple(move |context, inputs| {
        let [input, least, greatest] = inputs.first();
        if scheme.axis.is_some() {
            check_bounds([least, greatest], scheme.axis)?;
        }
        let (channels, ranges) = scheme.ranges(inputs.first())?;
        let scale = |[least, greatest]: [f32; 2]| {
            let is_reversed = greatest < least;
            ensure!(!is_reversed, "max_range {greatest} is less than min_range {least}");
            // The range must hold zero, and be wide enough for its levels to differ.
            let width = least.abs().max(greatest.abs()).max(1.0) * least_width;
            let least = if least < 0.0 { least } else { 0.0 };
            Ok(scheme.scale([least, greatest.max(least + width).max(0.0)]))
        };
        let scales = ranges.into_iter().map(scale).collect::<Result<Vec<_>>>()?;

        let first = scheme.first as f32;
        let number = |int: f32| if int.is_nan() { 0.0 } else { int };
        let floats = match scheme.mode {
            Mode::MinCombined => channels.map(context, input, &scales, |x: f32, (range, scale)| {
                let steps = (clamp(x, range) - range[0]) * scale;
                number(if first == 0.0 { steps + 0.5 } else { (steps + first).round() })
            }),
            Mode::MinFirst => {
                let ends = levels::single_ends(scheme.dtype);
                channels.map(context, input, &scales, |x: f32, (range, scale)| {
                    clamp((x * scale).round() - ((range[0] * scale).round() - first), ends)
                })
            }
            Mode::Scaled => channels.map(context, input, &scales, |x: f32, (range, scale)| {
                let scaled = clamp(x, range) * scale;
                number(if to_even { scaled.round_ties_even() } else { scaled.round() })
            }),
        };
        let dims = &[channels.count][..scheme.axis.is_some().into()];
        let [least, greatest] = [0, 1].map(|side| {
            Tensor::new(dims, &scales.iter().map(|(range, _)| range[side]).collect::<Vec<_>>())
        });
        Ok(smallvec![cast(context, floats?, scheme.dtype)?, least?, greatest?])
    }))
}

fn dequantize(node: &Node) -> Result<Kernel> {
    let (scheme, dtype) = (Scheme::of(node)?, node.outputs()[0].dtype);
    let is_offered = dtype == DType::F32 || scheme.mode == Mode::MinCombined;
    ensure!(is_offered, "only mode MIN_COMBINED gives {dtype}");
    Ok(Kernel::new(move |context, inputs| {
        let (channels, ranges) = scheme.ranges(inputs.first())?;
        let terms: Vec<_> = ranges.into_iter().map(|range| scheme.inverse(range)).collect();
        let ints = converted(context, &inputs[0], DType::F32)?;
        let floats = channels.map(context, &ints, &terms, |int: f32, [before, step, after]| {
            (int + before) * step + after
        })?;
        context.recycle(ints);
        cast(context, floats, dtype)
    }))
}
