//! A bounded queue of tuples of tensors. Those who wait at either end are served in order.

use std::collections::VecDeque;

use weir_core::{DType, Opaque, PartialShape, Result, Tensor, bail, ensure, error};
use weir_op::engine::philox::Words;
use weir_op::engine::rows::{prepend, stack, stack_padded};
use weir_op::{Context, Monitor, Outputs};

pub type Tuple = Vec<Tensor>;

/// Fails once the caller must stop waiting.
pub type MayWait<'a> = &'a dyn Fn() -> Result<()>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Fifo,
    /// Likewise, but a batch is filled up with zeros to its largest item.
    Padded,
    /// The least first component comes first.
    Priority,
    /// At least `reserve` items stay until the queue is closed.
    Shuffled {
        reserve: usize,
        seeds: [u64; 2],
    },
}

#[derive(Clone, Debug)]
pub struct Form {
    pub order: Order,
    pub capacity: usize,
    pub types: Vec<DType>,
    /// Empty if items may have any shapes.
    pub shapes: Vec<PartialShape>,
}

#[derive(Debug)]
pub struct Queue {
    name: String,
    pub form: Form,
    state: Monitor<State>,
}

impl Opaque for Queue {
    fn destroy(&self) -> Result<()> {
        self.close_now();
        let _items = self.state.update(|state| std::mem::take(&mut state.items));
        Ok(())
    }
}

#[derive(Debug, Default)]
struct State {
    items: VecDeque<Tuple>,
    is_closed: bool,
    /// The tickets of those who wait at each [`End`].
    lines: [VecDeque<u64>; 2],
    tickets: u64,
    draws: u64,
}

#[derive(Clone, Copy)]
enum End {
    In,
    Out,
}

enum Progress {
    None,
    Some,
    Done,
}

impl Queue {
    pub fn new(name: &str, form: Form) -> Self {
        Self { name: name.into(), form, state: Monitor::default() }
    }

    pub fn len(&self) -> usize {
        self.state.with(|state| state.items.len())
    }

    pub fn is_closed(&self) -> bool {
        self.state.with(|state| state.is_closed)
    }

    /// Checks tensors that are to be an item, or after `batch_axes` axes, many.
    pub fn check(&self, tuple: &[Tensor], batch_axes: usize) -> Result<()> {
        let Form { types, shapes, .. } = &self.form;
        let given = Vec::from_iter(tuple.iter().map(Tensor::dtype));
        ensure!(given == *types, "queue '{}' holds {types:?}, not {given:?}", self.name);
        for (at, tensor) in tuple.iter().enumerate() {
            let (dims, first) = (tensor.dims(), tuple[0].dims());
            let Some((batch, item)) = dims.split_at_checked(batch_axes) else {
                bail!(InvalidArgument, "component {at} is a scalar, but must be a batch");
            };
            ensure!(first.starts_with(batch), "the batches {first:?} and {dims:?} differ in size");
            if let Some(shape) = shapes.get(at) {
                ensure!(shape.admits(item), "component {at} has shape {item:?}, not {shape}");
            }
        }
        let has_priority = self.form.order != Order::Priority || tuple[0].rank() == batch_axes;
        ensure!(has_priority, "a priority must be a scalar");
        Ok(())
    }

    /// The items have been [checked](Self::check).
    pub fn put(&self, items: Vec<Tuple>, may_wait: MayWait) -> Result<()> {
        let mut items = items.into_iter();
        self.in_turn(End::In, may_wait, |state| {
            if state.is_closed {
                bail!(Cancelled, "queue '{}' is closed", self.name);
            }
            let room = self.form.capacity.saturating_sub(state.items.len());
            for item in items.by_ref().take(room) {
                let at = match self.form.order {
                    Order::Priority => state.items.partition_point(|it| rank(it) <= rank(&item)),
                    _ => state.items.len(),
                };
                state.items.insert(at, item);
            }
            Ok(progress(items.len() == 0, room))
        })
    }

