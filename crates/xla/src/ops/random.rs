//! Random tensors, from the same Philox streams as our kernels draw.

use std::f64::consts::TAU;

use weir_core::{DType, Result, Tensor, bail, ensure};
use weir_graph::Node;
use weir_op::engine::philox::seeds_or_random;

use super::reductions::running;
use super::{Row, one, several, values};
use crate::hlo::{Array, Combiner};
use crate::trace::{Site, Value};

const MULTIPLIERS: [usize; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [usize; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: usize = 10;
/// The key of the block that turns a seed into a place.
const SCRAMBLING_KEY: u64 = 0x0246_1e29_3ec8_f720;
/// How far an op moves its stream for each element that it gives.
const BLOCKS_PER_ELEMENT: usize = 256;
/// Among this many blocks, too few draws lie within two deviations about once in 10^15 times.
const TRUNCATION_BLOCKS: usize = 8;

/// The ops that keep a stream of their own.
const STATEFUL: [&str; 4] =
    ["RandomUniform", "RandomStandardNormal", "TruncatedNormal", "Multinomial"];

pub const ROWS: &[Row] = &[
    one(STATEFUL[0], |op| uniform(op, Place::next(op)?)).fixing(&[0]),
    one(STATEFUL[1], |op| normal(op, Place::next(op)?)).fixing(&[0]),
    one(STATEFUL[2], |op| truncated(op, Place::next(op)?)).fixing(&[0]),
    one(STATEFUL[3], |op| classes(op, |count| Place::reserve(op, count))).fixing(&[1]),
    one("StatelessMultinomial", |op| classes(op, |_| Place::seeded(op, 2))).fixing(&[1]),
    one("StatelessRandomUniformFullIntV2", |op| bits(op, Place::keyed(op)?)).fixing(&[0, 3]),
    one("StatelessRandomUniform", |op| uniform(op, Place::seeded(op, 1)?)).fixing(&[0]),
    one("StatelessRandomNormal", |op| normal(op, Place::seeded(op, 1)?)).fixing(&[0]),
    one("StatelessTruncatedNormal", |op| truncated(op, Place::seeded(op, 1)?)).fixing(&[0]),
    one("StatelessRandomUniformV2", |op| uniform(op, Place::keyed(op)?)).fixing(&[0, 3]),
    one("StatelessRandomNormalV2", |op| normal(op, Place::keyed(op)?)).fixing(&[0, 3]),
    one("StatelessTruncatedNormalV2", |op| truncated(op, Place::keyed(op)?)).fixing(&[0, 3]),
    several("StatelessRandomGetKeyCounter", key_and_counter),
];

/// Whether each node of the op has a stream of its own.
pub fn has_stream(op: &str) -> bool {
    STATEFUL.contains(&op)
}

/// Where such a stream starts: the key, and the counter's two halves.
pub fn stream_start(node: &Node) -> Result<Tensor> {
    let [key, high] = seeds_or_random([node.attr("seed")?, node.attr("seed2")?]);
    Tensor::new(&[3], &[key, 0, high])
}

/// A place in a stream, as three uint64 scalars.
#[derive(Clone, Copy)]
struct Place<'m> {
    key: Array<'m>,
    low: Array<'m>,
    high: Array<'m>,
}

impl<'m> Place<'m> {
    fn next(op: &Site<'m>) -> Result<Self> {
        Self::reserve(op, op.output_dims(0)?.iter().product())
    }

    /// That of the op's own stream, which follows its inputs. Moves it on by `count` elements.
    fn reserve(op: &Site<'m>, count: usize) -> Result<Self> {
        let stream = op.node.inputs().len();
        let [key, low, high] =
            op.read(stream, DType::U64).map(|all| [0, 1, 2].map(|index| all.at(0, index)))?;
        op.write(
            stream,
            op.module.stack(&[key, low + count.wrapping_mul(BLOCKS_PER_ELEMENT), high], 0),
        )?;
        Ok(Self { key, low, high })
    }

    fn seeded(op: &Site<'m>, input: usize) -> Result<Self> {
        let seed = op.array(input)?;
        ensure!(seed.dims() == [2] && seed.dtype().is_index(), "the seed must be two integers");
        let [low, high] = [0, 1].map(|index| seed.at(0, index).convert(DType::U64));
        let zero = op.module.number(DType::U64, 0);
        let words =
            Self { key: op.module.number(DType::U64, SCRAMBLING_KEY), low, high }.blocks(zero);
        let [key, high] = [0, 2].map(|index| words.at(0, index) | (words.at(0, index + 1) << 32));
        Ok(Self { key, low: zero, high })
    }

    fn keyed(op: &Site<'m>) -> Result<Self> {
        let [_, key, counter] = op.arrays()?;
        ensure!(
            key.dims() == [1] && counter.rank() == 1 && counter.len() >= 2,
            "a key or a counter is missing"
        );
        // These are Philox, and any algorithm.
        if op
            .scalar(3)
            .and_then(|_| op.ints(3))
            .is_ok_and(|algorithm| algorithm == [1] || algorithm == [3])
        {
            return Ok(Self { key: key.at(0, 0), low: counter.at(0, 0), high: counter.at(0, 1) });
        }
        bail!(InvalidArgument, "the algorithm is not Philox")
    }

    /// The blocks at these distances from here. A new last axis has the four words of each, which
    /// are kept in uint64 so that their products fit.
    fn blocks(self, distances: Array<'m>) -> Array<'m> {
        let lower = |wide: Array<'m>| wide & 0xFFFF_FFFF_usize;
        let low = self.low + distances;
        let high = self.high + low.compare("LT", distances).convert(DType::U64);
        let (mut words, mut key) =
            ([lower(low), low >> 32, lower(high), high >> 32], [lower(self.key), self.key >> 32]);
        for _ in 0..ROUNDS {
            let (a, b) = (words[0] * MULTIPLIERS[0], words[2] * MULTIPLIERS[1]);
            words =
                [(b >> 32) ^ words[1] ^ key[0], lower(b), (a >> 32) ^ words[3] ^ key[1], lower(a)];
            key = [0, 1].map(|half| lower(key[half] + KEY_STEPS[half]));
        }
        self.key.module.stack(&words, distances.rank())
    }
}

fn key_and_counter<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let Place { key, low, high } = Place::seeded(op, 0)?;
    values([key.reshape(&[1]), op.module.stack(&[low, high], 0)])
}

/// The numbers of this type in `[0, 1)` that a vector of words gives. A double takes two.
fn fractions(words: Array<'_>, dtype: DType) -> Array<'_> {
    let (words, bits) = match dtype {
        DType::F64 => {
            let pairs = words.reshape(&[words.len() / 2, 2]);
            ((pairs.at(1, 0) << 32) | pairs.at(1, 1), 52)
        }
        DType::F16 => (words, 10),
        DType::BF16 => (words, 7),
        _ => (words, 23),
    };
    let steps = 1usize << bits;
    (words & (steps - 1)).convert(if bits == 52 { dtype } else { DType::F32 }) / steps
}

/// By the method of Box and Muller. Narrow floats are rounded from `f32`.
fn normals(words: Array<'_>, dtype: DType) -> Array<'_> {
    let all = fractions(words, if dtype == DType::F64 { dtype } else { DType::F32 });
    let pairs = all.reshape(&[all.len() / 2, 2]);
    let (radius, angle) =
        ((-2.0 * pairs.at(1, 0).max(1e-7).unary("log")).unary("sqrt"), TAU * pairs.at(1, 1));
    words.module.stack(&[angle.unary("sine") * radius, angle.unary("cosine") * radius], 1).flatten()
}

/// Fills the output with what `draw` makes of a number for each block that it needs, given how many
/// elements a block is good for.
fn fill<'m>(op: &Site<'m>, draw: impl FnOnce(Array<'m>, usize) -> Array<'m>) -> Result<Array<'m>> {
    let (dims, width) = (op.output_dims(0)?, if op.output_type(0).width() == 8 { 2 } else { 4 });
    let count: usize = dims.iter().product();
    let drawn = draw(op.module.iota(DType::U64, &[count.div_ceil(width)], 0), width);
    Ok(drawn.flatten().narrow(0, 0..count).reshape(&dims))
}

fn uniform<'m>(op: &Site<'m>, place: Place<'m>) -> Result<Array<'m>> {
    fill(op, |blocks, _| fractions(place.blocks(blocks).flatten(), op.output_type(0)))
}

fn bits<'m>(op: &Site<'m>, place: Place<'m>) -> Result<Array<'m>> {
    fill(op, |blocks, width| {
        let words = place.blocks(blocks).reshape(&[blocks.len() * width, 4 / width]);
        if width == 2 { words.at(1, 0) | (words.at(1, 1) << 32) } else { words }
    })
}

/// `place` is given how many elements of the stream the draws count as.
fn classes<'m>(op: &Site<'m>, place: impl FnOnce(usize) -> Result<Place<'m>>) -> Result<Array<'m>> {
    let (logits, dims) = (op.array(0)?.convert(DType::F64), op.output_dims(0)?);
    ensure!(logits.dims()[1] > 0, "there must be a class to draw");
    let (place, count) = (place(dims[0] * dims[1].next_multiple_of(4) * 2)?, dims[0] * dims[1]);
    let blocks = place.blocks(op.module.iota(DType::U64, &[count.div_ceil(2)], 0));
    let units = fractions(blocks.flatten(), DType::F64).narrow(0, 0..count).reshape(&dims);
    let is_finite = logits.is_finite();
    let largest = is_finite.select(logits, f64::MIN).reduce(Combiner::Max, &[1]).expand(1);
    let sums =
        running(is_finite.select((logits - largest).exp(), 0.0), Combiner::Add, 1, false, false);
    let marks = units * sums.at(1, sums.dims()[1] - 1).expand(1);
    Ok(sums.expand(1).compare("LE", marks.expand(2)).convert(DType::I64).sum(&[2]))
}

fn normal<'m>(op: &Site<'m>, place: Place<'m>) -> Result<Array<'m>> {
    fill(op, |blocks, _| normals(place.blocks(blocks).flatten(), op.output_type(0)))
}

/// Each group of elements has a stretch of the stream, and takes the first draws there that fit.
fn truncated<'m>(op: &Site<'m>, place: Place<'m>) -> Result<Array<'m>> {
    fill(op, |groups, width| {
        let starts = groups.expand(1) * (width * BLOCKS_PER_ELEMENT / 4);
        let blocks = place.blocks(starts + op.module.iota(DType::U64, &[TRUNCATION_BLOCKS], 0));
        let draws = normals(blocks.flatten(), op.output_type(0)).reshape(&[
            groups.len(),
            1,
            TRUNCATION_BLOCKS * width,
        ]);
        let fits = draws.unary("abs").compare("LT", 2.0);
        let ranks = running(fits.convert(DType::I32), Combiner::Add, 2, true, false);
        let is_taken = fits & ranks.compare("EQ", op.module.iota(DType::I32, &[width, 1], 0));
        is_taken.select(draws, 0.0).sum(&[2])
    })
}
