//! Ops that make tensors from shapes and a few numbers.

use weir_core::{DType, Result, Tensor, axis_index, ensure};

use super::layout::rearrange;
use super::{Row, folded, one, several, values};
use crate::hlo::Array;
use crate::trace::{Site, Value};

pub const ROWS: &[Row] = &[
    folded("Const"),
    folded("BroadcastArgs"),
    folded("BroadcastGradientArgs"),
    folded("ConcatOffset"),
    folded("LinSpace"),
    folded("Range"),
    several("Shape", shapes),
    several("ShapeN", shapes),
    one("Size", |op| Ok(op.module.number(op.output_type(0), op.array(0)?.len() as u64))),
    one("Rank", |op| Ok(op.module.number(DType::I32, op.array(0)?.rank() as u64))),
    one("Fill", |op| Ok(op.scalar(1)?.broadcast(&op.output_dims(0)?))).fixing(&[0]),
    several("ZerosLike", zeros_like),
    one("OnesLike", |op| {
        op.arrays().map(|[x]| op.module.number(x.dtype(), 1).broadcast(&x.dims()))
    }),
    one("OneHot", one_hot).fixing(&[1]),
    one("MatrixBandPart", band),
    one("Diag", |op| rearrange(op, |_| true)),
    one("DiagPart", |op| rearrange(op, |_| true)),
    one("MatrixDiagV3", |op| rearrange(op, |input| input == 0 || input == 4)),
    one("MatrixDiagPartV3", |op| rearrange(op, |input| input != 1)),
    one("MatrixSetDiagV3", |op| rearrange(op, |input| input != 2)),
];

fn shapes<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let shape = |input: &Value<'m>| {
        let sizes = Vec::from_iter(input.array()?.dims().into_iter().map(|size| size as i64));
        Ok(op.module.constant(Tensor::from_ints(op.output_type(0), &[sizes.len()], &sizes)?))
    };
    values(op.inputs.iter().map(shape).collect::<Result<Vec<_>>>()?)
}

fn zeros_like<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    Ok(vec![super::lists::zeros_like(&op.inputs[0])?])
}

fn one_hot<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (indices, dims) = (op.array(0)?.convert(DType::I64), op.output_dims(0)?);
    let axis = axis_index(op.attr("axis")?, dims.len())?;
    let is_hot = op.module.iota(DType::I64, &dims, axis).compare("EQ", indices.expand(axis));
    Ok(is_hot.select(op.scalar(2)?, op.scalar(3)?))
}

fn band<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let x = op.array(0)?;
    ensure!(x.rank() >= 2, "the input must hold matrices");
    let sides = &x.dims()[x.rank() - 2..];
    let [row, column] = [0, 1].map(|axis| op.module.iota(DType::I64, sides, axis));
    let within = |input: usize, distance: Array<'m>| {
        let limit = op.scalar(input)?.convert(DType::I64);
        op.require(limit.compare("LE", sides[input - 1]));
        Ok::<_, weir_core::Error>(limit.compare("LT", 0.0) | distance.compare("LE", limit))
    };
    Ok((within(1, row - column)? & within(2, column - row)?).select(x, 0.0))
}
