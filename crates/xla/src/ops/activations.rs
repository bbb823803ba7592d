//! Activations, biases and losses, and their backward ops.

use weir_core::{DType, Result, ensure};

use super::{Row, alike, as_formatted, channels_last, leading_axes, one, several, values};
use crate::hlo::{Array, Combiner, broadcast_dims};
use crate::trace::{Site, Value};

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_FLOOR: f64 = 1.758_099_340_847_376_8;

pub const ROWS: &[Row] = &[
    one("Relu", |op| op.arrays().map(|[x]| x.max(0.0))),
    one("ReluGrad", |op| alike(op).map(|[slope, x]| slope * flag(x.compare("GT", 0.0), slope))),
    one("Relu6", |op| op.arrays().map(|[x]| x.max(0.0).min(6.0))),
    one("Relu6Grad", |op| {
        alike(op).map(|[slope, x]| slope * flag(x.compare("GT", 0.0) & x.compare("LT", 6.0), slope))
    }),
    one("LeakyRelu", |op| op.wide().and_then(|[x]| leak(op, x, x))),
    one("LeakyReluGrad", |op| alike(op).and_then(|[slope, x]| leak(op, slope, x))),
    one("Elu", |op| op.wide().map(|[x]| x.except(is_negative(x), expm1(x)))),
    one("EluGrad", |op| {
        alike(op).map(|[slope, y]| slope.except(is_negative(y), (y + 1.0) * slope))
    }),
    one("Selu", |op| {
        op.wide().map(|[x]| is_negative(x).select(SELU_FLOOR * expm1(x), SELU_SCALE * x))
    }),
    one("SeluGrad", |op| {
        alike(op)
            .map(|[slope, y]| slope * (y + SELU_FLOOR).except(y.compare("GE", 0.0), SELU_SCALE))
    }),
    one("Sigmoid", |op| op.wide().map(|[x]| x.unary("logistic"))),
    one("SigmoidGrad", |op| alike(op).map(|[y, slope]| slope * y * (1.0 - y))),
    one("Tanh", |op| op.wide().map(|[x]| x.unary("tanh"))),
    one("TanhGrad", |op| alike(op).map(|[y, slope]| slope * (1.0 - y * y))),
    one("Softplus", |op| {
        op.wide().map(|[x]| x.max(0.0) + (-x.unary("abs")).exp().unary("log_plus_one"))
    }),
    one("SoftplusGrad", |op| alike(op).map(|[slope, x]| slope / (1.0 + (-x).exp()))),
    one("Softsign", |op| op.wide().map(|[x]| x / (1.0 + x.unary("abs")))),
    one("SoftsignGrad", |op| {
        alike(op).map(|[slope, x]| slope / (1.0 + x.unary("abs")) / (1.0 + x.unary("abs")))
    }),
    one("Softmax", |op| op.wide().map(|[x]| softmax(x))),
    one("LogSoftmax", |op| op.wide().map(|[x]| log_softmax(x))),
    several("SoftmaxCrossEntropyWithLogits", cross_entropy),
    several("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy),
    one("L2Loss", |op| op.wide().map(|[x]| (x * x).flatten().sum(&[0]) * 0.5)),
    one("BiasAdd", add_bias),
    one("BiasAddGrad", bias_slope),
];

fn flag<'m>(condition: Array<'m>, like: Array<'m>) -> Array<'m> {
    condition.convert(like.dtype())
}

fn is_negative(x: Array<'_>) -> Array<'_> {
    x.compare("LT", 0.0)
}

fn expm1(x: Array<'_>) -> Array<'_> {
    x.unary("exponential_minus_one")
}

fn leak<'m>(op: &Site<'m>, value: Array<'m>, x: Array<'m>) -> Result<Array<'m>> {
    Ok(x.compare("GT", 0.0).select(value, value * f64::from(op.attr::<f32>("alpha")?)))
}

/// Combines each row, and keeps its axis.
fn across(x: Array<'_>, combiner: Combiner) -> Array<'_> {
    x.reduce(combiner, &[x.rank() - 1]).expand(x.rank() - 1)
}

fn softmax(x: Array<'_>) -> Array<'_> {
    let powers = (x - across(x, Combiner::Max)).exp();
    powers / across(powers, Combiner::Add)
}

fn log_softmax(x: Array<'_>) -> Array<'_> {
    let shifted = x - across(x, Combiner::Max);
    shifted - across(shifted.exp(), Combiner::Add).unary("log")
}

fn cross_entropy<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let [scores, labels] = op.wide()?;
    let scores = scores.broadcast(&broadcast_dims(&scores.dims(), &labels.dims()));
    ensure!(scores.rank() == 2, "the scores must be a matrix");
    values([(labels * -log_softmax(scores)).sum(&[1]), softmax(scores) - labels])
}

fn sparse_cross_entropy<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let [scores, labels] = op.wide()?;
    let dims = scores.dims();
    ensure!(dims[1] > 0, "there must be a class");
    op.require_below(labels, dims[1]);
    let is_label =
        op.module.iota(DType::I32, &dims, 1).compare("EQ", labels.convert(DType::I32).expand(1));
    let losses = is_label.select(-log_softmax(scores), 0.0).sum(&[1]);
    values([losses, softmax(scores) - flag(is_label, scores)])
}

fn add_bias<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [x, bias] = op.wide()?;
    ensure!(x.rank() >= 2, "the input must have rank 2 or more");
    Ok(as_formatted(op, channels_last(op, x) + bias))
}

fn bias_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [slope] = op.wide()?;
    ensure!(slope.rank() >= 2, "the input must have rank 2 or more");
    Ok(channels_last(op, slope).sum(&leading_axes(slope)))
}
