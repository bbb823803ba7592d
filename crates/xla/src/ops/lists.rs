//! Tensor lists and optionals, in which loops and branches keep what their gradients need.

use weir_core::{Bool, DType, PartialShape, Result, Tensor, bail, ensure, error};
use weir_op::state::{count, same_type};

use super::{Row, one, several};
use crate::hlo::Array;
use crate::trace::{List, Site, Value};

/// Optionals nest, and a chain that wraps each one twice would grow exponentially.
const MAX_OPTIONAL_ARRAYS: usize = 256;

pub const ROWS: &[Row] = &[
    several("TensorListReserve", reserve).fixing(&[0, 1]),
    several("EmptyTensorList", empty).fixing(&[0, 1]),
    several("TensorListFromTensor", unstack).fixing(&[1]),
    one("TensorListStack", stack),
    one("TensorListLength", |op| Ok(length(op, op.inputs[0].list()?))),
    one("TensorListElementShape", item_shape),
    one("TensorListGetItem", get),
    several("TensorListSetItem", set),
    several("TensorListPushBack", push),
    several("TensorListPopBack", pop),
    several("OptionalNone", |op| optional(op, Vec::new())),
    several("OptionalFromValue", |op| optional(op, op.inputs.clone())),
    one("OptionalHasValue", |op| Ok(opened(&op.inputs[0])?.0)),
    several("OptionalGetValue", unwrap),
];

type Done<'m> = Result<Vec<Value<'m>>>;

/// A vector in which -1 is an unknown size, or the scalar -1 for an unknown rank.
fn spelled(op: &Site<'_>, input: usize) -> Result<PartialShape> {
    match (op.array(input)?.rank(), op.ints(input)?) {
        (1, sizes) => PartialShape::from_signed(sizes),
        (0, sizes) if sizes == [-1] => Ok(PartialShape::UNKNOWN),
        _ => bail!(InvalidArgument, "a shape must be a vector or -1"),
    }
}

/// A list whose items have the shape that `input` spells.
fn unset<'m>(op: &Site<'m>, input: usize, capacity: usize) -> Result<List<'m>> {
    let (dtype, item_shape) = (op.attr("element_dtype")?, spelled(op, input)?);
    if !weir_pjrt::supports(dtype) {
        bail!(Unimplemented, "XLA has no lists of {dtype}");
    }
    Ok(List { dtype, item_shape, capacity, items: None, length: None })
}

fn reserve<'m>(op: &Site<'m>) -> Done<'m> {
    Ok(vec![Value::List(unset(op, 0, count(&op.tensor(1)?)?)?)])
}

fn empty<'m>(op: &Site<'m>) -> Done<'m> {
    let unbounded = |_| {
        error!(
            Unimplemented,
            "XLA needs a list's max_num_elements, or its loop's maximum_iterations"
        )
    };
    let list = unset(op, 0, count(&op.tensor(1)?).map_err(unbounded)?)?;
    Ok(vec![Value::List(List { length: Some(op.module.number(DType::I32, 0)), ..list })])
}

fn unstack<'m>(op: &Site<'m>) -> Done<'m> {
    let (items, dims) = (op.array(0)?, op.array(0)?.dims());
    ensure!(!dims.is_empty() && spelled(op, 1)?.admits(&dims[1..]), "the items have another shape");
    Ok(vec![Value::List(List { items: Some(items), ..unset(op, 1, dims[0])? })])
}

/// The list that is input 0, and its items, which have this shape.
fn opened_list<'m>(op: &Site<'m>, shape: &PartialShape) -> Result<(List<'m>, Array<'m>)> {
    let list = op.inputs[0].list()?.clone();
    same_type(list.dtype, op.attr("element_dtype")?)?;
    let shape = list.item_shape.merge(shape)?;
    let items = match (list.items, shape.to_known()) {
        (Some(items), _) if shape.admits(&items.dims()[1..]) => items,
        (None, Some(dims)) => op.module.zeros(list.dtype, &[&[list.capacity], &dims[..]].concat()),
        _ => bail!(Unimplemented, "XLA needs the items of a list to have one known shape"),
    };
    Ok((list, items))
}

/// Like [`opened_list`], for an op whose `input` may spell the shape.
fn list_to_read<'m>(op: &Site<'m>, input: usize) -> Result<(List<'m>, Array<'m>)> {
    let is_needed = op.inputs[0].list()?.items.is_none() || op.known(input).is_some();
    opened_list(op, &if is_needed { spelled(op, input)? } else { PartialShape::UNKNOWN })
}

fn length<'m>(op: &Site<'m>, list: &List<'m>) -> Array<'m> {
    list.length.unwrap_or_else(|| op.module.number(DType::I32, list.capacity as u64))
}

fn stack<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let ((list, items), wanted) = (list_to_read(op, 1)?, op.attr::<i64>("num_elements")?);
    if list.length.is_some() && wanted < 0 {
        bail!(Unimplemented, "XLA needs the length of a list that is stacked");
    }
    let count = usize::try_from(wanted).unwrap_or(list.capacity);
    ensure!(count <= list.capacity, "the list has another length");
    op.require(length(op, &list).compare("EQ", count));
    Ok(items.narrow(0, 0..count))
}

fn item_shape<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (shape, dtype) = (&op.inputs[0].list()?.item_shape, op.output_type(0));
    Ok(op.module.constant(match shape.rank() {
        Some(rank) => Tensor::from_ints(dtype, &[rank], &Vec::from_iter(shape.signed()))?,
        None => Tensor::from_ints(dtype, &[], &[-1])?,
    }))
}

