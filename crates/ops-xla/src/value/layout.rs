//! From views to the tensors that ordinary ops take, and back.

use weir_core::{DType, Result, Tensor, bail, ensure};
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

    /// A value of the type and shape of `like`. See [`Self::unknown`].
    pub fn unknown_like(&self, like: &Value) -> Result<Value> {
        let core = self.unknown(self.dtype(like.core), Size::shape(&like.dims))?;
        Ok(Value::whole(core, like.dims.clone()))
    }

    /// The last values of a loop's variables, which keep their shapes.
    pub fn repeat(
        &self,
        firsts: &[Value],
        goes_on: impl FnOnce(&[Value]) -> Result<Edge>,
        body: impl FnOnce(&[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let now =
            firsts.iter().map(|first| self.unknown_like(first)).collect::<Result<Vec<_>>>()?;
        let test = self.loop_block(|| Ok(vec![goes_on(&now)?]))?;
        let body = self.loop_block(|| self.all_dense(&body(&now)?))?;
        let variables = Vec::from_iter(now.iter().map(|variable| variable.core));
        let lasts = self.close_loop(&variables, &self.all_dense(firsts)?, [test, body])?;
        Ok(now.iter().zip(lasts).map(|(variable, last)| variable.with_core(last)).collect())
    }

    pub fn all_dense(&self, values: &[Value]) -> Result<Vec<Edge>> {
        values.iter().map(|value| self.dense(value)).collect()
    }

    /// Tokens put effects in order. Ours run in the order in which they were made.
    pub fn token(&self) -> Result<Value> {
        Ok(Value::scalar(self.constant(&Tensor::zeros(DType::QI8, &[])?)?))
    }

    /// No StableHLO tensor has the type of our tokens.
    pub fn is_token(&self, value: &Value) -> bool {
        self.dtype(value.core) == DType::QI8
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
    fn aligned(&self, value: &Value, axes: &[Option<usize>]) -> Result<Edge> {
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

    /// Applies `formula` to the cores, arranged so that they broadcast against each other. Its
    /// result must depend on each that is not a scalar.
    pub fn elementwise<const N: usize>(
        &self,
        values: [&Value; N],
        formula: impl Fn([Edge; N]) -> Result<Edge>,
    ) -> Result<Value> {
        let dims = Value::common_dims(&values)?;
        if let Some(list) = self.elementwise_on_lists(values, &dims, &formula)? {
            return Ok(list);
        }
        let is_held = |axis: &usize| values.iter().any(|value| value.holds(*axis));
        let count = (0..dims.len()).filter(is_held).count();
        // The largest operand stays as it lies, unless it is a mask or others have further axes.
        let merit = |value: &&Value| (self.dtype(value.core) != DType::Bool, value.axes.len());
        let largest =
            values.into_iter().rev().filter(|it| it.held().len() == count).max_by_key(merit);
        let in_order = || (0..dims.len()).map(|axis| Some(axis).filter(is_held)).collect();
        let mut axes = largest.map_or_else(in_order, |largest| largest.axes.clone());

        let mut cores = values.map(|value| value.core);
        for (core, value) in cores.iter_mut().zip(values) {
            *core = self.aligned(value, &axes)?;
        }
        let rank = cores.iter().filter_map(|&core| self.shape(core).rank()).max().unwrap_or(0);
        axes.drain(..axes.len().saturating_sub(rank));
        Ok(Value { core: formula(cores)?, axes, dims })
    }

    /// An ordinary elementwise op.
    pub fn map<const N: usize>(&self, op: &'static str, values: [&Value; N]) -> Result<Value> {
        self.elementwise(values, |cores| self.apply(op, &cores))
    }

    pub fn converted(&self, value: &Value, dtype: DType) -> Result<Value> {
        self.elementwise([value], |[x]| self.cast(x, dtype))
    }
}
