//! Reading and changing variables, of both kinds.

use weir_core::{Result, bail, ensure};

use super::indexing::scatter_rows;
use super::{Row, one, several};
use crate::hlo::{Array, Combiner};
use crate::trace::{Site, Value};

pub const ROWS: &[Row] = &[
    one("ReadVariableOp", |op| op.read(0, op.output_type(0))),
    one("VarIsInitializedOp", is_initialized),
    one("VariableShape", shape),
    several("DisableCopyOnRead", |op| content(op).and_then(|_| done(op))),
    several("AssignVariableOp", assign),
    several("Assign", assign_reference),
    several("AssignAddVariableOp", |op| update(op, 1, |[x], [step]| [x + step])),
    several("AssignAdd", |op| update(op, 1, |[x], [step]| [x + step])),
    several("AssignSubVariableOp", |op| update(op, 1, |[x], [step]| [x - step])),
    several("AssignSub", |op| update(op, 1, |[x], [step]| [x - step])),
    several("ResourceScatterAdd", |op| scatter(op, op.array(2)?, Combiner::Add)),
    several("ResourceScatterSub", |op| scatter(op, -op.array(2)?, Combiner::Add)),
    several("ResourceScatterUpdate", |op| scatter(op, op.array(2)?, Combiner::Replace)),
    several("ResourceApplyGradientDescent", descend),
    several("ApplyGradientDescent", descend),
    several("ResourceApplyMomentum", momentum),
    several("ApplyMomentum", momentum),
    several("ResourceApplyKerasMomentum", keras_momentum),
    several("ResourceApplyAdadelta", adadelta),
    several("ApplyAdadelta", adadelta),
    several("ResourceApplyAdam", adam),
    several("ApplyAdam", adam),
];

type Done<'m> = Result<Vec<Value<'m>>>;

/// An op on a reference variable hands that on.
fn done<'m>(op: &Site<'m>) -> Done<'m> {
    Ok(op.inputs[..op.node.outputs().len()].to_vec())
}

fn content<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    op.content(0)?
        .ok_or_else(|| weir_core::error!(FailedPrecondition, "a variable is uninitialized"))
}

/// An anonymous variable holds an empty vector until it is assigned.
fn is_initialized<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let content = op.content(0)?;
    if content.is_some_and(|content| content.dims() == [0]) {
        bail!(Unimplemented, "XLA cannot tell whether an empty variable is initialized");
    }
    Ok(op.module.number(op.output_type(0), i32::from(content.is_some())))
}

fn shape<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let sizes = Vec::from_iter(content(op)?.dims().into_iter().map(|size| size as i64));
    Ok(op.module.constant(weir_core::Tensor::from_ints(op.output_type(0), &[sizes.len()], &sizes)?))
}

fn assign<'m>(op: &Site<'m>) -> Done<'m> {
    let (new, keeps_shape) = (op.array(1)?, op.attr::<bool>("validate_shape")?);
    let fits =
        |old: Array<'m>| old.dtype() == new.dtype() && (!keeps_shape || old.dims() == new.dims());
    ensure!(op.content(0)?.is_none_or(fits), "the value does not fit the variable");
    op.write(0, new).and_then(|()| done(op))
}

/// Only the kernel knows the shape that an uninitialized variable was declared with.
fn assign_reference<'m>(op: &Site<'m>) -> Done<'m> {
    content(op).and_then(|_| assign(op))
}

/// Lowers an op whose inputs are `V` variables of one shape, then `N` tensors. That at `full` has
/// the variables' shape, and the others are scalars.
fn update<'m, const V: usize, const N: usize>(
    op: &Site<'m>,
    full: usize,
    formula: impl FnOnce([Array<'m>; V], [Array<'m>; N]) -> [Array<'m>; V],
) -> Done<'m> {
    let like = op.array(full)?;
    let (mut variables, mut tensors) = ([like; V], [like.wide(); N]);
    for (index, variable) in variables.iter_mut().enumerate() {
        *variable = op.read(index, like.dtype())?.wide();
        ensure!(variable.dims() == like.dims(), "the variable has another shape");
    }
    for (index, tensor) in (V..).zip(&mut tensors).filter(|(index, _)| *index != full) {
        *tensor = op.scalar(index)?.wide();
    }
    let mut results = formula(variables, tensors).into_iter().enumerate();
    results.try_for_each(|(index, new)| op.write(index, new.convert(like.dtype())))?;
    done(op)
}

fn scatter<'m>(op: &Site<'m>, updates: Array<'m>, combiner: Combiner) -> Done<'m> {
    let (target, indices) = (op.read(0, updates.dtype())?, op.array(1)?);
    op.write(0, scatter_rows(target, indices, updates, combiner)?)?;
    op.require_below(indices, target.dims()[0]);
    done(op)
}

fn descend<'m>(op: &Site<'m>) -> Done<'m> {
    update(op, 2, |[x], [rate, slope]| [x - slope * rate])
}

fn momentum<'m>(op: &Site<'m>) -> Done<'m> {
    let looks_ahead = op.attr("use_nesterov")?;
    update(op, 3, |[x, speed], [rate, slope, momentum]| {
        let speed = speed * momentum + slope;
        [x - if looks_ahead { slope * rate + speed * momentum * rate } else { speed * rate }, speed]
    })
}

fn keras_momentum<'m>(op: &Site<'m>) -> Done<'m> {
    let looks_ahead = op.attr("use_nesterov")?;
    update(op, 3, |[x, speed], [rate, slope, momentum]| {
        let speed = speed * momentum - slope * rate;
        [x + if looks_ahead { speed * momentum - slope * rate } else { speed }, speed]
    })
}

fn adadelta<'m>(op: &Site<'m>) -> Done<'m> {
    update(op, 6, |[x, slopes, steps], [rate, decay, epsilon, slope]| {
        let slopes = slopes * decay + slope * slope * (1.0 - decay);
        let step = (steps + epsilon).unary("sqrt") * (slopes + epsilon).unary("rsqrt") * slope;
        [x - step * rate, slopes, steps * decay + step * step * (1.0 - decay)]
    })
}

fn adam<'m>(op: &Site<'m>) -> Done<'m> {
    let looks_ahead = op.attr("use_nesterov")?;
    update(op, 9, |[x, mean, square], [power1, power2, rate, beta1, beta2, epsilon, slope]| {
        let rate = rate * (1.0 - power2).unary("sqrt") / (1.0 - power1);
        let mean = mean + (slope - mean) * (1.0 - beta1);
        let square = square + (slope * slope - square) * (1.0 - beta2);
        let direction = if looks_ahead { slope * (1.0 - beta1) + mean * beta1 } else { mean };
        [x - direction * rate / (square.unary("sqrt") + epsilon), mean, square]
    })
}
