//! Variables. Resource and reference variables are both a [`Variable`] behind a handle.

pub mod gather;
pub mod reference;
pub mod resource;

use weir_core::{Result, Tensor, ensure};
use weir_op::Variable;

use crate::combine::Combine;
use crate::common::same_type;

/// Adds `change` to the variable behind `handle`, or subtracts it.
fn adjust(handle: &Tensor, change: &Tensor, combine: Combine) -> Result<()> {
    handle.object::<Variable>()?.update(|value| {
        check_like(value, change)?;
        combine(value.bytes_mut()?, change.bytes()?);
        Ok(())
    })
}

/// Checks that `other` has the type and shape of a variable's `value`.
fn check_like(value: &Tensor, other: &Tensor) -> Result<()> {
    same_type(value.dtype(), other.dtype())?;
    let (held, given) = (value.dims(), other.dims());
    ensure!(held == given, "a variable of shape {held:?} cannot take a value of shape {given:?}");
    Ok(())
}