    /// `count` items, or once the queue is closed, at least `least`. A batch may be larger than the
    /// queue, so it is gathered as items come. If that fails, they go back.
    pub fn take(&self, count: usize, least: usize, may_wait: MayWait) -> Result<Vec<Tuple>> {
        let mut taken = Vec::new();
        let outcome = self.in_turn(End::Out, may_wait, |state| {
            let (held, missing) = (state.items.len(), count - taken.len());
            if state.is_closed && held + taken.len() < least {
                let (name, left) = (&self.name, held + taken.len());
                bail!(OutOfRange, "queue '{name}' is closed, with {left} of {count} items wanted");
            }
            let offered = match self.form.order {
                _ if state.is_closed => held,
                Order::Shuffled { reserve, .. } => held.saturating_sub(reserve),
                // An item that comes later may belong before these.
                Order::Priority if held < missing.min(self.form.capacity) => 0,
                _ => held,
            };
            taken.extend((0..offered.min(missing)).filter_map(|_| self.pop(state)));
            Ok(progress(taken.len() == count || state.is_closed, offered))
        });
        if outcome.is_err() {
            self.state.update(|state| {
                taken.drain(..).rev().for_each(|item| state.items.push_front(item));
                if self.form.order == Order::Priority {
                    state.items.make_contiguous().sort_by_key(rank);
                }
            });
        }
        outcome.map(|()| taken)
    }

    /// Like [`Self::take`], with each component stacked.
    pub fn take_batch(
        &self,
        context: &Context,
        count: usize,
        least: usize,
        may_wait: MayWait,
    ) -> Result<Outputs> {
        let Form { types, shapes, order, .. } = &self.form;
        ensure!(!shapes.is_empty(), "queue '{}' needs shapes to give batches", self.name);
        let items = if count == 0 { Vec::new() } else { self.take(count, least, may_wait)? };
        let component = |(at, (&dtype, shape)): (usize, (&DType, &PartialShape))| {
            let column = items.iter().map(|item| &item[at]);
            match order {
                Order::Padded if count == 0 => {
                    let dims = Vec::from_iter(shape.signed().map(|size| size.max(0) as usize));
                    Tensor::zeros(dtype, &prepend(0, &dims))
                }
                Order::Padded => {
                    let zero = Tensor::zeros(dtype, &[])?;
                    stack_padded(context, shape, &zero, &Vec::from_iter(column))
                }
                _ => stack(context, dtype, shape, column.map(Some)),
            }
        };
        types.iter().zip(shapes).enumerate().map(component).collect()
    }

    /// Closes the queue after those who already wait to put something in.
    pub fn close(&self, may_wait: MayWait) -> Result<()> {
        self.in_turn(End::In, may_wait, |state| {
            match std::mem::replace(&mut state.is_closed, true) {
                true => Err(error!(Cancelled, "queue '{}' is closed already", self.name)),
                false => Ok(Progress::Done),
            }
        })
    }

    pub fn close_now(&self) {
        self.state.update(|state| state.is_closed = true);
    }

    fn pop(&self, state: &mut State) -> Option<Tuple> {
        let Order::Shuffled { seeds, .. } = self.form.order else { return state.items.pop_front() };
        let at = Words::at(seeds, state.draws).below(state.items.len());
        state.draws += 1;
        state.items.swap_remove_back(at)
    }

    /// Calls `step` whenever the queue changes, from when the caller is first in line until it is done.
    fn in_turn(
        &self,
        end: End,
        may_wait: MayWait,
        mut step: impl FnMut(&mut State) -> Result<Progress>,
    ) -> Result<()> {
        struct Place<'a>(&'a Monitor<State>, usize, u64);
        impl Drop for Place<'_> {
            fn drop(&mut self) {
                self.0.update(|state| state.lines[self.1].retain(|&ticket| ticket != self.2));
            }
        }
        let line = end as usize;
        let ticket = self.state.with(|state| {
            state.tickets += 1;
            state.lines[line].push_back(state.tickets);
            state.tickets
        });
        let _place = Place(&self.state, line, ticket);
        loop {
            let progress = self.state.wait(may_wait, |state| {
                let progress = (state.lines[line].front() == Some(&ticket)).then(|| step(state));
                progress.filter(|progress| !matches!(progress, Ok(Progress::None)))
            })?;
            match progress? {
                Progress::Done => return Ok(()),
                _ => self.state.update(|_| ()),
            }
        }
    }
}

fn progress(is_done: bool, moved: usize) -> Progress {
    match (is_done, moved) {
        (true, _) => Progress::Done,
        (false, 0) => Progress::None,
        (false, _) => Progress::Some,
    }
}

fn rank(item: &Tuple) -> i64 {
    item[0].to_int().unwrap_or_default()
}
