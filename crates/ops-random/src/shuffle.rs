//! Random orders: of a tensor's rows, and of a range too long to write out.

use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::gather::pick_along;
use weir_op::engine::philox::Words;
use weir_op::engine::try_for_rows;
use weir_op::shape::like_first_input;
use weir_op::{Effects, Kernel, Op};

use crate::stream::Stream;

pub const OPS: &[Op] = &[
    Op::new("RandomShuffle", like_first_input, shuffle)
        .with_effects(Effects::Volatile)
        .stopping_gradients(),
    Op::new("StatelessShuffle", like_first_input, shuffle),
    Op::new("RandomIndexShuffle", index_shape, shuffle_indices).stopping_gradients(),
];

const MAX_ROUNDS: i64 = 1000;
const KEY_WORDS: usize = 3;
/// About what it costs to find one index.
const WALK_CYCLES: usize = 2000;

fn shuffle(node: &Node) -> Result<Kernel> {
    let stream = Stream::new(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let rows = if inputs[0].len() > 1 { inputs[0].dims()[0] } else { 1 };
        let start = stream.reserve(context, inputs, (rows as u64 - 1).div_ceil(4))?;
        if rows == 1 {
            return Ok(inputs.take(0));
        }
        let mut order = try_filled(0, rows)?;
        (0..).zip(&mut order).for_each(|(row, slot)| *slot = row);
        Words::new(start).shuffle(&mut order);
        pick_along(context, &inputs[0], 0, &order)
    }))
}

/// Each of the index, the seed and the largest index is one value or a vector of them.
fn walks_shape([index, seed, largest]: [&PartialShape; 3]) -> Result<PartialShape> {
    let seeds = match seed.dims() {
        None => PartialShape::UNKNOWN,
        Some([batch @ .., Some(KEY_WORDS)]) => PartialShape::new(batch.iter().copied()),
        _ => bail!(InvalidArgument, "the seed must have shape [3] or [n, 3], not {seed}"),
    };
    let shapes = [index, &seeds, largest];
    let fits = shapes.iter().all(|shape| shape.rank() <= Some(1));
    ensure!(fits, "the index, seed and max_index have too many axes: {index}, {seed}, {largest}");
    if shapes.iter().any(|shape| shape.rank() == Some(1)) {
        let counts = shapes.map(PartialShape::element_count);
        let most = counts.into_iter().max().flatten();
        return Ok(PartialShape::new([most.filter(|&most| most > 1 || !counts.contains(&None))]));
    }
    Ok(index.relax(&seeds).relax(largest))
}

fn index_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = walks_shape([0, 1, 2].map(|at| &inputs[at].shape))?;
    for (input, words) in inputs.iter().zip([1, KEY_WORDS, 1]) {
        if let Some((given, count)) = input.shape.element_count().zip(shape.element_count()) {
            let fits = [1, count].contains(&(given / words));
            ensure!(fits, "shape {} must have one entry or {count}", input.shape);
        }
    }
    Ok(vec![shape.into()])
}

fn shuffle_indices(node: &Node) -> Result<Kernel> {
    let (rounds, dtype): (i64, _) = (node.attr("rounds")?, node.outputs()[0].dtype);
    let is_valid = (4..=MAX_ROUNDS).contains(&rounds) && rounds % 2 == 0;
    ensure!(is_valid, "rounds must be an even number from 4 to {MAX_ROUNDS}, not {rounds}");
    let rounds = rounds as usize;
    let largest = if matches!(dtype, DType::I32 | DType::I64) { i64::MAX as u64 } else { u64::MAX };
    Ok(Kernel::new(move |context, inputs| {
        let shapes = inputs.first().map(|input| PartialShape::known(input.dims()));
        let dims = walks_shape(shapes.each_ref())?.to_known().unwrap_or_default();
        for (input, rank) in inputs.iter().zip([1, 2, 1]) {
            let fits = input.rank() < rank || input.dims()[..1] == dims[..];
            ensure!(fits, "shape {:?} must begin with {dims:?}", input.dims());
        }
        let wide = inputs.iter().map(|input| cast(context, input.clone(), DType::U64));
        let wide: Vec<Tensor> = wide.collect::<Result<_>>()?;
        let (indices, seeds, lasts): (&[u64], &[u64], &[u64]) =
            (wide[0].elements()?, wide[1].elements()?, wide[2].elements()?);
        let walk = |at: usize| (indices[at % indices.len()], lasts[at % lasts.len()]);
        let mut output = context.allocate(DType::U64, &dims)?;
        for (index, last) in (0..output.len()).map(walk) {
            let (shown, most) = (index.cast_signed(), last.cast_signed());
            ensure!(index <= last && last <= largest, "index {shown} is not in [0, {most}]");
        }
        let interruptions = context.interruptions;
        try_for_rows(
            context.pool,
            output.elements_mut::<u64>()?,
            1,
            WALK_CYCLES,
            &|first, out| {
                let (mut keys, mut pace) = (Vec::with_capacity(rounds), interruptions.pace());
                for (at, out) in (first..).zip(out) {
                    let ((index, last), seed) = (walk(at), &seeds[at * KEY_WORDS % seeds.len()..]);
                    let cipher = Simon::holding(last);
                    cipher.schedule(&seed[..KEY_WORDS], rounds, &mut keys);
                    // Encryption permutes, so the walk comes back into the range where it began.
                    *out = cipher.encrypt(index, &keys);
                    while *out > last {
                        pace.step(rounds)?;
                        *out = cipher.encrypt(*out, &keys);
                    }
                }
                Ok(())
            },
        )?;
        cast(context, output, dtype)
    }))
}

/// The Simon cipher of Beaulieu et al., with words of any width.
#[derive(Clone, Copy)]
struct Simon {
    width: u32,
}

impl Simon {
    const MIN_WIDTH: u32 = 8;
    const ROUND_BITS: u64 = 0x7369_f885_192c_0ef5;

    fn holding(last: u64) -> Self {
        Self { width: ((last as f64).log2().ceil() as u32).div_ceil(2).max(Self::MIN_WIDTH) }
    }

    fn word(self, bits: u64) -> u64 {
        bits & ((1 << self.width) - 1)
    }

    fn rotated(self, word: u64, left: u32) -> u64 {
        self.word(word << left | word >> (self.width - left))
    }

    fn schedule(self, seed: &[u64], rounds: usize, keys: &mut Vec<u64>) {
        keys.clear();
        keys.extend(seed.iter().map(|&word| self.word(word)));
        let mut bits = self.word(Self::ROUND_BITS);
        for round in KEY_WORDS..rounds {
            let [a, b] = [3, 4].map(|right| self.rotated(keys[round - 1], self.width - right));
            keys.push(self.word(!3) ^ (bits & 1) ^ keys[round - KEY_WORDS] ^ a ^ b);
            bits >>= 1;
        }
    }

    fn encrypt(self, block: u64, keys: &[u64]) -> u64 {
        let (mut left, mut right) = (self.word(block >> self.width), self.word(block));
        for key in keys {
            let mixed = (self.rotated(right, 1) & self.rotated(right, 8)) ^ self.rotated(right, 2);
            (left, right) = (right, left ^ mixed ^ key);
        }
        left << self.width | right
    }
}
