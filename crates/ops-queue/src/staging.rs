//! Staging areas, which hold tuples between runs: in a line, or by key.

use std::collections::{BTreeMap, VecDeque};

use weir_core::{DType, Opaque, Result, Tensor, bail, ensure, error};
use weir_graph::Node;
use weir_op::shape::{scalars, unknown};
use weir_op::state::{count, scalar};
use weir_op::{Kernel, KernelFn, Monitor, Op, Outputs};

use crate::named::{finder, size, stored};

pub const OPS: &[Op] = &[
    waiting("Stage", stage),
    waiting("Unstage", unstage),
    waiting("StagePeek", unstage),
    waiting("StageClear", clear::<Line>),
    Op::new("StageSize", scalars, |node| measure(node, |line: &Line| line.len())),
    waiting("MapStage", put),
    waiting("MapPeek", get),
    waiting("MapUnstage", get),
    waiting("MapUnstageNoKey", get),
    waiting("MapClear", clear::<Map>),
    Op::new("MapSize", scalars, |node| measure(node, |map: &Map| map.whole.len())),
    Op::new("MapIncompleteSize", scalars, |node| measure(node, |map: &Map| map.partial.len())),
    waiting("OrderedMapStage", put),
    waiting("OrderedMapPeek", get),
    waiting("OrderedMapUnstage", get),
    waiting("OrderedMapUnstageNoKey", get),
    waiting("OrderedMapClear", clear::<Map>),
    Op::new("OrderedMapSize", scalars, |node| measure(node, |map: &Map| map.whole.len())),
    Op::new("OrderedMapIncompleteSize", scalars, |node| {
        measure(node, |map: &Map| map.partial.len())
    }),
];

const fn waiting(name: &'static str, kernel: KernelFn) -> Op {
    Op::new(name, unknown, kernel).blocking()
}

#[derive(Debug, Default)]
struct Area<T>(Monitor<Held<T>>);

impl<T: Tuples> Opaque for Area<T> {}

#[derive(Debug, Default)]
struct Held<T> {
    tuples: T,
    bytes: usize,
}

trait Tuples: Default + std::fmt::Debug + Send + 'static {}

type Line = VecDeque<Vec<Tensor>>;

impl Tuples for Line {}

/// A component is missing before it comes, and after it is taken.
#[derive(Debug, Default)]
struct Map {
    whole: BTreeMap<i64, Vec<Option<Tensor>>>,
    partial: BTreeMap<i64, Vec<Option<Tensor>>>,
}

impl Tuples for Map {}

#[derive(Clone, Copy)]
struct Limits {
    tuples: usize,
    bytes: usize,
}

impl Limits {
    fn of(node: &Node) -> Result<Self> {
        let limit = |name| node.attr(name).map(|most| if most == 0 { usize::MAX } else { most });
        Ok(Self { tuples: limit("capacity")?, bytes: limit("memory_limit")? })
    }

    /// The size of `tensors`, if they could ever fit.
    fn weigh(self, tensors: &[Tensor]) -> Result<usize> {
        match bytes_of(tensors) {
            bytes if bytes <= self.bytes => Ok(bytes),
            bytes => bail!(ResourceExhausted, "{bytes} bytes exceed memory_limit {}", self.bytes),
        }
    }
}

fn bytes_of(tensors: &[Tensor]) -> usize {
    tensors.iter().map(Tensor::byte_size).sum()
}

fn check_types<'a>(tensors: impl Iterator<Item = &'a Tensor>, types: &[DType]) -> Result<()> {
    let held = Vec::from_iter(tensors.map(Tensor::dtype));
    ensure!(held == types, "the tuple has types {held:?}, not {types:?}");
    Ok(())
}

fn measure<T: Tuples>(node: &Node, count: fn(&T) -> usize) -> Result<Kernel> {
    let find = finder::<Area<T>>(node)?;
    Ok(Kernel::new(move |context, _| {
        size(find(context)?.object::<Area<T>>()?.0.with(|held| count(&held.tuples)))
    }))
}

fn clear<T: Tuples>(node: &Node) -> Result<Kernel> {
    let find = finder::<Area<T>>(node)?;
    Ok(Kernel::action(move |context, _| {
        let _held = find(context)?.object::<Area<T>>()?.0.update(std::mem::take);
        Ok(())
    }))
}

/// Waits until `attempt` gives an outcome, and then wakes the others.
fn change<T: Tuples, R>(
    area: Tensor,
    context: &weir_op::Context,
    attempt: impl FnMut(&mut Held<T>) -> Option<Result<R>>,
) -> Result<R> {
    let monitor = &area.object::<Area<T>>()?.0;
    let outcome = monitor.wait(|| context.may_wait(), attempt)?;
    monitor.update(|_| outcome)
}

