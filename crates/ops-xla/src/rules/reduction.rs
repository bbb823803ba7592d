//! Reductions, by any region that is associative.

use weir_core::{DType, PartialShape, Result, ensure};
use weir_graph::{Attr, Edge};
use weir_stablehlo::Region;

use super::conversion::{extreme, widened};
use crate::call::Call;
use crate::terms::Size;
use crate::value::Value;

/// A region that combines two rows of scalars into one, and the row to begin with.
pub struct Reducer<'a, 't> {
    pub call: &'a Call<'a, 't>,
    region: &'a Region,
    pub initial: Vec<Edge>,
}

/// The name of the only op of `region`, if that returns it of its two arguments.
pub fn sole_op(region: &Region) -> Option<&'static str> {
    let ([op, last], [(a, _), (b, _)]) = (&region.operations[..], &region.arguments[..]) else {
        return None;
    };
    let is_applied = op.operands == [*a, *b] || op.operands == [*b, *a];
    op.name.filter(|_| is_applied && last.operands.iter().eq(op.results.iter().map(|(id, _)| id)))
}

pub fn reduce(call: &Call) -> Result<Vec<Value>> {
    let (reducer, inputs) = Reducer::new(call, call.region(0)?, &call.operands)?;
    reducer.reduce(inputs, &call.axes("dimensions", inputs[0].rank())?)
}

impl<'a, 't> Reducer<'a, 't> {
    /// `operands` are tensors of one shape, which it gives back, and then a scalar for each.
    pub fn new(
        call: &'a Call<'a, 't>,
        region: &'a Region,
        operands: &'a [Value],
    ) -> Result<(Self, &'a [Value])> {
        let (inputs, scalars) = operands.split_at(operands.len() / 2);
        let fits = !inputs.is_empty()
            && inputs.len() == scalars.len()
            && inputs.iter().all(|input| input.rank() == inputs[0].rank())
            && scalars.iter().all(|scalar| scalar.rank() == 0);
        ensure!(fits, "it needs tensors of one shape, and an initial scalar for each");
        let initial = call.t.all_dense(scalars)?;
        Ok((Self { call, region, initial }, inputs))
    }

