//! One operation with its operands, as a rule sees it. What a rule reads here has been checked.

use weir_core::{DType, Result, ensure, error};
use weir_stablehlo::{Attribute, Operation, Region, TensorType};

use crate::interpreter::{Interpreter, tensor_type};
use crate::terms::{Size, Terms};
use crate::value::Value;

pub struct Call<'a, 't> {
    pub t: &'a Terms<'t>,
    pub interpreter: &'a Interpreter<'a, 't>,
    pub op: &'a Operation,
    pub operands: Vec<Value>,
}

impl<'a> Call<'a, '_> {
    /// The first `N`.
    pub fn operands<const N: usize>(&self) -> Result<&[Value; N]> {
        let count = self.operands.len();
        let missing = || error!(InvalidArgument, "expected {N} operands, but got {count}");
        self.operands.first_chunk().ok_or_else(missing)
    }

    pub fn region(&self, index: usize) -> Result<&'a Region> {
        self.op.regions.get(index).ok_or_else(|| error!(InvalidArgument, "it lacks region {index}"))
    }

    /// The function that a custom call applies.
    pub fn computation(&self) -> Result<&'a Region> {
        match self.op.find("called_computations") {
            Some(Attribute::Array(names)) if let [Attribute::String(name)] = &names[..] => {
                self.interpreter.module.function(name)
            }
            _ => Err(error!(InvalidArgument, "it must name one computation")),
        }
    }

    pub fn result_type(&self, index: usize) -> Result<&'a TensorType> {
        let missing = || error!(InvalidArgument, "it lacks result {index}");
        tensor_type(&self.op.results.get(index).ok_or_else(missing)?.1)
    }

    /// That of the first result.
    pub fn dtype(&self) -> Result<DType> {
        Ok(self.result_type(0)?.dtype)
    }

    /// Those of the first result, which must all be known.
    pub fn result_dims(&self) -> Result<Vec<Size>> {
        known_dims(self.result_type(0)?)
    }

    /// The only result, if it has no elements. Few ordinary ops take every such case.
    pub fn empty_result(&self) -> Option<Value> {
        let dims = self.result_dims().ok().filter(|dims| dims.contains(&Size::ZERO))?;
        Some(Value::splat(self.t.int(self.dtype().ok()?, 0).ok()?, dims))
    }

    /// An attribute that is one of `rank` axes.
    pub fn axis(&self, name: &str, rank: usize) -> Result<usize> {
        Ok(checked_axes(&[self.op.int(name)?], rank, name)?[0])
    }

    /// An attribute that lists some of `rank` axes.
    pub fn axes(&self, name: &str, rank: usize) -> Result<Vec<usize>> {
        checked_axes(&self.op.ints(name)?, rank, name)
    }

    /// An attribute that lists `count` integers.
    pub fn sizes(&self, name: &str, count: usize) -> Result<Vec<Size>> {
        let ints = self.op.ints(name)?;
        ensure!(ints.len() == count, "{name} must have {count} elements, but is {ints:?}");
        Ok(ints.into_iter().map(Size::of).collect())
    }

    /// An attribute that lists `count` strides or dilations.
    pub fn steps(&self, name: &str, count: usize) -> Result<Vec<i64>> {
        checked_steps(&self.sizes(name, count)?)
    }

    /// An operand that lists `count` integers.
    pub fn sizes_in(&self, operand: &Value, count: usize) -> Result<Vec<Size>> {
        let sizes = self.t.sizes_in(operand)?;
        ensure!(sizes.len() == count, "expected {count} sizes, but got {}", sizes.len());
        Ok(sizes)
    }
}

pub fn known_dims(tensor: &TensorType) -> Result<Vec<Size>> {
    let open = || error!(InvalidArgument, "its result has the open shape {}", tensor.shape);
    Ok(tensor.shape.to_known().ok_or_else(open)?.iter().map(|&dim| Size::of(dim as i64)).collect())
}

/// Distinct axes, each below `rank`.
pub fn checked_axes(axes: &[i64], rank: usize, name: &str) -> Result<Vec<usize>> {
    let is_good = |(at, axis)| (0..rank as i64).contains(axis) && !axes[..at].contains(axis);
    ensure!(axes.iter().enumerate().all(is_good), "{name} {axes:?} does not suit rank {rank}");
    Ok(axes.iter().map(|&axis| axis as usize).collect())
}

pub fn checked_steps(steps: &[Size]) -> Result<Vec<i64>> {
    let step = |size: &Size| size.known().filter(|step| (1..=i32::MAX.into()).contains(step));
    let bad = || error!(InvalidArgument, "strides and dilations must be positive constants");
    steps.iter().map(step).collect::<Option<_>>().ok_or_else(bad)
}
