//! The newer quantized ops, whose tensors come with scales and zero points: one of each, or one for
//! each slice along an axis.

pub mod convolution;
pub mod elementwise;

use weir_core::{Result, Tensor, ensure};
use weir_graph::Node;

use crate::channels::Channels;

/// What a node's attributes say of one tensor.
#[derive(Clone, Copy)]
struct Spec {
    axis: Option<usize>,
    least: f64,
    greatest: f64,
    /// TensorFlow minds the sign of a scale only where integers are rescaled.
    is_strict: bool,
}

/// A scale and a zero point.
type Affine = (f32, f64);

impl Spec {
    /// `prefix` starts the names of the tensor's attributes.
    fn of(node: &Node, prefix: &str) -> Result<Self> {
        let attr = |name| node.attr::<i64>(&format!("{prefix}quantization_{name}"));
        let axis = attr("axis")?;
        ensure!(axis >= -1, "{prefix}quantization_axis must be at least -1, but is {axis}");
        let (least, greatest) = (attr("min_val")? as f64, attr("max_val")? as f64);
        Ok(Self {
            axis: axis.try_into().ok(),
            least,
            greatest,
            is_strict: !matches!(node.op(), "UniformQuantize" | "UniformQuantizedClipByValue"),
        })
    }

    fn clamp(self, int: f64) -> f64 {
        int.min(self.greatest).max(self.least)
    }

    /// The parameters of a tensor of shape `dims`.
    fn parameters(self, dims: &[usize], [scales, zeros]: [&Tensor; 2]) -> Result<Parameters> {
        let wanted = self.axis.map_or(Some(&[][..]), |axis| dims.get(axis..=axis));
        let fits = [scales, zeros].iter().all(|given| Some(given.dims()) == wanted);
        ensure!(fits, "{scales:?} and {zeros:?} do not fit axis {:?} of shape {dims:?}", self.axis);
        let (scales, zeros) = (scales.elements::<f32>()?, zeros.elements::<i32>()?);
        ensure!(
            !self.is_strict || scales.iter().all(|&scale| scale > 0.0),
            "the scales must be positive"
        );
        let run = self.axis.map_or(1, |axis| dims[axis + 1..].iter().product());
        let each = scales.iter().zip(zeros).map(|(&scale, &zero)| (scale, zero.into())).collect();
        Ok(Parameters { channels: Channels { count: scales.len(), run }, each })
    }
}

struct Parameters {
    channels: Channels,
    each: Vec<Affine>,
}

impl Parameters {
    /// Those of the element at `position`.
    fn at(&self, position: usize) -> Affine {
        self.each[position / self.channels.run % self.channels.count]
    }
}

/// `int` times `factor`, which is first rounded to 31 bits.
fn rescaled(int: f64, factor: f64) -> f64 {
    let mut exponent = (factor.to_bits() >> 52) as i32 - 1022;
    let mut fraction = (factor * 2f64.powi(31 - exponent)).round() as i64;
    if fraction == 1 << 31 {
        (fraction, exponent) = (1 << 30, exponent + 1);
    }
    let (fraction, shift) = match exponent {
        ..-31 => (0, 31),
        31.. => (i32::MAX.into(), 1),
        _ => (fraction, 31 - exponent),
    };
    let product = i64::from(int as i64 as i32) * fraction + (1 << (shift - 1));
    (product >> shift).clamp(i32::MIN.into(), i32::MAX.into()) as f64
}

fn quantized(x: f64, inverse_scale: f32, zero: f64) -> f64 {
    f64::from((x as f32 * inverse_scale + 0.5).floor()) + zero
}