    /// The ordinary op that reduces as the region does.
    pub fn ordinary_op(&self) -> Option<&'static str> {
        Some(match (sole_op(self.region)?, self.call.t.dtype(self.initial[0]) == DType::Bool) {
            ("add" | "maximum" | "or", true) => "Any",
            ("multiply" | "minimum" | "and", true) => "All",
            ("add", _) => "Sum",
            ("multiply", _) => "Prod",
            ("maximum", _) => "Max",
            ("minimum", _) => "Min",
            _ => return None,
        })
    }

    fn combine(&self, a: Vec<Value>, b: Vec<Value>) -> Result<Vec<Value>> {
        let combined = self.call.interpreter.map(self.region, [a, b].concat())?;
        ensure!(combined.len() == self.initial.len(), "the region returns too few or too many");
        Ok(combined)
    }

    /// Adds the initial values to `totals` that lack them.
    pub fn begin(&self, totals: Vec<Value>) -> Result<Vec<Value>> {
        self.combine(self.initial.iter().copied().map(Value::scalar).collect(), totals)
    }

    pub fn reduce(&self, inputs: &[Value], axes: &[usize]) -> Result<Vec<Value>> {
        let (t, kept) = (self.call.t, inputs[0].other_axes(axes));
        if let (Some(op), [x]) = (self.ordinary_op(), inputs) {
            return self.begin(vec![self.ordinary(op, x, axes)?]);
        }
        if let Some(winners) = self.winners(inputs, axes)? {
            return Ok(winners);
        }
        // The last of the running totals along one axis, which the initial values lead.
        let len = t.product(&inputs[0].dims_at(axes))?;
        let flatten = |(x, &initial): (&Value, &Edge)| {
            let dims = [x.dims_at(&kept), vec![len]].concat();
            let flat = t.reshaped(&x.transposed(&[&kept, axes].concat()), dims)?;
            t.pad_axis(&flat, initial, kept.len(), [Size::ONE, Size::ZERO])
        };
        let rows = inputs.iter().zip(&self.initial).map(flatten).collect::<Result<Vec<_>>>()?;
        let last = |x: &Value| {
            t.reshaped(&t.slice_axis(x, kept.len(), len, Size::ONE)?, inputs[0].dims_at(&kept))
        };
        self.running(&rows, kept.len())?.iter().map(last).collect()
    }

    /// The core keeps the reduced axes, so that it broadcasts against the input as it is.
    fn ordinary(&self, op: &'static str, x: &Value, axes: &[usize]) -> Result<Value> {
        let (t, dtype) = (self.call.t, self.call.t.dtype(x.core));
        let is_held = |&axis: &usize| x.holds(axis) || x.dims[axis] == Size::ONE;
        let mut x = if axes.iter().all(is_held) { x.clone() } else { t.solid(x)? };
        let places = x.places(axes);
        if !places.is_empty() {
            let inputs = [t.cast(x.core, widened(dtype))?, t.axis_list(&places)?];
            x.core =
                t.cast(t.apply_with(op, &inputs, [("keep_dims", Attr::Bool(true))])?, dtype)?;
        }
        Ok(x.transposed(&x.other_axes(axes)))
    }

    /// The total of each element and all before it along `axis`. Each round of the loop doubles how
    /// many elements a total covers.
    pub fn running(&self, inputs: &[Value], axis: usize) -> Result<Vec<Value>> {
        let (t, len) = (self.call.t, inputs[0].dims[axis]);
        let firsts = [&[Value::scalar(t.scalar(Size::ONE)?)], inputs].concat();
        let goes_on = |now: &[Value]| t.apply("Less", &[now[0].core, t.scalar(len)?]);
        let lasts = t.repeat(&firsts, goes_on, |now| {
            let (covered, totals) = (t.size(now[0].core), &now[1..]);
            let shift = |(x, &filler): (&Value, &Edge)| {
                t.slice_axis(
                    &t.pad_axis(x, filler, axis, [covered, Size::ZERO])?,
                    axis,
                    Size::ZERO,
                    len,
                )
            };
            let earlier = totals.iter().zip(&self.initial).map(shift).collect::<Result<_>>()?;
            let has_earlier =
                t.map("GreaterEqual", [&t.iota(totals[0].dims.clone(), axis)?, &now[0]])?;
            let combined = self.combine(earlier, totals.to_vec())?;
            let nexts = combined
                .iter()
                .zip(totals)
                .map(|(new, old)| t.map("SelectV2", [&has_earlier, new, old]));
            [t.map("AddV2", [&now[0], &now[0]])].into_iter().chain(nexts).collect()
        })?;
        Ok(lasts[1..].to_vec())
    }

    /// The results, if this is how JAX spells `argmax` or `argmin`. The first NaN wins.
    fn winners(&self, inputs: &[Value], axes: &[usize]) -> Result<Option<Vec<Value>>> {
        let (t, [x, positions], &[axis]) = (self.call.t, inputs, axes) else { return Ok(None) };
        let (dtype, index_type) = (t.dtype(x.core), t.dtype(positions.core));
        let counted = t.converted(&t.iota(positions.dims.clone(), axis)?, index_type)?;
        let Some([arg_op, op]) = self.contest(dtype, index_type)?.filter(|_| counted == *positions)
        else {
            return Ok(None);
        };
        let x = t.solid(x)?;
        let [place] = x.places(axes)[..] else { return Ok(None) };
        let find = |op, core| {
            t.apply_with(op, &[core, t.axis(place)?], [("output_type", Attr::Type(DType::I32))])
        };
        let mut winner = find(arg_op, x.core)?;
        if dtype.is_float() {
            let is_nan = t.apply("IsNan", &[x.core])?;
            winner = t.select(
                t.apply("Any", &[is_nan, t.axis(place)?])?,
                find("ArgMax", is_nan)?,
                winner,
            )?;
        }
        let mut found = x.with_core(t.cast(winner, index_type)?).transposed(&x.other_axes(axes));
        found.axes.remove(place);
        Ok(Some(vec![self.ordinary(op, &x, axes)?, found]))
    }

    /// The ops that find the winner and its value, if the region picks it from the initial values of
    /// a search. Equal formulas are one term, so it is enough to write the region out again.
    fn contest(&self, dtype: DType, index_type: DType) -> Result<Option<[&'static str; 2]>> {
        let t = self.call.t;
        let [a, i, b, j] =
            [dtype, index_type, dtype, index_type].map(|it| t.unknown(it, PartialShape::scalar()));
        let [a, i, b, j] = [a?, i?, b?, j?];
        let picked =
            self.combine([a, i].map(Value::scalar).into(), [b, j].map(Value::scalar).into())?;
        let is_ordered = dtype.is_integer() || dtype.is_float();
        for (beats, ops, sign) in
            [("Greater", ["ArgMax", "Max"], -1.0), ("Less", ["ArgMin", "Min"], 1.0)]
        {
            let worst =
                t.number(self.initial[0]).filter(|_| is_ordered && t.is(self.initial[1], 0.0));
            if !worst.is_some_and(|worst| worst == extreme(dtype, sign)) {
                continue;
            }
            let wins =
                t.apply("LogicalOr", &[t.apply(beats, &[a, b])?, t.apply("NotEqual", &[a, a])?])?;
            let leads =
                t.apply("LogicalAnd", &[t.apply("Equal", &[a, b])?, t.apply("Less", &[i, j])?])?;
            let expected =
                [t.select(wins, a, b)?, t.select(t.apply("LogicalOr", &[wins, leads])?, i, j)?];
            if picked.iter().map(|value| value.core).eq(expected) {
                return Ok(Some(ops));
            }
        }
        Ok(None)
    }
}