fn stage(node: &Node) -> Result<Kernel> {
    let (find, limits) = (finder::<Area<Line>>(node)?, Limits::of(node)?);
    Ok(Kernel::action(move |context, inputs| {
        let mut tuple = stored(inputs.iter())?;
        let bytes = limits.weigh(&tuple)?;
        change(find(context)?, context, |held: &mut Held<Line>| {
            let has_room = held.tuples.len() < limits.tuples && held.bytes <= limits.bytes - bytes;
            has_room.then(|| {
                held.tuples.push_back(std::mem::take(&mut tuple));
                held.bytes += bytes;
                Ok(())
            })
        })
    }))
}

fn unstage(node: &Node) -> Result<Kernel> {
    let (find, types): (_, Vec<DType>) = (finder::<Area<Line>>(node)?, node.attr("dtypes")?);
    Ok(Kernel::multiple(move |context, inputs| {
        let peeked = inputs.iter().next().map(count).transpose()?;
        change(find(context)?, context, |held: &mut Held<Line>| {
            let tuple = held.tuples.get(peeked.unwrap_or(0))?.clone();
            Some(check_types(tuple.iter(), &types).map(|()| {
                if peeked.is_none() {
                    held.tuples.pop_front();
                    held.bytes -= bytes_of(&tuple);
                }
                tuple.into()
            }))
        })
    }))
}

/// The numbers of `count` components of tuples that have `width`.
fn components(indices: &Tensor, count: usize, width: usize) -> Result<Vec<usize>> {
    let indices = Vec::from_iter(indices.elements::<i32>()?.iter().map(|&at| at as usize));
    ensure!(indices.len() == count, "there are {} indices for {count} tensors", indices.len());
    ensure!(indices.is_sorted_by(|a, b| a < b), "the indices must increase");
    ensure!(indices.iter().all(|&at| at < width), "the tuple has only {width} components");
    Ok(indices)
}

fn put(node: &Node) -> Result<Kernel> {
    let (find, limits) = (finder::<Area<Map>>(node)?, Limits::of(node)?);
    let width = node.attr::<Vec<DType>>("dtypes")?.len();
    Ok(Kernel::action(move |context, inputs| {
        let (key, values) = (*scalar::<i64>(&inputs[0])?, stored(inputs.iter().skip(2))?);
        let (indices, bytes) =
            (components(&inputs[1], values.len(), width)?, limits.weigh(&values)?);
        change(find(context)?, context, |held: &mut Held<Map>| {
            let Map { whole, partial } = &mut held.tuples;
            let mut tuple = partial.get(&key).cloned().unwrap_or_else(|| vec![None; width]);
            for (&at, value) in indices.iter().zip(&values) {
                if tuple.get_mut(at).is_none_or(|place| place.replace(value.clone()).is_some()) {
                    return Some(Err(error!(
                        InvalidArgument,
                        "key {key} has component {at} already"
                    )));
                }
            }
            let is_whole = tuple.iter().all(Option::is_some);
            if held.bytes > limits.bytes - bytes || is_whole && whole.len() >= limits.tuples {
                return None;
            }
            held.bytes += bytes;
            partial.remove(&key);
            match is_whole {
                // As in TensorFlow, the first tuple with a key stays.
                true if whole.contains_key(&key) => {
                    held.bytes -= bytes_of(&Vec::from_iter(tuple.into_iter().flatten()));
                }
                true => _ = whole.insert(key, tuple),
                false => _ = partial.insert(key, tuple),
            }
            Some(Ok(()))
        })
    }))
}

fn get(node: &Node) -> Result<Kernel> {
    let (find, types): (_, Vec<DType>) = (finder::<Area<Map>>(node)?, node.attr("dtypes")?);
    let (has_key, keeps) = (!node.op().ends_with("NoKey"), node.op().ends_with("Peek"));
    Ok(Kernel::multiple(move |context, inputs| {
        let wanted = has_key.then(|| scalar::<i64>(&inputs[0]).copied()).transpose()?;
        let take = |held: &mut Held<Map>, key: i64| -> Result<Outputs> {
            let tuple = held.tuples.whole.entry(key).or_default();
            let indices = components(&inputs[has_key.into()], types.len(), tuple.len())?;
            let gone =
                |at| error!(InvalidArgument, "component {at} of key {key} was taken already");
            let values = indices.iter().map(|&at| tuple[at].clone().ok_or_else(|| gone(at)));
            let values = values.collect::<Result<Vec<_>>>()?;
            check_types(values.iter(), &types)?;
            if !keeps {
                indices.iter().for_each(|&at| tuple[at] = None);
                held.bytes -= bytes_of(&values);
                if tuple.iter().all(Option::is_none) {
                    held.tuples.whole.remove(&key);
                }
            }
            let key = (!has_key).then(|| Tensor::scalar(key)).transpose()?;
            Ok(key.into_iter().chain(values).collect())
        };
        change(find(context)?, context, |held: &mut Held<Map>| {
            let whole = &held.tuples.whole;
            let key = wanted.or(whole.keys().next().copied()).filter(|key| whole.contains_key(key));
            Some(take(held, key?))
        })
    }))
}
