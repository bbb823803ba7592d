//! The older quantized ops, whose tensors each come with the least and the greatest float they span.

pub mod arithmetic;
pub mod layers;
pub mod moves;

use smallvec::smallvec;
use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::shape::require_scalars;
use weir_op::{Context, Inputs, Outputs};

use crate::levels::{ends, mapped, single_ends, step_and_offset};

/// The floats that the integers of a type stand for.
#[derive(Clone, Copy, PartialEq)]
struct Range {
    dtype: DType,
    least: f32,
    greatest: f32,
}

impl Range {
    fn new(dtype: DType, [least, greatest]: [&Tensor; 2]) -> Result<Self> {
        ensure!(
            least.len() == 1 && greatest.len() == 1,
            "{least:?} and {greatest:?} must be scalars"
        );
        Ok(Self { dtype, least: *least.item()?, greatest: *greatest.item()? })
    }

    fn symmetric(dtype: DType, greatest: f32) -> Self {
        Self { dtype, least: -greatest, greatest }
    }

    /// The range of products, in which one level is the product of one level of each.
    fn of_products(self, other: Self, dtype: DType) -> Result<Self> {
        self.check_order().and(other.check_order())?;
        let level = |range: Self| range.width() / range.steps() as f32;
        let [first, last] = ends(dtype).map(|end| end as f32 * (level(self) * level(other)));
        Ok(Self { dtype, least: first, greatest: last })
    }

    fn check_order(self) -> Result<()> {
        let Self { least, greatest, .. } = self;
        ensure!(least < greatest, "the range is empty, from {least} to {greatest}");
        Ok(())
    }

    fn width(self) -> f32 {
        self.greatest - self.least
    }

    fn reach(self) -> f32 {
        (-self.least).max(self.greatest)
    }

    fn steps(self) -> f64 {
        ends(self.dtype)[1] - ends(self.dtype)[0]
    }

    /// The width of the range with one more step, over the number of integers.
    fn padded(self) -> [f64; 2] {
        let count = self.steps() + 1.0;
        [f64::from(self.width()) * (count / self.steps()), count]
    }

    /// The integer for `x`, which may be outside the type.
    fn level_of(self, x: f32) -> f64 {
        let ([width, count], first) = (self.padded(), ends(self.dtype)[0]);
        let scaled = |x: f32| (f64::from(x) * (count / width)).round();
        if self.least == self.greatest { first } else { scaled(x) - scaled(self.least) + first }
    }

    fn clamp(self, int: f64) -> f64 {
        int.max(ends(self.dtype)[0]).min(ends(self.dtype)[1])
    }

    fn quantize(self, x: f32) -> f64 {
        self.clamp(self.level_of(x))
    }

    fn value_of(self, int: f64) -> f32 {
        if self.least == self.greatest {
            return self.least;
        }
        let step = self.padded()[0] / self.padded()[1];
        let start = (self.least / step as f32).round() * step as f32;
        (f64::from(start) + (f64::from(int as f32) - ends(self.dtype)[0]) * step) as f32
    }

    /// Like [`Self::quantize`], in single precision.
    fn quick_quantizer(self) -> impl Fn(f32) -> f64 {
        let scale =
            if self.width() == 0.0 { 0.0 } else { (self.steps() / f64::from(self.width())) as f32 };
        let [first, last] = single_ends(self.dtype);
        let shift = (self.least * scale).round() - first;
        move |x| ((x * scale).round() - shift).max(first).min(last).into()
    }

    /// From these integers to those of `other`, in single precision.
    fn quick_converter(self, other: Self) -> impl Fn(f64) -> f64 {
        let [step, offset] = step_and_offset(self.dtype, [self.least, self.greatest]);
        let quantize = other.quick_quantizer();
        move |int| quantize(offset + int as f32 * step)
    }

    /// The outputs of an op: `ints` in this type, and this range. They wrap around if they must.
    fn outputs(self, context: &Context, ints: Tensor) -> Result<Outputs> {
        let ints = cast(context, cast(context, ints, DType::I64)?, self.dtype)?;
        self.around(ints)
    }

    fn around(self, tensor: Tensor) -> Result<Outputs> {
        Ok(smallvec![tensor, Tensor::scalar(self.least)?, Tensor::scalar(self.greatest)?])
    }
}

/// The ranges of two operands, which follow them.
fn ranges(inputs: &Inputs) -> Result<[Range; 2]> {
    let [x, y, x_least, x_greatest, y_least, y_greatest] = inputs.first();
    Ok([
        Range::new(x.dtype(), [x_least, x_greatest])?,
        Range::new(y.dtype(), [y_least, y_greatest])?,
    ])
}

/// The range of the first input, which follows it.
fn first_range(inputs: &Inputs) -> Result<Range> {
    Range::new(inputs[0].dtype(), [&inputs[1], &inputs[2]])
}

/// Both operands, each less its integer for zero.
fn centred(context: &Context, inputs: &Inputs, ranges: [Range; 2]) -> Result<[Tensor; 2]> {
    let [x, y] = [0, 1].map(|at| {
        let zero = ranges[at].level_of(0.0);
        mapped(context, &inputs[at], |int| int - zero)
    });
    Ok([x?, y?])
}

fn check_quantized(dtype: DType) -> Result<DType> {
    match dtype {
        DType::QI8 | DType::QU8 | DType::QI16 | DType::QU16 | DType::QI32 => Ok(dtype),
        _ => bail!(Unimplemented, "type {dtype} is not supported"),
    }
}

/// The facts of a result of this shape and its range, from inputs whose `bounds` are scalars.
fn ranged(shape: PartialShape, bounds: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(bounds).map(|()| vec![shape.into(), Fact::scalar(), Fact::scalar()])
}

fn like_first(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    ranged(inputs[0].shape.clone(), &inputs[1..])
}
