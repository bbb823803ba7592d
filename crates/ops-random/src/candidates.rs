//! Draws the classes that a sampled loss sets against the true ones.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use weir_core::{DType, Opaque, PartialShape, Result, Tensor, ensure, error, try_filled};
use weir_graph::{Fact, Node};
use weir_io::files;
use weir_op::engine::philox::{Words, unit_f32, unit_f64s};
use weir_op::state::full_name;
use weir_op::{Kernel, Op};

use crate::stream::Stream;

pub const OPS: &[Op] = &[
    Op::new("AllCandidateSampler", shape, kernel),
    Op::new("FixedUnigramCandidateSampler", shape, kernel),
    Op::new("LearnedUnigramCandidateSampler", shape, kernel),
    Op::new("LogUniformCandidateSampler", shape, kernel),
    Op::new("ThreadUnsafeUnigramCandidateSampler", shape, kernel),
    Op::new("UniformCandidateSampler", shape, kernel),
];

const BLOCKS_PER_CANDIDATE: u64 = 512;
/// How many draws it may take, on average, to find a class that has not been drawn yet.
const MOST_TRIES: f64 = (1 << 26) as f64;

#[derive(Debug)]
enum Distribution {
    /// Every class once, in order.
    All,
    Uniform,
    LogUniform,
    /// Vose's alias method: each slot gives its own class with some chance, and otherwise another.
    Fixed {
        weights: Vec<f32>,
        total: f32,
        slots: Vec<(f32, usize)>,
    },
    /// How often each class was true, plus one, as a Fenwick tree.
    Learned {
        sums: Vec<u32>,
    },
}

#[derive(Debug)]
struct Sampler(Mutex<Distribution>);

impl Opaque for Sampler {}

/// An unbiased number below `limit`, from words that are at most `greatest`.
fn below(limit: u64, greatest: u64, mut word: impl FnMut() -> u64) -> u64 {
    let least = if limit.is_power_of_two() { 0 } else { greatest % limit + 1 };
    std::iter::repeat_with(&mut word).find(|&word| word >= least).unwrap_or(0) % limit
}

fn below_u32(limit: usize, words: &mut Words) -> usize {
    below(limit as u64, u32::MAX.into(), || words.word().into()) as usize
}

/// The sum of the first `end` counts.
fn prefix(sums: &[u32], end: usize) -> u32 {
    let ends = std::iter::successors(Some(end), |end| Some(end & end.wrapping_sub(1)));
    ends.take_while(|&end| end > 0).map(|end| sums[end - 1]).sum()
}

impl Distribution {
    fn of(node: &Node, range: usize) -> Result<Self> {
        Ok(match node.op().trim_end_matches("CandidateSampler") {
            "All" => Self::All,
            "Uniform" => Self::Uniform,
            "LogUniform" => Self::LogUniform,
            "FixedUnigram" => Self::fixed(weights(node, range)?)?,
            _ => {
                ensure!(range < i32::MAX as usize, "range_max {range} is too large");
                let mut sums = try_filled(0, range)?;
                (1u32..).zip(&mut sums).for_each(|(end, sum)| *sum = 1 << end.trailing_zeros());
                Self::Learned { sums }
            }
        })
    }

    fn fixed(weights: Vec<f32>) -> Result<Self> {
        let total: f64 = weights.iter().copied().map(f64::from).sum();
        let is_sound = total.is_normal() && weights.iter().all(|&weight| weight >= 0.0);
        ensure!(is_sound, "the unigrams must be finite, not negative, and not all zero");
        let share = |weight: &f32| f64::from(weight * weights.len() as f32) / total;
        let mut shares = Vec::from_iter(weights.iter().map(share));
        let (mut low, mut high): (Vec<_>, Vec<_>) =
            (0..shares.len()).partition(|&at| shares[at] < 1.0);
        let mut slots = Vec::from_iter((0..shares.len()).map(|class| (1.0, class)));
        while let (Some(&poor), Some(&rich)) = (low.last(), high.last()) {
            (_, _, slots[poor]) = (low.pop(), high.pop(), (shares[poor] as f32, rich));
            shares[rich] -= 1.0 - shares[poor];
            if shares[rich] < 1.0 { &mut low } else { &mut high }.push(rich);
        }
        Ok(Self::Fixed { total: weights.iter().sum(), weights, slots })
    }

    fn draw(&self, range: usize, words: &mut Words) -> usize {
        match self {
            Self::All | Self::Uniform => {
                let long = || u64::from(words.word()) | u64::from(words.word()) << 32;
                below(range as u64, u64::MAX, long) as usize
            }
            Self::LogUniform => {
                let unit = unit_f64s([words.word(), words.word(), 0, 0])[0];
                ((unit * (range as f64).ln_1p()).exp() as usize - 1) % range
            }
            Self::Fixed { slots, .. } => {
                let (chance, slot) = (unit_f32(words.word()), below_u32(range, words));
                if chance < slots[slot].0 { slot } else { slots[slot].1 }
            }
            Self::Learned { sums } => {
                let (mut left, mut class) =
                    (below_u32(prefix(sums, range) as usize, words) as u32, 0);
                for step in (0..=range.ilog2()).rev().map(|bit| 1 << bit) {
                    if let Some(sum) = sums.get(class + step - 1).filter(|&&sum| sum <= left) {
                        (left, class) = (left - sum, class + step);
                    }
                }
                class
            }
        }
    }

    fn probability(&self, range: usize, class: usize) -> f32 {
        match self {
            Self::All | Self::Uniform => (1.0 / range as f64) as f32,
            Self::LogUniform => {
                (((class as f64 + 2.0) / (class as f64 + 1.0)).ln() / (range as f64).ln_1p()) as f32
            }
            Self::Fixed { weights, total, .. } => weights[class] / total,
            Self::Learned { sums } => {
                (prefix(sums, class + 1) - prefix(sums, class)) as f32 / prefix(sums, range) as f32
            }
        }
    }

