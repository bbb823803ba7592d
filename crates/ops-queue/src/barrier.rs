//! A barrier gathers the components of tuples by key, and queues each tuple once it is whole.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{Bytes, DType, Opaque, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::rows::unstack;
use weir_op::shape::{scalars, unknown};
use weir_op::state::count;
use weir_op::{Effects, Kernel, Op};

use crate::named::{Patience, handle_shape, maker, size};
use crate::queue::Queue;
use crate::queue_ops::form;

pub const OPS: &[Op] = &[
    Op::new("Barrier", handle_shape, make).with_effects(Effects::Volatile),
    Op::new("BarrierInsertMany", insert_shape, insert).blocking(),
    Op::new("BarrierTakeMany", unknown, take).blocking(),
    Op::new("BarrierClose", unknown, close).blocking(),
    Op::new("BarrierReadySize", scalars, |_| {
        Ok(Kernel::new(|_, inputs| size(inputs[0].object::<Barrier>()?.ready.len())))
    }),
    Op::new("BarrierIncompleteSize", scalars, |_| {
        Ok(Kernel::new(|_, inputs| size(inputs[0].object::<Barrier>()?.state.lock().partial.len())))
    }),
];

/// Each tuple starts with the number of the insertion that began it, and its key.
const LEADING: usize = 2;

#[derive(Debug)]
struct Barrier {
    ready: Queue,
    state: Mutex<State>,
}

impl Opaque for Barrier {}

#[derive(Debug, Default)]
struct State {
    partial: FxHashMap<Bytes, Vec<Option<Tensor>>>,
    insertions: i64,
    is_closed: bool,
    is_cancelled: bool,
}

impl Barrier {
    fn close_if_done(&self, state: &State) {
        if state.is_closed && state.partial.is_empty() {
            self.ready.close_now();
        }
    }
}

fn make(node: &Node) -> Result<Kernel> {
    let mut form = form(node)?;
    ensure!(form.capacity == usize::MAX, "a barrier cannot have a capacity");
    form.types.insert(1, DType::String);
    form.shapes.splice(..0, (!form.shapes.is_empty()).then(PartialShape::scalar));
    maker(node, move |name| Barrier {
        ready: Queue::new(name, form.clone()),
        state: Mutex::default(),
    })
}

fn insert_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.with_rank::<1>()?;
    ensure!(inputs[2].shape.rank() != Some(0), "the values must not be a scalar");
    Ok(Vec::new())
}

fn insert(node: &Node) -> Result<Kernel> {
    let at = node.attr::<usize>("component_index")? + LEADING;
    Ok(Kernel::action(move |context, inputs| {
        let [handle, keys, values] = inputs.first();
        let (barrier, rows) =
            (handle.object::<Barrier>()?, unstack(&values.clone().into_private()?)?);
        let form = &barrier.ready.form;
        ensure!(
            form.types.get(at) == Some(&values.dtype()),
            "no component {} has this type",
            at - LEADING
        );
        ensure!(keys.dims() == [rows.len()], "{values:?} needs a key for each row, not {keys:?}");
        let fits = form.shapes.get(at).is_none_or(|shape| shape.admits(&values.dims()[1..]));
        ensure!(fits, "the rows of {values:?} must have shape {}", form.shapes[at]);
        ensure!(rows.is_empty() || !values.is_empty(), "a component cannot be empty");

        let state = &mut *barrier.state.lock();
        let keys = keys.elements::<Bytes>()?;
        let mut seen = rustc_hash::FxHashSet::default();
        for key in keys {
            let (known, name) = (state.partial.get(key), key.escape_ascii());
            if known.is_none() && state.is_closed {
                bail!(Cancelled, "the barrier is closed, so it takes no new key such as '{name}'");
            }
            let is_free = seen.insert(key) && known.is_none_or(|tuple| tuple[at].is_none());
            ensure!(is_free, "key '{name}' has a value for this component already");
        }
        let number = Tensor::scalar(i64::MIN + state.insertions)?;
        state.insertions += i64::from(keys.iter().any(|key| !state.partial.contains_key(key)));
        let mut whole = Vec::new();
        for (key, row) in keys.iter().zip(rows) {
            let mut tuple =
                state.partial.remove(key).unwrap_or_else(|| vec![None; form.types.len()]);
            tuple[0].get_or_insert(number.clone());
            (tuple[1], tuple[at]) = (Some(Tensor::scalar(key.clone())?), Some(row));
            match tuple.iter().cloned().collect() {
                Some(tuple) => whole.push(tuple),
                None => _ = state.partial.insert(key.clone(), tuple),
            }
        }
        if !whole.is_empty() {
            barrier.ready.put(whole, &|| context.may_wait())?;
        }
        barrier.close_if_done(state);
        Ok(())
    }))
}

fn take(node: &Node) -> Result<Kernel> {
    let (takes_fewer, patience): (bool, _) = (node.attr("allow_small_batch")?, Patience::of(node));
    let types = Vec::from_iter(node.outputs().iter().map(|port| port.dtype));
    Ok(Kernel::multiple(move |context, inputs| {
        let (barrier, mut count) = (inputs[0].object::<Barrier>()?, count(&inputs[1])?);
        ensure!(barrier.ready.form.types == types, "the barrier's components have other types");
        if let state = barrier.state.lock()
            && state.is_closed
        {
            let coming = if takes_fewer { 0 } else { state.partial.len() };
            let left = barrier.ready.len() + coming;
            count = if takes_fewer { count.min(left) } else { count };
            if left < count.max(1) {
                bail!(OutOfRange, "the barrier is closed, with only {left} tuples left");
            }
        }
        let least = if takes_fewer { 1 } else { count };
        barrier.ready.take_batch(context, count, least, &patience.begin(context))
    }))
}

fn close(node: &Node) -> Result<Kernel> {
    let cancels: bool = node.attr("cancel_pending_enqueues")?;
    Ok(Kernel::action(move |_, inputs| {
        let barrier = inputs[0].object::<Barrier>()?;
        let state = &mut *barrier.state.lock();
        if state.is_closed && (state.is_cancelled || !cancels) {
            bail!(Cancelled, "the barrier is closed already");
        }
        (state.is_closed, state.is_cancelled) = (true, cancels);
        state.partial.retain(|_, _| !cancels);
        barrier.close_if_done(state);
        Ok(())
    }))
}
