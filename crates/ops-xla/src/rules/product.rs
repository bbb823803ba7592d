//! Products of two tensors. The result's axes lie as suits the product, and its view puts them right.

use weir_core::{DType, Result, ensure};
use weir_graph::Attr;

use super::conversion::widened;
use crate::call::Call;
use crate::terms::{Size, Terms};
use crate::value::Value;

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The type in which sums of products are computed, for a result of `dtype`.
pub fn sum_type(dtype: DType) -> DType {
    match dtype {
        DType::U64 | DType::I64 => DType::I64,
        _ if dtype.is_integer() || dtype == DType::Bool => DType::I32,
        _ => widened(dtype),
    }
}

pub fn dot(call: &Call) -> Result<Value> {
    let [a, b] = call.operands()?;
    ensure!(a.rank() > 0 && b.rank() > 0, "the operands must be vectors or matrices");
    multiply(call, [vec![], vec![]], [vec![a.rank() - 1], vec![0]])
}

pub fn dot_general(call: &Call) -> Result<Value> {
    let [a, b] = call.operands()?;
    let axes = |kind| -> Result<_> {
        let left = call.axes(&format!("lhs_{kind}_dimensions"), a.rank())?;
        let right = call.axes(&format!("rhs_{kind}_dimensions"), b.rank())?;
        ensure!(left.len() == right.len(), "the {kind} axes {left:?} and {right:?} do not pair");
        Ok([left, right])
    };
    multiply(call, axes("batching")?, axes("contracting")?)
}

/// Both operands are placed among the same axes: first those of the result, then those summed.
fn multiply(call: &Call, batches: [Vec<usize>; 2], summed: [Vec<usize>; 2]) -> Result<Value> {
    let (t, operands, dtype) = (call.t, call.operands::<2>()?, call.dtype()?);
    let free =
        [0, 1].map(|side| operands[side].other_axes(&[&batches[side][..], &summed[side]].concat()));
    let [a, b] = operands;
    let dims = [a.dims_at(&batches[0]), a.dims_at(&free[0]), b.dims_at(&free[1])].concat();
    let (rank, shared) = (dims.len(), batches[0].len());
    let all = [dims, a.dims_at(&summed[0])].concat();
    ensure!(all.len() + 2 <= LETTERS.len(), "a product has {} axes", all.len());
    let place = |side: usize| {
        let order = [&batches[side][..], &free[side], &summed[side]].concat();
        ensure!(order.len() == operands[side].rank(), "an axis is both a batch and summed");
        let first = shared + side * free[0].len();
        let places = (0..shared).chain(first..first + free[side].len()).chain(rank..all.len());
        let x = t.solid(&t.converted(&operands[side], sum_type(dtype))?)?;
        Ok(x.transposed(&order).placed(&Vec::from_iter(places), all.clone()))
    };
    let (mut a, mut b) = (place(0)?, place(1)?);
    let is_long = |dims: &[Size]| dims.iter().any(|&dim| dim != Size::ONE);
    let is_batched = is_long(&all[..shared]);
    // Fusions look for weights on the right, and for attention's on the left.
    let is_softmax = t.inputs_of(b.core, "Softmax").is_some();
    if is_softmax || !is_batched && t.may_be_weights(a.core) && !t.may_be_weights(b.core) {
        (a, b) = (b, a);
    }
    let product = match (is_long(&all[rank..]), is_batched) {
        (false, _) => t.map("Mul", [&a, &b])?,
        (true, false) => layer(t, &a, &b, rank)?,
        (true, true) => batched(t, &a, &b, rank)?,
    };
    t.converted(&Value { dims: all[..rank].to_vec(), ..product }, dtype)
}

/// The form of a dense layer: `x` ends with the summed axes, and `weights` begin or end with them.
fn layer(t: &Terms, x: &Value, weights: &Value, rank: usize) -> Result<Value> {
    let is_summed = |axis: &Option<usize>| axis.is_some_and(|axis| axis >= rank);
    let (summed, mut rows): (Vec<_>, Vec<_>) = x.axes.iter().copied().partition(is_summed);
    let held = Vec::from_iter(weights.held().into_iter().map(Some));
    let mut columns = Vec::from_iter(held.iter().copied().filter(|axis| !is_summed(axis)));
    if !x.axes.ends_with(&summed) {
        // It is copied anyway, and whatever comes next most likely has its axes in order.
        rows.sort();
    }
    for axes in [&mut rows, &mut columns].into_iter().filter(|axes| axes.is_empty()) {
        axes.push(None);
    }
    let is_transposed = held == [&columns[..], &summed].concat();
    let counts = [rows.len(), summed.len(), columns.len()];
    ensure!(counts.iter().sum::<usize>() <= LETTERS.len(), "a product has too many axes");
    let right = if is_transposed { held } else { [&summed[..], &columns].concat() };
    let inputs = [t.arranged(x, &[&rows[..], &summed].concat())?, t.arranged(weights, &right)?];
    let core = if counts == [1; 3] {
        t.apply_with("MatMul", &inputs, [("transpose_b", Attr::Bool(is_transposed))])?
    } else {
        let mut next = 0..;
        let [r, s, c] = counts.map(|count| spell(next.by_ref().take(count)));
        let right = if is_transposed { format!("{c}{s}") } else { format!("{s}{c}") };
        t.apply_with("Einsum", &inputs, equation(format!("{r}{s},{right}->{r}{c}")))?
    };
    Ok(Value { core, axes: [rows, columns].concat(), dims: x.dims.clone() })
}

/// Both cores are read as they lie.
fn batched(t: &Terms, a: &Value, b: &Value, rank: usize) -> Result<Value> {
    let (left, right) = (a.held(), b.held());
    let (shared, rows): (Vec<_>, Vec<_>) =
        left.iter().filter(|&&axis| axis < rank).partition(|axis| right.contains(axis));
    let columns = right.iter().copied().filter(|&axis| axis < rank && !left.contains(&axis));
    let result = [shared, rows, columns.collect()].concat();
    let wrap = |axes: &[usize]| Vec::from_iter(axes.iter().copied().map(Some));
    let inputs = [t.arranged(a, &wrap(&left))?, t.arranged(b, &wrap(&right))?];
    let axes = wrap(&result);
    let [left, right, result] = [left, right, result].map(spell);
    let core = t.apply_with("Einsum", &inputs, equation(format!("{left},{right}->{result}")))?;
    Ok(Value { core, axes, dims: a.dims.clone() })
}

fn spell(axes: impl IntoIterator<Item = usize>) -> String {
    axes.into_iter().map(|axis| char::from(LETTERS[axis])).collect()
}

fn equation(text: String) -> [(&'static str, Attr); 1] {
    [("equation", Attr::String(text.into()))]
}
