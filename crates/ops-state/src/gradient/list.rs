//! The gradient of a list is a list of its length, in which an item that is not set is zeros.

use weir_graph::Attr;
use weir_op::gradient::{Backward, Call, Term, apply};

pub fn push_back(op: &Backward<'_>) {
    let [list, item] = op.sibling("TensorListPopBack", [op.dy(), op.x(1).shape()]).outputs();
    op.give(0, || list);
    op.give(1, || item);
}

pub fn pop_back(op: &Backward<'_>) {
    op.give(0, || apply("TensorListPushBack", op.dys()));
}

pub fn get_item(op: &Backward<'_>) {
    op.give(0, || apply("TensorListSetItem", [unset(op), op.x(1), op.dy()]));
}

pub fn set_item(op: &Backward<'_>) {
    let [_, index, item] = op.xs();
    op.give(2, || op.sibling("TensorListGetItem", [op.dy(), index, item.shape()]).output());
    op.give(0, || {
        let cleared = apply("TensorListSetItem", [op.dy(), index, item.zeros()]);
        if op.attr("resize_if_index_out_of_bounds") { as_long(cleared, op.x(0)) } else { cleared }
    });
}

pub fn resize(op: &Backward<'_>) {
    op.give(0, || as_long(op.dy(), op.x(0)));
}

pub fn stack(op: &Backward<'_>) {
    op.give(0, || apply("TensorListFromTensor", [op.dy(), row_shape(op.y())]));
}

pub fn from_tensor(op: &Backward<'_>) {
    let length = op.x(0).static_shape().dim(0).map_or(-1, |rows| rows as i64);
    let stack = op.sibling("TensorListStack", [op.dy(), row_shape(op.x(0))]);
    op.give(0, || stack.with("num_elements", Attr::Int(length)).output());
}

pub fn gather(op: &Backward<'_>) {
    let [list, indices] = op.xs();
    // An item may be gathered more than once.
    let rows = op.dy().segment_sum(indices, length(list));
    op.give(0, || apply("TensorListFromTensor", [rows, row_shape(op.y())]));
}

pub fn scatter(op: &Backward<'_>) {
    op.give(0, || gathered(op, op.x(0), op.x(1)));
}

pub fn scatter_into(op: &Backward<'_>) {
    let [list, rows, indices] = op.xs();
    op.give(1, || gathered(op, rows, indices));
    op.give(0, || as_long(apply(op.node().op(), [op.dy(), rows.zeros(), indices]), list));
}

pub fn concat(op: &Backward<'_>) {
    op.give(0, || apply("TensorListSplit", [op.dy(), any_rows(op.y()), op.output(1)]));
}

pub fn split(op: &Backward<'_>) {
    let [x, _, lengths] = op.xs();
    op.give(0, || op.sibling("TensorListConcatV2", [op.dy(), any_rows(x), lengths]).output());
}

fn gathered<'a>(op: &Backward<'a>, rows: Term<'a>, indices: Term<'a>) -> Term<'a> {
    op.sibling("TensorListGather", [op.dy(), indices, row_shape(rows)]).output()
}

/// A list as long as the op's first input, with no item set.
fn unset<'a>(op: &Backward<'a>) -> Term<'a> {
    let reserve = Call::new("TensorListReserve", [op.x(0).scalar(-1), length(op.x(0))]);
    reserve.with("element_dtype", Attr::Type(op.attr("element_dtype"))).output()
}

fn length(list: Term<'_>) -> Term<'_> {
    apply("TensorListLength", [list])
}

fn as_long<'a>(list: Term<'a>, like: Term<'a>) -> Term<'a> {
    apply("TensorListResize", [list, length(like)])
}

fn row_shape(x: Term<'_>) -> Term<'_> {
    x.shape().onward(1)
}

/// The shape of any number of the rows of `x`.
fn any_rows(x: Term<'_>) -> Term<'_> {
    Term::join(&[x.ints(&[-1]), row_shape(x)])
}
