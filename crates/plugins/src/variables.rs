//! The variables among the inputs of a plugin's kernel.
//!
//! The plugin writes to a value long after it has asked for it. So its first use of any variable
//! locks them all, in an order that cannot deadlock, and the end of the call unlocks them.

use std::sync::Arc;

use parking_lot::MutexGuard;
use weir_core::{DType, Result, Tensor, bail, ensure, error, is_aligned};
use weir_op::Variable;
use weir_op::state::resource;

use crate::Call;

pub struct Locks<'a> {
    /// One for each input, or none at all.
    variables: &'a [Option<Arc<Variable>>],
    held: Vec<(&'a Arc<Variable>, MutexGuard<'a, Option<Tensor>>)>,
}

impl<'a> Locks<'a> {
    #[inline]
    pub fn new(variables: &'a [Option<Arc<Variable>>]) -> Self {
        Self { variables, held: Vec::new() }
    }

    fn slot(&mut self, input: usize) -> Option<(&'a Variable, &mut Option<Tensor>)> {
        let wanted = self.variables.get(input)?.as_ref()?;
        if self.held.is_empty() {
            let mut all = Vec::from_iter(self.variables.iter().flatten());
            all.sort_by_key(|variable| Arc::as_ptr(variable));
            all.dedup_by_key(|variable| Arc::as_ptr(variable));
            self.held
                .extend(all.into_iter().map(|variable| (variable, variable.lock_for_writing())));
        }
        let (_, slot) = self.held.iter_mut().find(|(held, _)| Arc::ptr_eq(held, wanted))?;
        Some((wanted, slot))
    }
}

impl<'a> Call<'a, '_> {
    /// The variable of a resource or reference input, and what it holds.
    pub fn lock(&mut self, input: i32) -> Result<(&'a Variable, &mut Option<Tensor>)> {
        let place = self.input_port(input)?.0;
        self.locks
            .slot(place)
            .ok_or_else(|| error!(InvalidArgument, "input {input} is no variable"))
    }

    pub fn variable_value(&mut self, input: i32) -> Result<&mut Tensor> {
        let (variable, slot) = self.lock(input)?;
        slot.as_mut().ok_or_else(|| {
            error!(FailedPrecondition, "variable '{}' is uninitialized", variable.name())
        })
    }

    /// A handle to the variable's own memory, which no earlier reader shares.
    pub fn lend_variable(&mut self, input: i32) -> Result<Tensor> {
        let variable = std::ptr::from_ref(self.lock(input)?.0);
        let is_lent = self.lent.contains(&variable);
        let value = self.variable_value(input)?;
        if !is_lent && value.dtype().is_plain() && !is_aligned(value.bytes_mut()?) {
            *value = value.copy()?;
        }
        let value = value.clone();
        self.lent.push(variable);
        Ok(value)
    }

    /// The variable's own memory, and a like input by which the plugin will change it.
    pub fn operands_of_update(&mut self, input: i32, change: i32) -> Result<[Tensor; 2]> {
        let (given, held) = (self.input(change)?.clone(), self.lend_variable(input)?);
        let is_alike = (held.dtype(), held.dims()) == (given.dtype(), given.dims());
        ensure!(
            is_alike,
            "cannot update {} {:?} with {} {:?}",
            held.dtype(),
            held.dims(),
            given.dtype(),
            given.dims()
        );
        Ok([held, given])
    }

    pub fn assign(&mut self, input: i32, value: Tensor, keeps_shape: bool) -> Result<()> {
        let (variable, slot) = self.lock(input)?;
        if let Some(old) = slot {
            let name = variable.name();
            let (held, given) = (old.dtype(), value.dtype());
            ensure!(held == given, "variable '{name}' holds {held}, but is assigned {given}");
            let (held, given) = (old.dims(), value.dims());
            ensure!(
                !keeps_shape || held == given,
                "variable '{name}' has shape {held:?}, not {given:?}"
            );
        }
        *slot = Some(value.into_private()?);
        self.lent.retain(|lent| !std::ptr::eq(*lent, variable));
        Ok(())
    }

    pub fn forward_reference(&mut self, input: i32, output: i32) -> Result<()> {
        let ((from, given), (to, wanted)) = (self.input_port(input)?, self.output_port(output)?);
        ensure!(
            given.is_ref && given == wanted,
            "input {input} is {given}, and output {output} is {wanted}"
        );
        self.outputs[to] = Some(self.given(from).clone());
        Ok(())
    }

    /// Makes the first output a reference to a new variable.
    pub fn set_temporary(&mut self, name: &str, value: Tensor) -> Result<()> {
        let (port, dtype) = (self.output_port(0)?.1, value.dtype());
        ensure!(
            port.is_ref && port.dtype == dtype,
            "output 0 is {port}, not a reference to {dtype}"
        );
        let variable = Variable::uninitialized(name);
        variable.assign(value)?;
        self.outputs[0] = Some(resource(variable)?);
        Ok(())
    }

    /// Makes the first output the last value of a variable from [`Self::set_temporary`].
    pub fn destroy_temporary(&mut self, input: i32, name: &str) -> Result<()> {
        let (variable, slot) = self.lock(input)?;
        let Some(value) = slot.take_if(|_| variable.name() == name) else {
            bail!(NotFound, "there is no temporary variable '{name}'");
        };
        self.set_output(0, value)
    }

    /// Gives the variable zeros of the type and shape that it has.
    pub fn renew_variable(&mut self, input: i32) -> Result<()> {
        let value = self.variable_value(input)?;
        ensure!(value.dtype() != DType::Resource, "a variable of resources cannot be zeros");
        let zeros = Tensor::zeros(value.dtype(), value.dims())?;
        self.assign(input, zeros, true)
    }
}
