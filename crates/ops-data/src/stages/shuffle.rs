//! Shuffling through a buffer.

use std::collections::VecDeque;

use weir_core::{Result, ensure};
use weir_op::Op;

use super::combine::repeating;
use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Input, Next};
use crate::dataset::{Cardinality, Recipe};
use crate::seeds::{Bits, Generator};
use crate::state::saved;

pub const OPS: &[Op] = &[
    dataset!("ShuffleDataset", shuffle),
    dataset!("ShuffleDatasetV2", shuffle),
    dataset!("ShuffleDatasetV3", shuffle),
    dataset!("ShuffleAndRepeatDataset", shuffle_and_repeat),
    dataset!("ShuffleAndRepeatDatasetV2", shuffle_and_repeat),
];

struct Shuffle {
    input: Input,
    capacity: usize,
    buffer: VecDeque<Element>,
    bits: Bits,
}

saved!(Shuffle: input, buffer, bits);

impl Cursor for Shuffle {
    fn next(&mut self, env: &Env) -> Next {
        while self.buffer.len() < self.capacity
            && let Some(element) = self.input.next(env)?
        {
            self.buffer.push_back(element);
        }
        let at = (self.bits.word() as usize).checked_rem(self.buffer.len());
        Ok(at.and_then(|at| self.buffer.swap_remove_front(at)))
    }
}

fn shuffle(args: &Args) -> Result<Recipe> {
    let (input, generator) = (
        args.input()?,
        Generator::of(args, args.attr("reshuffle_each_iteration").unwrap_or(true))?,
    );
    // An unknown cardinality as the size asks for all.
    let takes_all = args.scalar::<i64>("buffer_size")? == Cardinality::Unknown.number();
    let capacity = if takes_all { usize::MAX } else { args.positive("buffer_size")? };
    let count = input.cardinality;
    Ok(input.then(count, move |input| Shuffle {
        input,
        capacity,
        buffer: VecDeque::new(),
        bits: generator.start(),
    }))
}

fn shuffle_and_repeat(args: &Args) -> Result<Recipe> {
    let count = args.scalar::<i64>("count")?;
    ensure!(count > 0 || count == -1, "count must be positive or -1, not {count}");
    Ok(repeating(shuffle(args)?, count))
}
