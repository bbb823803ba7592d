//! The stages that pass on some elements and drop the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_core::{Bool, Bytes, DType, Result, Tensor, bail, ensure};
use weir_op::Op;
use weir_op::engine::philox::unit_f32;

use super::map::applying;
use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Input, Next, is_interruption};
use crate::dataset::Cardinality::{self, Infinite, Known, Unknown};
use crate::dataset::Recipe;
use crate::seeds::{Bits, Generator};
use crate::state::{Saved, State, saved};

pub const OPS: &[Op] = &[
    dataset!("AssertCardinalityDataset", assert_cardinality),
    dataset!("FilterDataset", filter),
    dataset!("ParallelFilterDataset", filter),
    dataset!("IgnoreErrorsDataset", |args| Ok(args.input()?.then(Unknown, IgnoreErrors))),
    dataset!("SamplingDataset", sample),
    dataset!("ShardDataset", shard),
    dataset!("SkipDataset", skip),
    dataset!("TakeDataset", take),
    dataset!("TakeWhileDataset", take_while),
    dataset!("UniqueDataset", unique),
];

type Test<M> = dyn Fn(&mut M, &mut Element) -> Result<bool> + Send + Sync;

/// Passes on the elements that pass a test, which has a memory.
struct Sieve<M> {
    input: Input,
    memory: M,
    test: Arc<Test<M>>,
}

impl<M: Saved> Saved for Sieve<M> {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.memory.sync(state).and_then(|()| self.input.sync(state))
    }
}

impl<M: Saved + Send> Cursor for Sieve<M> {
    fn next(&mut self, env: &Env) -> Next {
        while let Some(mut element) = self.input.next(env)? {
            if (self.test)(&mut self.memory, &mut element)? {
                return Ok(Some(element));
            }
        }
        Ok(None)
    }
}

fn sieve<M: Saved + Send + 'static>(
    input: Recipe,
    cardinality: Cardinality,
    memory: impl Fn() -> M + Send + Sync + 'static,
    test: impl Fn(&mut M, &mut Element) -> Result<bool> + Send + Sync + 'static,
) -> Result<Recipe> {
    let test: Arc<Test<M>> = Arc::new(test);
    Ok(input.then(cardinality, move |input| Sieve { input, memory: memory(), test: test.clone() }))
}

/// The elements at the positions that pass `test`.
fn by_position(
    input: Recipe,
    cardinality: Cardinality,
    test: impl Fn(u64) -> bool + Send + Sync + 'static,
) -> Result<Recipe> {
    sieve(
        input,
        cardinality,
        || 0u64,
        move |at, _| Ok(test(std::mem::replace(at, at.wrapping_add(1)))),
    )
}

/// Each element is given its verdict as a last component, perhaps on threads.
fn filter(args: &Args) -> Result<Recipe> {
    let predicate = args.function("predicate")?;
    let judge = move |env: &Env, mut element: Element| {
        element.push(Tensor::scalar(Bool::from(predicate.holds(env, &element)?))?);
        Ok(Some(element))
    };
    let passes = |_: &mut bool, element: &mut Element| {
        element.pop().map_or(Ok(false), |it| Ok(it.item::<Bool>()?.get()))
    };
    sieve(applying(args, args.input()?, Unknown, Arc::new(judge))?, Unknown, bool::default, passes)
}

fn take_while(args: &Args) -> Result<Recipe> {
    let predicate = args.function("predicate")?;
    let work = move |env: &Env, element| Ok(predicate.holds(env, &element)?.then_some(element));
    applying(args, args.input()?, Unknown, Arc::new(work))
}

fn sample(args: &Args) -> Result<Recipe> {
    let (generator, rate) = (Generator::of(args, false)?, args.scalar::<f32>("rate")?);
    sieve(
        args.input()?,
        Unknown,
        move || generator.start(),
        move |bits: &mut Bits, _| Ok(unit_f32(bits.word()) < rate),
    )
}

