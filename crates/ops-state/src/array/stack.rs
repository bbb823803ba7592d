//! Stacks, on which a loop leaves the values that its gradient needs.

use weir_core::{DType, PartialShape, Result, Tensor, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op, shape};

use super::{HANDLE_DIMS, lock, open};
use crate::common::{same_type, scalar};

pub const OPS: &[Op] = &[
    Op::new("StackV2", |_, _| Ok(vec![PartialShape::known(&HANDLE_DIMS).into()]), make),
    Op::new("StackPushV2", push_shape, push),
    Op::new("StackPopV2", shape::unknown, pop),
    Op::new("StackCloseV2", shape::unknown, close),
];

#[derive(Debug)]
struct Stack {
    dtype: DType,
    limit: usize,
    items: Vec<Tensor>,
}

impl Stack {
    fn with<R>(handle: &Tensor, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        work(lock(handle)?.as_mut().ok_or_else(|| error!(InvalidArgument, "the stack is closed"))?)
    }
}

fn make(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("elem_type")?;
    Ok(Kernel::new(move |_, inputs| {
        let limit = usize::try_from(*scalar::<i32>(&inputs[0])?).unwrap_or(usize::MAX);
        open(Stack { dtype, limit, items: Vec::new() })
    }))
}

fn push_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[1].without_value()])
}

fn push(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let item = inputs.take(1).into_private()?;
        Stack::with(&inputs[0], |stack| {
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
    Ok(Kernel::new(move |_, inputs| {
        Stack::with(&inputs[0], |stack| {
            same_type(stack.dtype, dtype)?;
            stack.items.pop().ok_or_else(|| error!(InvalidArgument, "the stack is empty"))
        })
    }))
}

fn close(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| lock::<Stack>(&inputs[0]).map(|mut stack| *stack = None)))
}
