//! Short lists of integers. JAX computes shapes with them, so their elements are followed one by one.

use weir_core::{DType, MAX_RANK, Result, bail};
use weir_graph::{Attr, Edge};

use super::Value;
use crate::terms::{Size, Terms};

impl Terms<'_> {
    /// The scalars of an int32 or int64 value in order, if it was put together from them.
    pub fn elements(&self, value: &Value) -> Option<Vec<Edge>> {
        let count = Size::shape(&value.dims).element_count()?;
        if count > 2 * MAX_RANK || !self.dtype(value.core).is_index() {
            return None;
        }
        let core = self.parts(value.core, "Reshape").map_or(value.core, |[original, _]| original);
        if self.is_scalar(core) {
            return Some(vec![core; count]);
        }
        let known = || {
            let ints = self.value(core)?.to_ints().ok()?;
            ints.iter().map(|&int| self.int(self.dtype(core), int).ok()).collect()
        };
        let all: Vec<_> = self.inputs_of(core, "Pack").or_else(known)?;
        (all.len() == count && value.held().is_sorted()).then_some(all)
    }

    /// The inverse of [`Self::elements`], for at least one.
    pub fn list(&self, scalars: &[Edge], dims: Vec<Size>) -> Result<Value> {
        match scalars {
            &[only] => Ok(Value::splat(only, dims)),
            _ => self.reshaped(&self.measured(self.apply("Pack", scalars)?)?, dims),
        }
    }

    /// What a value of any integer type and a known shape holds.
    pub fn sizes_in(&self, value: &Value) -> Result<Vec<Size>> {
        if let Some(scalars) = self.elements(value) {
            return Ok(scalars.into_iter().map(|scalar| self.size(scalar)).collect());
        }
        let shape = Size::shape(&value.dims);
        let Some(count) = shape.element_count().filter(|&count| count <= 2 * MAX_RANK) else {
            bail!(InvalidArgument, "a list of sizes cannot have shape {shape}");
        };
        let flat = self.reshaped(&self.positions(value)?, vec![Size::of(count as i64)])?;
        (0..count).map(|at| Ok(self.size(self.element(self.dense(&flat)?, at)?))).collect()
    }

    /// Integers as int32. Those that do not fit stay out of any range.
    pub fn positions(&self, value: &Value) -> Result<Value> {
        let (least, most) = (i32::MIN.into(), i32::MAX.into());
        self.elementwise([value], |[x]| match self.dtype(x) {
            DType::U32 | DType::U64 => self.cast(self.with_int("Minimum", x, most)?, DType::I32),
            DType::I64 => match self.parts(x, "Cast") {
                Some([narrow]) if self.dtype(narrow) == DType::I32 => Ok(narrow),
                _ => {
                    let clamped =
                        self.with_int("Maximum", self.with_int("Minimum", x, most)?, least);
                    self.cast(clamped?, DType::I32)
                }
            },
            _ => self.cast(x, DType::I32),
        })
    }

    pub(super) fn element(&self, vector: Edge, at: usize) -> Result<Edge> {
        let [begin, end, step] = [at, at + 1, 1].map(|int| self.axis_list(&[int]));
        let shrinks = [("shrink_axis_mask", Attr::Int(1))];
        self.apply_with("StridedSlice", &[vector, begin?, end?, step?], shrinks)
    }

    /// `formula` of each element, if all `values` are lists and one is not yet known.
    pub(super) fn elementwise_on_lists<const N: usize>(
        &self,
        values: [&Value; N],
        dims: &[Size],
        formula: &impl Fn([Edge; N]) -> Result<Edge>,
    ) -> Result<Option<Value>> {
        let is_packed = |value: &&Value| self.inputs_of(value.core, "Pack").is_some();
        if !values.iter().any(is_packed) {
            return Ok(None);
        }
        let list =
            |value: &&Value| self.elements(&Value { dims: dims.to_vec(), ..(*value).clone() });
        let Some(lists) = values.iter().map(list).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let result = |at: usize| formula(std::array::from_fn(|operand| lists[operand][at]));
        let results = (0..lists[0].len()).map(result).collect::<Result<Vec<_>>>()?;
        self.list(&results, dims.to_vec()).map(Some)
    }
}