fn skip(args: &Args) -> Result<Recipe> {
    // A negative count stands for all.
    let (input, count) = (args.input()?, args.scalar::<i64>("count")? as u64);
    if count > i64::MAX as u64 {
        return Ok(taking(input, 0));
    }
    let left = input.cardinality.map(|all| all.saturating_sub(count));
    by_position(input, left, move |at| at >= count)
}

fn shard(args: &Args) -> Result<Recipe> {
    let (mut input, shards, index) =
        (args.input()?, args.positive("num_shards")? as u64, args.scalar::<i64>("index")? as u64);
    ensure!(index < shards, "index {} is not one of {shards} shards", index as i64);
    if args.attr("require_non_empty")? {
        input = input.clone().then(input.cardinality, move |input| Counted {
            input,
            seen: 0,
            least: shards,
            most: u64::MAX,
        });
    }
    let count = input.cardinality.map(|all| all / shards + u64::from(index < all % shards));
    by_position(input, count, move |at| at % shards == index)
}

fn unique(args: &Args) -> Result<Recipe> {
    let dtypes = &args.dataset()?.form.dtypes;
    ensure!(
        matches!(dtypes[..], [DType::I32 | DType::I64 | DType::String]),
        "only one int32, int64 or string can be made unique"
    );
    let is_new = |seen: &mut BTreeMap<Vec<Bytes>, bool>, element: &mut Element| {
        let mut key = Vec::new();
        for tensor in element {
            key.push(format!("{:?}", tensor.dims()).into());
            match tensor.dtype() {
                DType::String => key.extend_from_slice(tensor.elements()?),
                _ => key.push(Bytes::copy_from_slice(tensor.bytes()?)),
            }
        }
        Ok(seen.insert(key, true).is_none())
    };
    sieve(args.input()?, Unknown, BTreeMap::new, is_new)
}

struct Take {
    input: Input,
    left: u64,
}

saved!(Take: input, left);

impl Cursor for Take {
    fn next(&mut self, env: &Env) -> Next {
        if self.left == 0 {
            return Ok(None);
        }
        self.input.next(env).inspect(|_| self.left -= 1)
    }
}

fn taking(input: Recipe, left: u64) -> Recipe {
    let count = if input.cardinality == Infinite {
        Known(left)
    } else {
        input.cardinality.map(|all| all.min(left))
    };
    input.then(count, move |input| Take { input, left })
}

fn take(args: &Args) -> Result<Recipe> {
    let input = args.input()?;
    Ok(u64::try_from(args.scalar::<i64>("count")?)
        .map_or(input.clone(), |count| taking(input, count)))
}

struct IgnoreErrors(Input);

saved!(IgnoreErrors: 0);

impl Cursor for IgnoreErrors {
    fn next(&mut self, env: &Env) -> Next {
        loop {
            match self.0.next(env) {
                Err(error) if !is_interruption(&error) => {}
                next => return next,
            }
        }
    }
}

/// Fails unless there are from `least` to `most` elements.
struct Counted {
    input: Input,
    seen: u64,
    least: u64,
    most: u64,
}

saved!(Counted: input, seen);

impl Cursor for Counted {
    fn next(&mut self, env: &Env) -> Next {
        let (next, least, most) = (self.input.next(env)?, self.least, self.most);
        self.seen = self.seen.saturating_add(u64::from(next.is_some()));
        let seen = self.seen;
        if next.is_none() && seen < least {
            // It fails once, so that a stage which ignores errors comes to an end.
            self.least = 0;
            ensure!(least == most, "{seen} elements are too few for {least} shards");
            bail!(FailedPrecondition, "the dataset was said to have more than its {seen} elements");
        } else if next.is_some() && seen > most {
            bail!(FailedPrecondition, "the dataset was said to have {most} elements, but has more");
        }
        Ok(next)
    }
}

fn assert_cardinality(args: &Args) -> Result<Recipe> {
    let (cardinality, least, most) = match args.scalar::<i64>("cardinality")? {
        -1 => (Infinite, u64::MAX, u64::MAX),
        ..0 => (Unknown, 0, u64::MAX),
        count => (Known(count as u64), count as u64, count as u64),
    };
    Ok(args.input()?.then(cardinality, move |input| Counted { input, seen: 0, least, most }))
}
