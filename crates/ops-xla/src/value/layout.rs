//! From views to the tensors that ordinary ops take, and back.

use weir_core::{Result, bail, ensure};
use weir_graph::Edge;

use super::{Value, plain_axes};
use crate::terms::{Size, Terms};

impl Terms<'_> {
    /// All of `core`, whose open sizes are read from it in the run.
    pub fn measured(&self, core: Edge) -> Result<Value> {
        let shape = self.shape(core);
        let Some(dims) = shape.dims() else { bail!(Unimplemented, "a tensor's rank is unknown") };
        let size = |(axis, dim): (usize, &Option<usize>)| match *dim {
            Some(known) => Ok(Size::of(known as i64)),
            None => Ok(self.size(self.element(self.apply("Shape", &[core])?, axis)?)),
        };
        Ok(Value::whole(core, dims.iter().enumerate().map(size).collect::<Result<_>>()?))
    }

    pub fn all_dense(&self, values: &[Value]) -> Result<Vec<Edge>> {
        values.iter().map(|value| self.dense(value)).collect()
    }

    /// The tensor that `value` stands for.
    pub fn dense(&self, value: &Value) -> Result<Edge> {
        if !value.repeats() {
            return self.arranged(value, &plain_axes(&value.dims));
        }
        let small = self.aligned(value, &plain_axes(&value.dims))?;
        self.apply("BroadcastTo", &[small, self.vector(&value.dims)?])
    }

    /// `value`, with a core that has all of its elements.
    pub fn solid(&self, value: &Value) -> Result<Value> {
        match value.repeats() {
            true => Ok(Value::whole(self.dense(value)?, value.dims.clone())),
            false => Ok(value.clone()),
        }
    }

    /// The core with these `axes`, which have a size of 1 where it holds nothing.
    pub fn arranged(&self, value: &Value, axes: &[Option<usize>]) -> Result<Edge> {
        let axes = Vec::from_iter(axes.iter().map(|axis| axis.filter(|&axis| value.holds(axis))));
        let (held, wanted) = (value.held(), Vec::from_iter(axes.iter().flatten().copied()));
        ensure!(held.len() == wanted.len(), "the operands' shapes do not agree");
        let (mut core, mut now) = (value.core, value.axes.clone());
        if held != wanted {
            now.iter_mut().flatten().zip(&wanted).for_each(|(axis, &next)| *axis = next);
            let source = |(at, axis): (usize, &Option<usize>)| {
                value.axes.iter().position(|old| axis.is_some() && old == axis).unwrap_or(at)
            };
            let order = Vec::from_iter(now.iter().enumerate().map(source));
            core = self.apply("Transpose", &[core, self.axis_list(&order)?])?;
        }
        let dim = |axis: &Option<usize>| axis.map_or(Size::ONE, |axis| value.dims[axis]);
        if now == axes {
            Ok(core)
        } else {
            self.reshape(core, &Vec::from_iter(axes.iter().map(dim)))
        }
    }

    /// Like [`Self::arranged`], but may leave out leading axes, as broadcasting does.
    pub(super) fn aligned(&self, value: &Value, axes: &[Option<usize>]) -> Result<Edge> {
        let is_held = |axis: &Option<usize>| axis.is_some_and(|axis| value.holds(axis));
        let first = axes.iter().position(is_held).unwrap_or(axes.len());
        let kept = value.axes.iter().take_while(|axis| axis.is_none()).count();
        let is_constant = self.value(value.core).is_some();
        self.arranged(
            value,
            &axes[first.checked_sub(kept).filter(|_| !is_constant).unwrap_or(first)..],
        )
    }

    pub fn reshape(&self, x: Edge, dims: &[Size]) -> Result<Edge> {
        let x = self.parts(x, "Reshape").map_or(x, |[original, _]| original);
        let open = dims.iter().filter(|dim| dim.known().is_none()).count();
        if open == 0 && self.shape(x) == Size::shape(dims) {
            return Ok(x);
        }
        // One open size follows from the others, so a run need not compute it.
        let is_implied = open == 1 && !dims.contains(&Size::ZERO);
        let spell =
            |&dim: &Size| if is_implied { Size::of(dim.known().unwrap_or(-1)) } else { dim };
        self.apply("Reshape", &[x, self.vector(&Vec::from_iter(dims.iter().map(spell)))?])
    }
}