/// Where the item at `index` starts, which must be less than `limit`.
fn start<'m>(
    op: &Site<'m>,
    items: Array<'m>,
    index: Array<'m>,
    limit: Array<'m>,
) -> Result<Vec<Array<'m>>> {
    if items.dims()[0] == 0 {
        bail!(Unimplemented, "XLA cannot index an empty list");
    }
    op.require(index.compare("GE", 0.0) & index.compare("LT", limit));
    let mut starts = vec![op.module.number(DType::I32, 0); items.rank()];
    starts[0] = index;
    Ok(starts)
}

fn item<'m>(items: Array<'m>, starts: &[Array<'m>]) -> Array<'m> {
    let dims = &items.dims()[1..];
    items.block(starts, &[&[1], dims].concat()).reshape(dims)
}

fn get<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (list, items) = list_to_read(op, 2)?;
    Ok(item(items, &start(op, items, op.scalar(1)?, length(op, &list))?))
}

fn set<'m>(op: &Site<'m>) -> Done<'m> {
    let new = op.array(2)?;
    let (list, items) = opened_list(op, &PartialShape::known(&new.dims()))?;
    let starts = start(op, items, op.scalar(1)?, length(op, &list))?;
    Ok(vec![Value::List(List { items: Some(items.with_block(&starts, new.expand(0))), ..list })])
}

fn push<'m>(op: &Site<'m>) -> Done<'m> {
    let new = op.array(1)?;
    let (list, items) = opened_list(op, &PartialShape::known(&new.dims()))?;
    let Some(length) = list.length else {
        bail!(Unimplemented, "XLA cannot make a full list longer")
    };
    let starts = start(op, items, length, op.module.number(DType::I32, list.capacity as u64))?;
    let items = Some(items.with_block(&starts, new.expand(0)));
    Ok(vec![Value::List(List { items, length: Some(length + 1.0), ..list })])
}

fn pop<'m>(op: &Site<'m>) -> Done<'m> {
    let (list, items) = list_to_read(op, 1)?;
    let length = length(op, &list);
    let last = item(items, &start(op, items, length - 1.0, length)?);
    Ok(vec![Value::List(List { length: Some(length - 1.0), ..list }), last.into()])
}

fn optional<'m>(op: &Site<'m>, parts: Vec<Value<'m>>) -> Done<'m> {
    let optional =
        Value::Optional(op.module.number(DType::Bool, Bool::from(!parts.is_empty())), parts);
    if optional.arrays().len() > MAX_OPTIONAL_ARRAYS {
        bail!(Unimplemented, "XLA has no optionals of more than {MAX_OPTIONAL_ARRAYS} tensors");
    }
    Ok(vec![optional])
}

fn opened<'a, 'm>(optional: &'a Value<'m>) -> Result<(Array<'m>, &'a [Value<'m>])> {
    let Value::Optional(is_set, parts) = optional else {
        bail!(Unimplemented, "an optional cannot enter compiled code")
    };
    Ok((*is_set, parts))
}

fn unwrap<'m>(op: &Site<'m>) -> Done<'m> {
    let (is_set, parts) = opened(&op.inputs[0])?;
    let fits = |(part, port): (&Value<'m>, &weir_graph::Port)| match part.array() {
        Ok(array) => array.dtype() == port.dtype,
        Err(_) => !port.dtype.is_plain(),
    };
    let ports = op.node.outputs();
    ensure!(
        parts.len() == ports.len() && parts.iter().zip(ports).all(fits),
        "the optional holds something else"
    );
    op.require(is_set);
    Ok(parts.to_vec())
}

/// The gradient of the same form that is all zeros.
pub fn zeros_like<'m>(value: &Value<'m>) -> Result<Value<'m>> {
    Ok(match value {
        Value::List(list) => {
            Value::List(List { items: list.items.map(Array::zeros_like), ..list.clone() })
        }
        Value::Optional(is_set, parts) => {
            Value::Optional(*is_set, parts.iter().map(zeros_like).collect::<Result<_>>()?)
        }
        _ => plain(value)?.zeros_like().into(),
    })
}

/// The sum of two gradients of one form.
pub fn add<'m>(op: &Site<'m>, a: &Value<'m>, b: &Value<'m>) -> Result<Value<'m>> {
    Ok(match (a, b) {
        (Value::List(list), Value::List(other)) => {
            a.completed(b, Array::zeros_like)?;
            op.require(length(op, list).compare("EQ", length(op, other)));
            let items = [list.items, other.items].into_iter().flatten().reduce(|a, b| a + b);
            Value::List(List {
                items,
                item_shape: list.item_shape.merge(&other.item_shape)?,
                ..list.clone()
            })
        }
        (Value::Optional(is_set, parts), Value::Optional(other, others)) => {
            ensure!(parts.len() == others.len(), "the optionals hold different things");
            op.require(is_set.compare("EQ", *other));
            let sums = parts.iter().zip(others).map(|(a, b)| add(op, a, b));
            Value::Optional(*is_set, sums.collect::<Result<_>>()?)
        }
        _ => {
            let (a, b) = (plain(a)?.wide(), plain(b)?.wide());
            ensure!(a.of() == b.of(), "the terms must have one shape");
            (a + b).into()
        }
    })
}

/// A list that came from outside is an array of variants here.
fn plain<'m>(value: &Value<'m>) -> Result<Array<'m>> {
    let array = value.array()?;
    if !array.dtype().is_plain() {
        bail!(Unimplemented, "a list or an optional cannot enter compiled code");
    }
    Ok(array)
}
