//! The stages that make a dataset of each element, and take turns among some of those.

use std::collections::VecDeque;

use weir_core::Result;
use weir_op::Op;

use crate::ahead::{Ahead, MAX_THREADS, Settings};
use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Input, Next, is_interruption};
use crate::dataset::{Cardinality, Recipe};
use crate::function::Function;
use crate::state::{Plain, Saved, State};

pub const OPS: &[Op] = &[
    dataset!("FlatMapDataset", |args| interleaving(args, 1, 1, 0)),
    dataset!("InterleaveDataset", interleave),
    dataset!("ParallelInterleaveDataset", interleave),
    dataset!("ParallelInterleaveDatasetV2", interleave),
    dataset!("ParallelInterleaveDatasetV3", interleave),
    dataset!("ParallelInterleaveDatasetV4", interleave),
];

#[derive(Clone)]
struct Plan {
    function: Function,
    cycle: usize,
    block: usize,
    /// How many datasets are opened before their turn. If any are, each has a thread that reads ahead.
    early: usize,
}

/// A dataset in work, with the element to make it of again.
struct Inner {
    argument: Element,
    input: Input,
}

struct Interleave {
    input: Input,
    plan: Plan,
    /// Those that have had a turn so far.
    slots: Vec<Option<Inner>>,
    upcoming: VecDeque<Result<Inner>>,
    /// The slot whose turn it is, and how many elements it has given in this one.
    turn: (usize, usize),
}

impl Plan {
    fn open(&self, env: &Env, argument: Element, starts: bool) -> Result<Inner> {
        let mut input = self.function.open(env, argument.clone())?;
        if self.early > 0 {
            let mut ahead = Ahead::new(input, &Settings::prefetching(self.block.min(64) + 1, true));
            if starts {
                ahead.start(env)?;
            }
            input = Input::new(ahead);
        }
        Ok(Inner { argument, input })
    }

    fn sync(&self, inner: &mut Option<Inner>, state: &mut State) -> Result<()> {
        let mut argument = inner.as_ref().map(|inner| inner.argument.clone());
        argument.sync(state)?;
        if !state.is_saving {
            *inner = argument.map(|argument| self.open(state.env, argument, false)).transpose()?;
        }
        inner.iter_mut().try_for_each(|inner| inner.input.sync(state))
    }
}

impl Interleave {
    fn next_inner(&mut self, env: &Env) -> Result<Option<Inner>> {
        while self.upcoming.len() <= self.plan.early {
            match self.input.next(env).transpose().map(|it| self.plan.open(env, it?, true)) {
                None => break,
                Some(Err(error)) if is_interruption(&error) => return Err(error),
                Some(inner) => self.upcoming.push_back(inner),
            }
        }
        self.upcoming.pop_front().transpose()
    }

    fn pass_turn(&mut self) {
        self.turn = ((self.turn.0 + 1) % self.plan.cycle, 0);
    }
}

impl Cursor for Interleave {
    fn next(&mut self, env: &Env) -> Next {
        loop {
            let at = self.turn.0.min(self.slots.len());
            if let Some(Some(inner)) = self.slots.get_mut(at) {
                let next = inner.input.next(env)?;
                self.turn.1 = self.turn.1.saturating_add(1);
                if next.is_none() || self.turn.1 >= self.plan.block {
                    self.pass_turn();
                }
                if next.is_some() {
                    return Ok(next);
                }
                self.slots[at] = None;
            } else if let Some(inner) = self.next_inner(env)? {
                self.slots.resize_with(self.slots.len().max(at + 1), || None);
                (self.slots[at], self.turn.0) = (Some(inner), at);
            } else {
                let mut later = (at..self.slots.len()).chain(0..at);
                let Some(open) = later.find(|&other| self.slots[other].is_some()) else {
                    return Ok(None);
                };
                self.turn = (open, 0);
            }
        }
    }
}

impl Saved for Interleave {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.input.sync(state).and_then(|()| self.turn.sync(state))?;
        let mut failures = Vec::from_iter(
            self.upcoming.iter().map(|it| it.as_ref().map(|_| true).map_err(Clone::clone)),
        );
        failures.sync(state)?;
        let count = match state.is_saving {
            true => self.slots.len().save(state).map(|()| self.slots.len())?,
            false => usize::load(state)?,
        };
        for at in 0..count {
            self.slots.resize_with(self.slots.len().max(at + 1), || None);
            self.plan.sync(&mut self.slots[at], state)?;
        }
        for (at, failure) in failures.into_iter().enumerate() {
            if !state.is_saving {
                let mut inner = None;
                if failure.is_ok() {
                    self.plan.sync(&mut inner, state)?;
                }
                self.upcoming
                    .push_back(failure.and_then(|_| inner.ok_or_else(crate::state::misfit)));
            } else if let Ok(inner) = &mut self.upcoming[at] {
                Some(inner.argument.clone()).save(state).and_then(|()| inner.input.sync(state))?;
            }
        }
        self.turn.0 %= self.plan.cycle;
        Ok(())
    }
}

fn interleaving(args: &Args, cycle: usize, block: usize, early: usize) -> Result<Recipe> {
    let plan = Plan { function: args.function("f")?, cycle, block, early };
    let (slots, upcoming) = (Vec::new, VecDeque::new);
    let open = move |input| Interleave {
        input,
        plan: plan.clone(),
        slots: slots(),
        upcoming: upcoming(),
        turn: (0, 0),
    };
    Ok(args.input()?.then(Cardinality::Unknown, open))
}

/// The order is the same with threads as without.
fn interleave(args: &Args) -> Result<Recipe> {
    let mut cycle = args.parallelism("cycle_length")?;
    let calls = match args.list("num_parallel_calls") {
        [] if args.list("sloppy").is_empty() => 0,
        [] => cycle,
        _ => args.parallelism("num_parallel_calls")?,
    };
    if calls > 0 && args.scalar::<i64>("cycle_length")? < 0 {
        cycle = cycle.min(calls);
    }
    interleaving(
        args,
        cycle,
        args.positive("block_length")?,
        if cycle > MAX_THREADS { 0 } else { calls.min(cycle) },
    )
}
