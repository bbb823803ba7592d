//! The ops that make and use a [`Queue`].

use weir_core::{Bool, DType, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::philox::seeds_or_random;
use weir_op::engine::rows::unstack;
use weir_op::shape::{scalars, unknown};
use weir_op::state::count;
use weir_op::{Effects, Kernel, KernelFn, Op, ShapeFn};

use crate::named::{Patience, handle_shape, maker, size, stored};
use crate::queue::{Form, Order, Queue};

pub const OPS: &[Op] = &[
    making("FIFOQueue"),
    making("FIFOQueueV2"),
    making("PaddingFIFOQueue"),
    making("PaddingFIFOQueueV2"),
    making("PriorityQueue"),
    making("PriorityQueueV2"),
    making("RandomShuffleQueue"),
    making("RandomShuffleQueueV2"),
    waiting("QueueEnqueue", unknown, enqueue).stopping_gradients(),
    waiting("QueueEnqueueV2", unknown, enqueue),
    waiting("QueueEnqueueMany", unknown, enqueue).stopping_gradients(),
    waiting("QueueEnqueueManyV2", unknown, enqueue),
    waiting("QueueDequeue", unknown, dequeue).stopping_gradients(),
    waiting("QueueDequeueV2", unknown, dequeue),
    waiting("QueueDequeueMany", unknown, dequeue_batch).stopping_gradients(),
    waiting("QueueDequeueManyV2", batch_shape, dequeue_batch),
    waiting("QueueDequeueUpTo", unknown, dequeue_batch).stopping_gradients(),
    waiting("QueueDequeueUpToV2", unknown, dequeue_batch),
    waiting("QueueClose", unknown, close).stopping_gradients(),
    waiting("QueueCloseV2", unknown, close),
    Op::new("QueueSize", scalars, queue_size).stopping_gradients(),
    Op::new("QueueSizeV2", scalars, queue_size),
    Op::new("QueueIsClosed", scalars, is_closed),
    Op::new("QueueIsClosedV2", scalars, is_closed),
];

const fn making(name: &'static str) -> Op {
    let kernel: KernelFn = |node| {
        let form = form(node)?;
        maker(node, move |name| Queue::new(name, form.clone()))
    };
    Op::new(name, handle_shape, kernel).with_effects(Effects::Volatile)
}

const fn waiting(name: &'static str, shape: ShapeFn, kernel: KernelFn) -> Op {
    Op::new(name, shape, kernel).blocking()
}

fn order(node: &Node, capacity: usize) -> Result<Order> {
    Ok(match node.op().trim_end_matches("V2") {
        "FIFOQueue" => Order::Fifo,
        "PaddingFIFOQueue" => Order::Padded,
        "RandomShuffleQueue" => {
            let reserve = node.attr("min_after_dequeue")?;
            ensure!(reserve < capacity, "min_after_dequeue {reserve} must be below {capacity}");
            let seeds = seeds_or_random([node.attr("seed")?, node.attr("seed2")?]);
            Order::Shuffled { reserve, seeds }
        }
        _ => Order::Priority,
    })
}

pub fn form(node: &Node) -> Result<Form> {
    let capacity = node.attr::<i64>("capacity")?.try_into().unwrap_or(usize::MAX);
    let order = order(node, capacity)?;
    let mut types: Vec<DType> = node.attr("component_types")?;
    let mut shapes: Vec<PartialShape> = node.attr("shapes")?;
    let fits = shapes.len() == types.len() || shapes.is_empty() && order != Order::Padded;
    ensure!(fits, "there are {} types, but {} shapes", types.len(), shapes.len());
    for shape in &shapes {
        let is_enough =
            shape.to_known().is_some() || order == Order::Padded && shape.rank().is_some();
        ensure!(is_enough, "too little is known of the shape {shape}");
    }
    if order == Order::Priority {
        types.insert(0, DType::I64);
        shapes.splice(..0, (!shapes.is_empty()).then(PartialShape::scalar));
    }
    Ok(Form { order, capacity, types, shapes })
}

fn enqueue(node: &Node) -> Result<Kernel> {
    let (is_many, patience) = (node.op().contains("Many"), Patience::of(node));
    Ok(Kernel::action(move |context, inputs| {
        let (queue, tuple) = (inputs[0].object::<Queue>()?, stored(inputs.iter().skip(1))?);
        queue.check(&tuple, is_many.into())?;
        let items = if is_many { rows(&tuple)? } else { vec![tuple] };
        if items.is_empty() { Ok(()) } else { queue.put(items, &patience.begin(context)) }
    }))
}

/// The items of a batch.
fn rows(batch: &[Tensor]) -> Result<Vec<Vec<Tensor>>> {
    let columns = batch.iter().map(unstack).collect::<Result<Vec<_>>>()?;
    let item = |row: usize| columns.iter().map(|column| column[row].clone()).collect();
    Ok((0..columns[0].len()).map(item).collect())
}

/// The queue of `handle`, if its items have these types.
fn queue_of<'a>(handle: &'a Tensor, types: &[DType]) -> Result<&'a Queue> {
    let queue = handle.object::<Queue>()?;
    ensure!(queue.form.types == types, "the queue holds {:?}, not {types:?}", queue.form.types);
    Ok(queue)
}

fn dequeue(node: &Node) -> Result<Kernel> {
    let (types, patience): (Vec<DType>, _) = (node.attr("component_types")?, Patience::of(node));
    Ok(Kernel::multiple(move |context, inputs| {
        let items = queue_of(&inputs[0], &types)?.take(1, 1, &patience.begin(context))?;
        Ok(items.into_iter().flatten().collect())
    }))
}

fn batch_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].value().map(count).transpose()?;
    unknown(node, inputs)
}

fn dequeue_batch(node: &Node) -> Result<Kernel> {
    let (types, patience): (Vec<DType>, _) = (node.attr("component_types")?, Patience::of(node));
    let takes_fewer = node.op().contains("UpTo");
    Ok(Kernel::multiple(move |context, inputs| {
        let count = count(&inputs[1])?;
        let least = if takes_fewer { 1 } else { count };
        queue_of(&inputs[0], &types)?.take_batch(context, count, least, &patience.begin(context))
    }))
}

fn close(node: &Node) -> Result<Kernel> {
    let cancels: bool = node.attr("cancel_pending_enqueues")?;
    Ok(Kernel::action(move |context, inputs| {
        let queue = inputs[0].object::<Queue>()?;
        if !cancels {
            return queue.close(&|| context.may_wait());
        }
        queue.close_now();
        Ok(())
    }))
}

fn queue_size(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| size(inputs[0].object::<Queue>()?.len())))
}

fn is_closed(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        Tensor::scalar(Bool::from(inputs[0].object::<Queue>()?.is_closed()))
    }))
}
