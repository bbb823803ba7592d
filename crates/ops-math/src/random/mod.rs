//! Random tensors. With a seed, the bits are drawn and used in the order that TensorFlow's are.

pub mod categorical;
mod philox;
pub mod stateless;

use std::f64::consts::TAU;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weir_core::{DType, Element, Opaque, Result, Tensor, bf16, element_count, ensure, f16};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::{Context, Effects, Inputs, Kernel, Op};

use philox::Philox;

pub const OPS: &[Op] = &[
    Op::new("RandomUniform", shape, uniform).with_effects(Effects::Volatile).stopping_gradients(),
    Op::new("RandomUniformInt", shape, uniform_int).with_effects(Effects::Volatile),
    Op::new("RandomStandardNormal", shape, |node| normal(node, false))
        .with_effects(Effects::Volatile)
        .stopping_gradients(),
    Op::new("TruncatedNormal", shape, |node| normal(node, true))
        .with_effects(Effects::Volatile)
        .stopping_gradients(),
];

/// A run moves its node's stream on by this many blocks for each element.
const BLOCKS_PER_ELEMENT: u64 = 256;
/// How far apart the groups of a truncated distribution start, for each of their elements.
const RETRY_BLOCKS: u64 = BLOCKS_PER_ELEMENT / 4;
const BLOCK_CYCLES: usize = 60;
/// Keeps the logarithm of the Box-Muller transform finite.
const LEAST_UNIFORM: f64 = 1e-7;

/// How many blocks of a stream are spent.
#[derive(Debug, Default)]
struct Spent(AtomicU64);

impl Opaque for Spent {}

enum Stream {
    /// Each run continues where the last one ended.
    Running {
        start: Philox,
        /// The name of a seeded node. All the plans of a session continue its one sequence.
        name: Option<String>,
        spent: Spent,
    },
    FromSeed,
    FromKey,
}

impl Stream {
    fn new(node: &Node) -> Result<Self> {
        if !node.signature().is_stateful {
            return Ok(if stateless::takes_key(node) { Self::FromKey } else { Self::FromSeed });
        }
        let seeds = [node.attr::<i64>("seed")? as u64, node.attr::<i64>("seed2")? as u64];
        let name = (seeds != [0; 2]).then(|| node.name.clone());
        let fresh = || [0, 1].map(|index| RandomState::new().hash_one(index));
        let start = Philox::new(if name.is_some() { seeds } else { fresh() });
        Ok(Self::Running { start, name, spent: Spent::default() })
    }

    /// A tensor of the shape in the first input. `draw` makes each group of `N` elements, from a
    /// place in the stream that is `blocks` past that of the group before.
    fn fill<T: Element + Copy, const N: usize>(
        &self,
        context: &Context,
        inputs: &Inputs,
        blocks: u64,
        draw: impl Fn(Philox) -> [T; N] + Sync,
    ) -> Result<Tensor> {
        inputs[0].with_rank::<1>()?;
        let dims = inputs[0].to_dims()?;
        let mut output = context.allocate(T::DTYPE, &dims)?;
        let start = self.reserve(context, inputs, element_count(&dims)?)?;
        context.pool.for_rows(output.elements_mut::<T>()?, N, BLOCK_CYCLES, |first, out| {
            for (group, out) in (first as u64..).zip(out.chunks_mut(N)) {
                out.copy_from_slice(&draw(start.skip(group * blocks))[..out.len()]);
            }
        });
        Ok(output)
    }

    fn reserve(&self, context: &Context, inputs: &Inputs, elements: usize) -> Result<Philox> {
        let (start, name, spent) = match self {
            Self::Running { start, name, spent } => (start, name, spent),
            Self::FromSeed => return stateless::scrambled(context, &inputs[1]).map(Philox::new),
            Self::FromKey => return stateless::keyed(inputs),
        };
        let shared = |name: &String| context.resources.handle("", name, || Ok(Spent::default()));
        let shared = name.as_ref().map(shared).transpose()?;
        let spent = shared.as_ref().map_or(Ok(spent), Tensor::object)?;
        Ok(start.skip(spent.0.fetch_add(elements as u64 * BLOCKS_PER_ELEMENT, Relaxed)))
    }
}

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1..].iter().try_for_each(|limit| limit.shape.with_rank::<0>().map(drop))?;
    Ok(vec![inputs[0].as_shape()?.into()])
}

