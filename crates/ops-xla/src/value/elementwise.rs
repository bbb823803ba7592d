//! Elementwise ops, which work on the cores as they lie.

use weir_core::{DType, Result};
use weir_graph::Edge;

use super::Value;
use crate::terms::Terms;

impl Terms<'_> {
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
