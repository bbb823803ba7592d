//! Gathers and scatters. The operand's axes that windows do not cover whole are merged into one,
//! and each row along it gets a position.

use weir_core::{DType, Result, ensure};
use weir_stablehlo::Region;

use super::reduction::sole_op;
use crate::call::Call;
use crate::terms::{Size, Terms};
use crate::value::Value;

/// The attributes for [`Indexing`]: the windows' axes in the gathered or scattered tensor, the
/// operand's axes that windows lack, those that starts refer to, and the batch axes of the operand
/// and of the indices.
type Names = [&'static str; 5];

const GATHER: Names = [
    "offset_dims",
    "collapsed_slice_dims",
    "start_index_map",
    "operand_batching_dims",
    "start_indices_batching_dims",
];
const SCATTER: Names = [
    "update_window_dims",
    "inserted_window_dims",
    "scatter_dims_to_operand_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
];

struct Indexing {
    /// The shape of the indices without the axis of their components.
    batch: Vec<Size>,
    /// Axes of the operand, each with where windows start along it.
    starts: Vec<(usize, Value)>,
    /// Axes of the operand, each with the axis of the batch that it follows.
    followers: Vec<(usize, usize)>,
    /// The operand's axes that windows have, each with its place in the gathered tensor.
    kept: Vec<(usize, usize)>,
}

impl Indexing {
    fn new(call: &Call, x: &Value, indices: &Value, names: Names) -> Result<Self> {
        let (t, index_axis) = (call.t, call.axis("index_vector_dim", indices.rank() + 1)?);
        let [dropped, started, following] = [1, 2, 3].map(|at| call.axes(names[at], x.rank()));
        let (started, following) = (started?, following?);
        let (mut indices, leaders) = (t.positions(indices)?, call.axes(names[4], indices.rank())?);
        indices.dims.extend((index_axis == indices.rank()).then_some(Size::ONE));
        let outer = indices.other_axes(&[index_axis]);
        let kept = x.other_axes(&[&dropped?[..], &following].concat());
        let places = call.axes(names[0], outer.len() + kept.len())?;
        let fits = indices.dims[index_axis] == Size::of(started.len() as i64)
            && (places.len(), leaders.len()) == (kept.len(), following.len())
            && !leaders.contains(&index_axis);
        ensure!(fits, "its axes do not agree with each other or with the indices");
        let start = |(at, axis): (usize, usize)| {
            let component = t.slice_axis(&indices, index_axis, Size::of(at as i64), Size::ONE)?;
            Ok((axis, component.transposed(&outer)))
        };
        let leaders = leaders.into_iter().map(|axis| axis - usize::from(axis > index_axis));
        Ok(Self {
            batch: indices.dims_at(&outer),
            starts: started.into_iter().enumerate().map(start).collect::<Result<_>>()?,
            followers: following.into_iter().zip(leaders).collect(),
            kept: kept.into_iter().zip(places).collect(),
        })
    }

    fn place(&self, axis: usize) -> Option<usize> {
        self.kept.iter().find(|&&(kept, _)| kept == axis).map(|&(_, place)| place)
    }

    /// The axes that windows of shape `window` do not cover whole.
    fn picked(&self, x: &Value, window: &[Size]) -> Vec<usize> {
        let is_whole = |axis: usize| self.place(axis).is_some() && window[axis] == x.dims[axis];
        (0..x.rank()).filter(|&axis| !is_whole(axis)).collect()
    }

    /// Where the gathered tensor has the operand's axes `before`, the batch's, and those `after`.
    fn places(&self, before: &[usize], after: &[usize]) -> Vec<usize> {
        let is_batch = |place: &usize| self.kept.iter().all(|(_, kept)| kept != place);
        let batch = (0..self.batch.len() + self.kept.len()).filter(is_batch);
        let place = |&axis: &usize| self.place(axis);
        before.iter().filter_map(place).chain(batch).chain(after.iter().filter_map(place)).collect()
    }

    /// For each window, and each of its elements along the `picked` axes, the row among those axes.
    /// Windows are moved to where they fit. Also gives whether each fitted where it was.
    fn rows(&self, t: &Terms, x: &Value, window: &[Size], picked: &[usize]) -> Result<[Value; 2]> {
        let spanned =
            Vec::from_iter(picked.iter().copied().filter(|&axis| self.place(axis).is_some()));
        let dims = Vec::from_iter(
            self.batch.iter().copied().chain(spanned.iter().map(|&axis| window[axis])),
        );
        let splat = |size| Ok::<_, weir_core::Error>(Value::splat(t.scalar(size)?, dims.clone()));
        let mut along = vec![splat(Size::ZERO)?; x.rank()];
        let mut fits = Value::splat(t.int(DType::Bool, 1)?, dims.clone());
        for (axis, start) in &self.starts {
            let start = Value { dims: dims.clone(), ..start.clone() };
            let last = splat(t.difference(x.dims[*axis], window[*axis])?)?;
            along[*axis] =
                t.map("Minimum", [&t.map("Maximum", [&start, &splat(Size::ZERO)?])?, &last])?;
            fits = t.map("LogicalAnd", [&fits, &t.map("Equal", [&along[*axis], &start])?])?;
        }
        for (axis, counted) in
            self.followers.iter().copied().chain(spanned.into_iter().zip(self.batch.len()..))
        {
            along[axis] = t.map("AddV2", [&along[axis], &t.iota(dims.clone(), counted)?])?;
        }
        let Some((&first, others)) = picked.split_first() else {
            return Ok([splat(Size::ZERO)?, fits]);
        };
        let descend = |rows: Value, &axis: &usize| {
            t.map("AddV2", [&t.map("Mul", [&rows, &splat(x.dims[axis])?])?, &along[axis]])
        };
        Ok([others.iter().try_fold(along[first].clone(), descend)?, fits])
    }
}

/// `x` with its axes in this order, and the `merged` ones as one.
fn merge(t: &Terms, x: &Value, [before, merged, after]: [&[usize]; 3]) -> Result<Value> {
    let dims = [x.dims_at(before), vec![t.product(&x.dims_at(merged))?], x.dims_at(after)];
    t.reshaped(&x.transposed(&[before, merged, after].concat()), dims.concat())
}

pub fn gather(call: &Call) -> Result<Value> {
    take(call, &call.sizes("slice_sizes", call.operands::<1>()?[0].rank())?)
}

pub fn dynamic_gather(call: &Call) -> Result<Value> {
    let [x, _, window] = call.operands()?;
    take(call, &call.sizes_in(window, x.rank())?)
}

fn take(call: &Call, window: &[Size]) -> Result<Value> {
    let (t, [x, indices]) = (call.t, call.operands()?);
    let indexing = Indexing::new(call, x, indices, GATHER)?;
    if indexing.batch.is_empty() {
        // This is how JAX slices a tensor of symbolic shape.
        let mut starts = vec![Size::ZERO; x.rank()];
        for (axis, start) in &indexing.starts {
            starts[*axis] = t.size(t.dense(start)?);
        }
        let kept = Vec::from_iter(indexing.kept.iter().map(|&(axis, _)| axis));
        let slice = t.clamped_slice(x, starts, window.to_vec())?;
        return Ok(slice.transposed(&kept).restored(&indexing.places(&kept, &[])));
    }
    let picked = indexing.picked(x, window);
    let whole = x.other_axes(&picked);
    let (before, after) = whole.split_at(picked.first().copied().unwrap_or(0));
    let [rows, _] = indexing.rows(t, x, window, &picked)?;
    let taken = t.gather(&merge(t, x, [before, &picked, after])?, before.len(), &rows)?;
    Ok(taken.restored(&indexing.places(before, &[&picked, after].concat())))
}

/// Windows that do not fit go to a spare row, which is then dropped.
pub fn scatter(call: &Call) -> Result<Vec<Value>> {
    let (t, [first, _, _]) = (call.t, call.operands()?);
    let (targets, rest) = call.operands.split_at(call.operands.len() / 2);
    let (indexing, updates) = (Indexing::new(call, first, &rest[0], SCATTER)?, &rest[1..]);
    let rank = indexing.batch.len() + indexing.kept.len();
    let fits = updates.len() == targets.len()
        && targets.iter().all(|target| target.rank() == first.rank())
        && updates.iter().all(|update| update.rank() == rank);
    ensure!(fits, "the updates do not suit the inputs and the indices");
    let len = |axis| indexing.place(axis).map_or(Size::ONE, |place| updates[0].dims[place]);
    let window = Vec::from_iter((0..first.rank()).map(len));
    let picked = indexing.picked(first, &window);
    let (whole, count) = (first.other_axes(&picked), t.product(&first.dims_at(&picked))?);

    let [rows, fits] = indexing.rows(t, first, &window, &picked)?;
    let rows = t.map("SelectV2", [&fits, &rows, &Value::scalar(t.scalar(count)?)])?;
    let rows = t.reshaped(&rows, vec![t.product(&rows.dims)?, Size::ONE])?;
    let (outer, inner) = (indexing.places(&[], &picked), indexing.places(&whole, &[]));
    let table = |x: &Value| {
        let (table, zero) = (merge(t, x, [&[], &picked, &whole])?, t.int(t.dtype(x.core), 0)?);
        t.pad_axis(&table, zero, 0, [Size::ZERO, Size::ONE])
    };
    let tables = targets.iter().map(table).collect::<Result<Vec<_>>>()?;
    let updates =
        updates.iter().map(|update| merge(t, update, [&[], &outer, &inner[..whole.len()]]));
    let order = [picked.clone(), whole.clone()].concat();
    let restore = |table: &Value| {
        let table = t.slice_axis(table, 0, Size::ZERO, count)?;
        Ok(t.reshaped(&table, first.dims_at(&order))?.restored(&order))
    };
    update_rows(call, call.region(0)?, tables, &rows, &updates.collect::<Result<Vec<_>>>()?)?
        .iter()
        .map(restore)
        .collect()
}

/// The ordinary op that scatters as `region` combines.
fn ordinary_op(region: &Region, dtype: DType) -> Option<&'static str> {
    if let ([last], [_, (new, _)]) = (&region.operations[..], &region.arguments[..]) {
        return (last.operands == [*new]).then_some("TensorScatterUpdate");
    }
    match sole_op(region).filter(|_| dtype != DType::Bool)? {
        "add" => Some("TensorScatterAdd"),
        "maximum" => Some("TensorScatterMax"),
        "minimum" => Some("TensorScatterMin"),
        _ => None,
    }
}