/// The low bits become the fraction of a float between 1 and 2.
fn unit_f32(word: u32) -> f32 {
    f32::from_bits(1f32.to_bits() | word & 0x7F_FFFF) - 1.0
}

fn unit_f64s([a, b, c, d]: [u32; 4]) -> [f64; 2] {
    [(a, b), (c, d)].map(|(high, low)| {
        f64::from_bits(1f64.to_bits() | u64::from(high & 0xF_FFFF) << 32 | u64::from(low)) - 1.0
    })
}

fn uniform(node: &Node) -> Result<Kernel> {
    let (stream, dtype) = (Stream::new(node)?, node.outputs()[0].dtype);
    let bits = match dtype {
        DType::F16 => f16::MANTISSA_DIGITS,
        DType::BF16 => bf16::MANTISSA_DIGITS,
        _ => f32::MANTISSA_DIGITS,
    };
    let unit = move |word: u32| unit_f32(word << (f32::MANTISSA_DIGITS - bits));
    Ok(Kernel::new(move |context, inputs| match dtype {
        DType::F64 => stream.fill(context, inputs, 1, |at| unit_f64s(at.block())),
        _ => cast(context, stream.fill(context, inputs, 1, |at| at.block().map(unit))?, dtype),
    }))
}

fn uniform_int(node: &Node) -> Result<Kernel> {
    let (stream, dtype) = (Stream::new(node)?, node.outputs()[0].dtype);
    Ok(Kernel::new(move |context, inputs| {
        let limit = |index: usize| inputs[index].with_rank::<0>().and(inputs[index].to_int());
        let (low, high) = (limit(inputs.len() - 2)?, limit(inputs.len() - 1)?);
        let is_empty = inputs[0].to_dims()?.contains(&0);
        ensure!(low < high || is_empty, "Need minval < maxval, got {low} >= {high}");
        let pick = |bits: u64| low.wrapping_add_unsigned(bits % high.abs_diff(low));
        if dtype == DType::I32 {
            return stream
                .fill(context, inputs, 1, |at| at.block().map(|word| pick(word.into()) as i32));
        }
        stream.fill(context, inputs, 1, |at| stateless::wide_words(at).map(pick))
    }))
}

fn normal(node: &Node, is_truncated: bool) -> Result<Kernel> {
    let (stream, dtype) = (Stream::new(node)?, node.outputs()[0].dtype);
    Ok(Kernel::new(move |context, inputs| {
        let drawn = match (dtype, is_truncated) {
            (DType::F64, false) => stream.fill(context, inputs, 1, normal_f64s),
            (DType::F64, true) => {
                stream.fill(context, inputs, 2 * RETRY_BLOCKS, |at| truncated(at, normal_f64s))
            }
            (_, false) => stream.fill(context, inputs, 1, normal_f32s),
            (_, true) => {
                stream.fill(context, inputs, 4 * RETRY_BLOCKS, |at| truncated(at, normal_f32s))
            }
        };
        cast(context, drawn?, dtype)
    }))
}

fn normal_f32s(at: Philox) -> [f32; 4] {
    let [a, b, c, d] = at.block().map(unit_f32);
    let [[w, x], [y, z]] = [(a, b), (c, d)].map(|(u, v)| {
        let radius = (-2.0 * u.max(LEAST_UNIFORM as f32).ln()).sqrt();
        let (sine, cosine) = ((TAU * f64::from(v)) as f32).sin_cos();
        [radius * sine, radius * cosine]
    });
    [w, x, y, z]
}

fn normal_f64s(at: Philox) -> [f64; 2] {
    let [u, v] = unit_f64s(at.block());
    let (radius, (sine, cosine)) = ((-2.0 * u.max(LEAST_UNIFORM).ln()).sqrt(), (TAU * v).sin_cos());
    [radius * sine, radius * cosine]
}

/// The first `N` values that lie within two standard deviations.
fn truncated<T: Copy + Default + Into<f64>, const N: usize>(
    at: Philox,
    normal: fn(Philox) -> [T; N],
) -> [T; N] {
    let mut accepted =
        (0..).flat_map(|block| normal(at.skip(block))).filter(|&x| x.into().abs() < 2.0);
    std::array::from_fn(|_| accepted.next().unwrap_or_default())
}
