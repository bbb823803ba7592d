//! Stacks, on which a loop leaves the values that its gradient needs.

use weir_core::{DType, PartialShape, Result, Tensor, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::state::{same_type, scalar};
use weir_op::{Context, Kernel, Op, shape};

use super::handle::{HANDLE_DIMS, handle_of, open, with_content};

pub const OPS: &[Op] = &[
    Op::new("StackV2", |_, _| Ok(vec![PartialShape::known(&HANDLE_DIMS).into()]), make),
    Op::new("StackPushV2", push_shape, push),
    Op::new("StackPopV2", shape::unknown, pop),
    Op::new("StackCloseV2", shape::unknown, close),
    Op::new("Stack", shape::unknown, make).stopping_gradients(),
    Op::new("StackPush", push_shape, push).stopping_gradients(),
    Op::new("StackPop", shape::unknown, pop).stopping_gradients(),
    Op::new("StackClose", shape::unknown, close).stopping_gradients(),
];

#[derive(Debug)]
struct Stack {
    dtype: DType,
    limit: usize,
    items: Vec<Tensor>,
}

impl Stack {
    fn with<R>(
        context: &Context<'_>,
        handle: &Tensor,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        with_content(context, handle, |stack| {
            work(stack.as_mut().ok_or_else(|| error!(InvalidArgument, "the stack is closed"))?)
        })
    }
}

fn make(node: &Node) -> Result<Kernel> {
    let (dtype, port) = (node.attr("elem_type")?, node.outputs()[0]);
    Ok(Kernel::new(move |context, inputs| {
        let limit = inputs.iter().next().map_or(Ok(&-1), scalar::<i32>)?;
        let limit = usize::try_from(*limit).unwrap_or(usize::MAX);
        handle_of(context, open(Stack { dtype, limit, items: Vec::new() }), port)
    }))
}

fn push_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[1].without_value()])
}

fn push(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let item = inputs.take(1).into_private()?;
        Stack::with(context, &inputs[0], |stack| {
            same_type(stack.dtype, item.dtype())?;
            ensure!(
                stack.items.len() < stack.limit,
                "the stack is full with {} items",
                stack.limit
            );
            stack.items.push(item.clone());
            Ok(item)
        })
    }))
}

fn pop(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("elem_type")?;
    Ok(Kernel::new(move |context, inputs| {
        Stack::with(context, &inputs[0], |stack| {
            same_type(stack.dtype, dtype)?;
            stack.items.pop().ok_or_else(|| error!(InvalidArgument, "the stack is empty"))
        })
    }))
}

fn close(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|context, inputs| {
        with_content(context, &inputs[0], |stack| Ok(Option::<Stack>::take(stack))).map(drop)
    }))
}