/// Combines each of `updates` with the row of `tables` that `rows` gives for it.
pub fn update_rows(
    call: &Call,
    region: &Region,
    tables: Vec<Value>,
    rows: &Value,
    updates: &[Value],
) -> Result<Vec<Value>> {
    let t = call.t;
    if let ([table], Some(op)) = (&tables[..], ordinary_op(region, t.dtype(tables[0].core))) {
        let inputs = [t.dense(table)?, t.dense(rows)?, t.dense(&updates[0])?];
        return Ok(vec![Value::whole(t.apply(op, &inputs)?, table.dims.clone())]);
    }
    let firsts = [vec![Value::scalar(t.scalar(Size::ZERO)?)], tables].concat();
    let goes_on = |now: &[Value]| t.apply("Less", &[now[0].core, t.scalar(rows.dims[0])?]);
    let lasts = t.repeat(&firsts, goes_on, |now| {
        let (turn, tables) = (t.size(now[0].core), &now[1..]);
        let mut corner = vec![Size::ZERO; tables[0].rank()];
        corner[0] = t.sizes_in(&t.slice_axis(rows, 0, turn, Size::ONE)?)?[0];
        let olds = tables.iter().map(|table| t.slice_axis(table, 0, corner[0], Size::ONE));
        let news = updates.iter().map(|update| t.slice_axis(update, 0, turn, Size::ONE));
        let combined = call.interpreter.map(region, olds.chain(news).collect::<Result<_>>()?)?;
        let nexts =
            tables.iter().zip(&combined).map(|(table, row)| t.overwrite(table, row, &corner));
        [t.scalar(turn.plus(1)).map(Value::scalar)].into_iter().chain(nexts).collect()
    })?;
    Ok(lasts[1..].to_vec())
}
