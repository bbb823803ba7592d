//! Moving elements: reshaping, slicing, padding and joining. Callers have checked axes and ranks.

use weir_core::{DType, Result, ensure};
use weir_graph::{Attr, Edge};

use super::Value;
use crate::terms::{Size, Terms};

/// How many bits the masks of a `StridedSlice` have.
const MASK_BITS: usize = 31;

impl Terms<'_> {
    pub fn reshaped(&self, x: &Value, dims: Vec<Size>) -> Result<Value> {
        let long =
            |dims: &[Size]| Vec::from_iter((0..dims.len()).filter(|&at| dims[at] != Size::ONE));
        let (from, to) = (long(&x.dims), long(&dims));
        let (old, new) = (x.dims_at(&from), Vec::from_iter(to.iter().map(|&axis| dims[axis])));
        let shapes = [Size::shape(&old), Size::shape(&new)];
        if let [Some(before), Some(after)] = shapes.each_ref().map(|shape| shape.element_count()) {
            ensure!(before == after, "{before} elements cannot become {after}");
        }
        let open = new.iter().filter(|dim| dim.known().is_none()).count();
        if old == new || open == 1 && shapes[0] == shapes[1] {
            Ok(x.transposed(&from).placed(&to, dims))
        } else if x.held().is_empty() {
            Ok(Value { dims, ..x.clone() })
        } else {
            Ok(Value::whole(self.reshape(self.dense(x)?, &dims)?, dims))
        }
    }

    /// The position of each element along `axis`, as int32.
    pub fn iota(&self, dims: Vec<Size>, axis: usize) -> Result<Value> {
        let [start, limit, step] = [Size::ZERO, dims[axis], Size::ONE].map(|it| self.scalar(it));
        let range = Value::whole(self.apply("Range", &[start?, limit?, step?])?, vec![dims[axis]]);
        Ok(range.placed(&[axis], dims))
    }

    /// The box of shape `dims` at `starts`, which must lie within `x`.
    pub fn slice(&self, x: &Value, starts: &[Size], dims: Vec<Size>) -> Result<Value> {
        self.strided(x, starts, &vec![Size::ONE; x.rank()], dims)
    }

    /// Like [`Self::slice`], with the box moved to where it fits.
    pub fn clamped_slice(
        &self,
        x: &Value,
        mut starts: Vec<Size>,
        dims: Vec<Size>,
    ) -> Result<Value> {
        for (axis, start) in starts.iter_mut().enumerate() {
            let last = self.difference(x.dims[axis], dims[axis])?;
            if last == Size::ZERO {
                *start = last;
            } else if ![Size::ZERO, last].contains(start) {
                *start = self.combined("Minimum", self.at_least_zero(*start)?, last)?;
            }
        }
        self.slice(x, &starts, dims)
    }

    pub fn slice_axis(&self, x: &Value, axis: usize, start: Size, len: Size) -> Result<Value> {
        let (mut starts, mut dims) = (vec![Size::ZERO; x.rank()], x.dims.clone());
        (starts[axis], dims[axis]) = (start, len);
        self.slice(x, &starts, dims)
    }

    /// Like [`Self::slice`], with the elements `steps` apart.
    pub fn strided(
        &self,
        x: &Value,
        starts: &[Size],
        steps: &[Size],
        dims: Vec<Size>,
    ) -> Result<Value> {
        let is_whole = |&axis: &usize| {
            (starts[axis], steps[axis], dims[axis]) == (Size::ZERO, Size::ONE, x.dims[axis])
        };
        let whole = Vec::from_iter((0..x.rank()).filter(is_whole));
        if x.held().iter().all(|axis| whole.contains(axis)) {
            return Ok(Value { dims, ..x.clone() });
        }
        if let (&[start], [Size::ONE], Some(list)) = (starts, &dims[..], self.elements(x))
            && let Some(&element) = start.known().and_then(|at| list.get(at as usize))
        {
            return Ok(Value::splat(element, dims));
        }
        if whole.iter().copied().eq(1..x.rank())
            && dims[0] == Size::ONE
            && let Some(item) = self.item_of_sequence(x, starts[0])?
        {
            return Ok(Value::whole(item, dims[1..].to_vec()).placed(&whole, dims));
        }
        let (source, begin) = (self.dense(x)?, self.vector(starts)?);
        if self.value(begin).is_none() && steps.iter().all(|&step| step == Size::ONE) {
            return Ok(Value::whole(
                self.apply("Slice", &[source, begin, self.vector(&dims)?])?,
                dims,
            ));
        }
        let masked = Vec::from_iter(whole.into_iter().filter(|&axis| axis < MASK_BITS));
        let end = |axis: usize| match masked.contains(&axis) {
            true => Ok(Size::ZERO),
            false => self.sum(starts[axis], self.span(dims[axis], steps[axis])?),
        };
        let ends = self.vector(&(0..x.rank()).map(end).collect::<Result<Vec<_>>>()?)?;
        let mask = Attr::Int(masked.iter().map(|axis| 1 << axis).sum());
        let masks = [("begin_mask", mask.clone()), ("end_mask", mask)];
        let inputs = [source, begin, ends, self.vector(steps)?];
        Ok(Value::whole(self.apply_with("StridedSlice", &inputs, masks)?, dims))
    }

    /// A loop that reads a batch of sequences step by step does so from a list, as TensorFlow's
    /// recurrent layers do. Fusions then multiply the whole sequence ahead of the loop.
    fn item_of_sequence(&self, x: &Value, step: Size) -> Result<Option<Edge>> {
        let counter = step.open.filter(|&it| step.offset == 0 && self.is_counter(it));
        let Some(counter) = counter.filter(|&it| self.level(x.core) < self.level(it)) else {
            return Ok(None);
        };
        if x.rank() != 3 || self.dtype(x.core) != DType::F32 {
            return Ok(None);
        }
        let shape = Vec::from_iter(Size::shape(&x.dims[1..]).signed().map(Size::of));
        let shape = self.vector(&shape)?;
        let list = self.apply("TensorListFromTensor", &[self.dense(x)?, shape])?;
        let inputs = [list, self.cast(counter, DType::I32)?, shape];
        let dtype = [("element_dtype", Attr::Type(DType::F32))];
        self.apply_with("TensorListGetItem", &inputs, dtype).map(Some)
    }

    /// `x` with the scalar `filler` before and after it along each axis. Negative counts cut.
    pub fn pad(&self, x: &Value, filler: Edge, edges: &[[Size; 2]]) -> Result<Value> {
        let (mut added, mut larger, mut starts, mut dims) = (vec![], vec![], vec![], vec![]);
        for (&dim, &[low, high]) in x.dims.iter().zip(edges) {
            let [before, after] = [self.at_least_zero(low)?, self.at_least_zero(high)?];
            added.extend([before, after]);
            larger.push(self.sum(self.sum(dim, before)?, after)?);
            starts.push(self.difference(before, low)?);
            dims.push(self.sum(self.sum(dim, low)?, high)?);
        }
        if added.iter().all(|&count| count == Size::ZERO) {
            return self.slice(x, &starts, dims);
        }
        let pairs = [Size::of(x.rank() as i64), Size::of(2)];
        let (source, added) = (self.dense(x)?, self.reshape(self.vector(&added)?, &pairs)?);
        let padded = match self.number(filler).map(f64::to_bits) {
            Some(0) => self.apply("Pad", &[source, added])?,
            _ => self.apply("PadV2", &[source, added, filler])?,
        };
        self.slice(&Value::whole(padded, larger), &starts, dims)
    }

    pub fn pad_axis(&self, x: &Value, filler: Edge, axis: usize, edge: [Size; 2]) -> Result<Value> {
        let mut edges = vec![[Size::ZERO; 2]; x.rank()];
        edges[axis] = edge;
        self.pad(x, filler, &edges)
    }

    /// `x` with its elements `steps` apart along each axis, and the scalar `filler` between them.
    pub fn dilate(&self, x: &Value, filler: Edge, steps: &[Size]) -> Result<Value> {
        let mut x = x.clone();
        for (axis, &step) in steps.iter().enumerate().filter(|(_, step)| **step != Size::ONE) {
            let (len, mut dims) = (x.dims[axis], x.dims.clone());
            dims.insert(axis + 1, Size::ONE);
            let gaps = [Size::ZERO, step.plus(-1)];
            let spread =
                self.pad_axis(&self.reshaped(&x, dims.clone())?, filler, axis + 1, gaps)?;
            dims.splice(axis..axis + 2, [self.product(&[len, step])?]);
            let flat = self.reshaped(&spread, dims)?;
            x = self.slice_axis(&flat, axis, Size::ZERO, self.span(len, step)?)?;
        }
        Ok(x)
    }

    /// There is at least one of `parts`, and all have one rank.
    pub fn concatenate(&self, parts: &[Value], axis: usize) -> Result<Value> {
        let mut dims = parts[0].dims.clone();
        dims[axis] =
            parts.iter().try_fold(Size::ZERO, |len, part| self.sum(len, part.dims[axis]))?;
        let lists = parts.iter().map(|part| self.elements(part).filter(|_| axis == 0));
        if let Some(scalars) = lists.collect::<Option<Vec<_>>>().map(|lists| lists.concat())
            && !scalars.is_empty()
        {
            return self.list(&scalars, dims);
        }
        if let [only] = parts {
            return Ok(only.clone());
        }
        let inputs = parts.iter().map(|part| self.dense(part)).chain([self.axis(axis)]);
        Ok(Value::whole(self.apply("ConcatV2", &inputs.collect::<Result<Vec<_>>>()?)?, dims))
    }

    pub fn reverse(&self, x: &Value, axes: &[usize]) -> Result<Value> {
        let places = x.places(axes);
        match places.is_empty() {
            true => Ok(x.clone()),
            false => Ok(x.with_core(self.apply("ReverseV2", &[x.core, self.axis_list(&places)?])?)),
        }
    }

    /// `x` with `axis` replaced by the axes of `positions`, which say what to take along it.
    pub fn gather(&self, x: &Value, axis: usize, positions: &Value) -> Result<Value> {
        let inputs = [self.dense(x)?, self.dense(positions)?, self.axis(axis)?];
        let dims = [&x.dims[..axis], &positions.dims, &x.dims[axis + 1..]].concat();
        Ok(Value::whole(self.apply("GatherV2", &inputs)?, dims))
    }

    /// `x` with `part` at `starts`, or as near to there as it fits.
    pub fn overwrite(&self, x: &Value, part: &Value, starts: &[Size]) -> Result<Value> {
        let inputs = [self.dense(x)?, self.dense(part)?, self.vector(starts)?];
        Ok(Value::whole(self.apply("XlaDynamicUpdateSlice", &inputs)?, x.dims.clone()))
    }
}