    fn learn(&mut self, classes: &[i64]) {
        let Self::Learned { sums } = self else { return };
        let room = i32::MAX as usize - prefix(sums, sums.len()) as usize;
        for &class in classes.iter().take(room) {
            let mut end = class as usize + 1;
            while let Some(sum) = sums.get_mut(end - 1) {
                *sum += 1;
                end += 1 << end.trailing_zeros();
            }
        }
    }
}

/// The weights of the classes of this shard.
fn weights(node: &Node, range: usize) -> Result<Vec<f32>> {
    let (file, mut listed): (&str, Vec<f32>) = (node.attr("vocab_file")?, node.attr("unigrams")?);
    ensure!(file.is_empty() != listed.is_empty(), "give either vocab_file or unigrams");
    if !file.is_empty() {
        let text = files::read(files::path_of(file.as_bytes())?)?;
        for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.is_empty()) {
            let weight = line.rsplit(',').next().and_then(|last| last.trim().parse().ok());
            listed.push(weight.ok_or_else(|| {
                error!(InvalidArgument, "'{line}' of '{file}' ends in no number")
            })?);
        }
    }
    let (reserved, shards, shard): (usize, usize, usize) =
        (node.attr("num_reserved_ids")?, node.attr("num_shards")?, node.attr("shard")?);
    ensure!(shard < shards, "shard {shard} is not one of {shards}");
    let mut weights =
        try_filled(0.0, reserved.saturating_sub(shard).div_ceil(shards).min(range + 1))?;
    // As in TensorFlow, the numbering goes on from the reserved classes of this shard alone.
    let (own, power) = (
        (weights.len()..).zip(listed).filter(|it| it.0 % shards == shard),
        node.attr("distortion")?,
    );
    weights.extend(own.map(|(_, weight)| weight.powf(power)));
    ensure!(
        weights.len() == range,
        "range_max is {range}, but there are {} weights",
        weights.len()
    );
    Ok(weights)
}

/// How many different classes can be drawn. The lightest, which together would hardly ever come
/// up, do not count.
fn within_reach(weights: &[f32]) -> usize {
    let mut sorted = weights.to_vec();
    sorted.sort_unstable_by(f32::total_cmp);
    let mut spare = weights.iter().copied().map(f64::from).sum::<f64>() / MOST_TRIES;
    let lightest = sorted.iter().take_while(|&&weight| {
        spare -= f64::from(weight);
        spare > 0.0
    });
    weights.len() - lightest.count()
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [batch, _] = inputs[0].shape.with_rank()?;
    let (truths, drawn) =
        (Some(node.attr("num_true")?), PartialShape::known(&[node.attr("num_sampled")?]));
    Ok(vec![drawn.clone().into(), PartialShape::new([batch, truths]).into(), drawn.into()])
}

fn kernel(node: &Node) -> Result<Kernel> {
    let (width, count, is_unique): (usize, usize, bool) =
        (node.attr("num_true")?, node.attr("num_sampled")?, node.attr("unique")?);
    let range = node.attr("range_max").unwrap_or(count);
    let distribution = Distribution::of(node, range)?;
    let possible = match &distribution {
        Distribution::Fixed { weights, .. } if is_unique => within_reach(weights),
        _ => range,
    };
    ensure!(!is_unique || count <= possible, "cannot draw {count} of {possible} likely classes");
    let (learns, own) =
        (matches!(distribution, Distribution::Learned { .. }), Sampler(distribution.into()));
    let (stream, node) = (Stream::new(node)?, node.clone());
    Ok(Kernel::multiple(move |context, inputs| {
        let (dims, truths) = (inputs[0].with_rank::<2>()?, inputs[0].elements::<i64>()?);
        ensure!(dims[1] == width, "true_classes must have num_true = {width} columns: {dims:?}");
        if let Some(class) = truths.iter().find(|&&class| class as usize >= range) {
            return Err(error!(InvalidArgument, "the true class {class} is not in [0, {range})"));
        }
        // All the plans of a session learn together.
        let create = || Ok(Sampler(Distribution::of(&node, range)?.into()));
        let shared =
            || context.resources.handle("", &format!("{} {range}", full_name(&node)), create);
        let shared = (learns && context.has_many_plans).then(shared).transpose()?;
        let distribution = &mut *shared.as_ref().map_or(Ok(&own), Tensor::object)?.0.lock();

        let mut drawn = context.allocate(DType::I64, &[count])?;
        let mut words =
            Words::new(stream.reserve(context, inputs, count as u64 * BLOCKS_PER_CANDIDATE)?);
        let (mut seen, mut tries, is_all) =
            (FxHashSet::default(), 0, matches!(distribution, Distribution::All));
        for out in drawn.elements_mut::<i64>()? {
            *out = loop {
                let class = if is_all { tries } else { distribution.draw(range, &mut words) };
                tries += 1;
                if !is_unique || seen.insert(class) {
                    break class as i64;
                }
                context.may_wait()?;
            };
        }
        let expected = |&class: &i64| match distribution.probability(range, class as usize) {
            _ if is_all => 1.0,
            chance if tries == count => chance * count as f32,
            chance => -(tries as f32 * (-chance).ln_1p()).exp_m1(),
        };
        let counts = |classes: &Tensor| {
            Tensor::new(classes.dims(), &Vec::from_iter(classes.elements()?.iter().map(expected)))
        };
        let outputs = [Ok(drawn.clone()), counts(&inputs[0]), counts(&drawn)];
        distribution.learn(truths);
        outputs.into_iter().collect()
    }))
}
