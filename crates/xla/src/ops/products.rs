//! Products of matrices and tensors, and triangular systems.

use weir_core::{DType, Result, bail, ensure};

use super::{Row, one};
use crate::hlo::{Array, broadcast_dims};
use crate::trace::Site;

pub const ROWS: &[Row] = &[
    one("MatMul", |op| multiply(op, ["transpose_a", "transpose_b"], |x| x)),
    one("BatchMatMul", multiply_batches),
    one("BatchMatMulV2", multiply_batches),
    one("BatchMatMulV3", multiply_batches),
    one("Einsum", einsum),
    one("Cholesky", cholesky),
    one("MatrixTriangularSolve", solve),
];

fn multiply_batches<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    multiply(op, ["adj_x", "adj_y"], Array::conjugate)
}

/// Two batches of matrices, repeated so that the batches have one shape.
fn batches(both: [Array<'_>; 2]) -> [Array<'_>; 2] {
    let [a, b] = both.map(|x| x.dims()[..x.rank() - 2].to_vec());
    both.map(|x| x.broadcast(&[&broadcast_dims(&a, &b), &x.dims()[x.rank() - 2..]].concat()))
}

/// Where one of `flags` is set, its matrices are transposed and `adjusted`.
fn multiply<'m>(
    op: &Site<'m>,
    flags: [&str; 2],
    adjusted: fn(Array<'m>) -> Array<'m>,
) -> Result<Array<'m>> {
    let (flips, mut both): ([bool; 2], _) =
        ([op.attr(flags[0])?, op.attr(flags[1])?], op.arrays::<2>()?);
    for (x, flips) in both.iter_mut().zip(flips) {
        *x = if flips { adjusted(*x) } else { *x }.convert(op.output_type(0)).wide();
    }
    // One matrix on the right serves the whole batch as it is.
    let [a, b] = if both[1].rank() == 2 { both } else { batches(both) };
    let batch: Vec<_> = (0..b.rank() - 2).map(|axis| [axis; 2]).collect();
    let summed = [a.rank() - 1 - usize::from(flips[0]), b.rank() - 2 + usize::from(flips[1])];
    Ok(a.dot(b, &batch, &[summed]))
}

/// An array with a label for each axis. Those that an ellipsis stands for are negative.
struct Labelled<'m>(Array<'m>, Vec<i32>);

/// The labels of `text`, in which an ellipsis stands for as many axes as `rank` leaves.
fn labels(text: &str, rank: usize) -> Result<Vec<i32>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    let letters = |text: &str| Vec::from_iter(text.bytes().map(i32::from));
    let spare = rank as i32 - (before.len() + after.len()) as i32;
    ensure!(spare == 0 || spare > 0 && text.contains("..."), "the equation does not fit the ranks");
    Ok([letters(before), (-spare..0).collect(), letters(after)].concat())
}

impl<'m> Labelled<'m> {
    fn axis(&self, label: i32) -> Option<usize> {
        self.1.iter().position(|&known| known == label)
    }

    /// With each label once, and only those that are `wanted`.
    fn reduced(self, wanted: impl Fn(i32) -> bool) -> Self {
        let (mut x, mut kept, mut summed) = (self.0, Vec::new(), Vec::new());
        for (axis, &label) in self.1.iter().enumerate() {
            match self.axis(label).filter(|&first| first != axis) {
                None if wanted(label) => kept.push(label),
                None => summed.push(axis),
                Some(first) => {
                    let [a, b] =
                        [first, axis].map(|axis| x.module.iota(DType::I32, &x.dims(), axis));
                    x = a.compare("EQ", b).select(x, 0.0);
                    summed.push(axis);
                }
            }
        }
        Self(x.sum(&summed), kept)
    }

    /// With the axes of size 1 that broadcast against `other` repeated.
    fn stretched(&self, other: &Self) -> Array<'m> {
        let size = |(&label, size): (&i32, usize)| match other.axis(label) {
            Some(axis) if size == 1 => other.0.dims()[axis],
            _ => size,
        };
        self.0.broadcast(&Vec::from_iter(self.1.iter().zip(self.0.dims()).map(size)))
    }

    fn times(&self, other: &Self, output: &[i32]) -> Self {
        let shared =
            self.1.iter().enumerate().filter_map(|(axis, &label)| Some([axis, other.axis(label)?]));
        let (batch, summed): (Vec<_>, Vec<_>) =
            shared.partition(|pair| output.contains(&self.1[pair[0]]));
        let mut labels: Vec<_> = batch.iter().map(|pair| self.1[pair[0]]).collect();
        labels.extend(self.1.iter().filter(|&&label| other.axis(label).is_none()));
        labels.extend(other.1.iter().filter(|&&label| self.axis(label).is_none()));
        Self(self.stretched(other).dot(other.stretched(self), &batch, &summed), labels)
    }
}

fn einsum<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let equation: &str = op.attr("equation")?;
    let Some((inputs, output)) = equation.split_once("->") else {
        bail!(InvalidArgument, "the equation has no arrow")
    };
    let labelled = |(text, index)| {
        let x = op.array(index)?.wide();
        Ok(Labelled(x, labels(text, x.rank())?))
    };
    let mut inputs =
        inputs.split(',').zip(0..op.inputs.len()).map(labelled).collect::<Result<Vec<_>>>()?;
    let dims = op.output_dims(0)?;
    let output = labels(output, dims.len())?;
    let last = inputs.remove(inputs.len() - 1);
    let result = match inputs.pop() {
        None => last.reduced(|label| output.contains(&label)),
        Some(first) => {
            let first =
                first.reduced(|label| output.contains(&label) || last.axis(label).is_some());
            first.times(
                &last.reduced(|label| output.contains(&label) || first.axis(label).is_some()),
                &output,
            )
        }
    };
    let output = Labelled(result.0, output);
    let mut order = Vec::from_iter(0..result.1.len());
    order.sort_by_key(|&axis| output.axis(result.1[axis]));
    let places = order.iter().filter_map(|&axis| output.axis(result.1[axis]));
    let mut x = result.0.transpose(&order).spread(&dims, places);
    // A label that the output repeats makes a diagonal.
    for (axis, &label) in output.1.iter().enumerate() {
        if let Some(first) = output.axis(label).filter(|&first| first != axis) {
            let [a, b] = [first, axis].map(|axis| op.module.iota(DType::I32, &dims, axis));
            x = a.compare("EQ", b).select(x, 0.0);
        }
    }
    Ok(x)
}

/// How far each element of the matrices lies below the diagonal.
fn depth(matrices: Array<'_>) -> Array<'_> {
    let sides = &matrices.dims()[matrices.rank() - 2..];
    matrices.module.iota(DType::I32, sides, 0) - matrices.module.iota(DType::I32, sides, 1)
}

fn cholesky<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [x] = op.wide()?;
    let x = x.except(depth(x).compare("EQ", 0.0), x.part("real").convert(x.dtype()));
    let factor = depth(x)
        .compare("GE", 0.0)
        .select(op.module.emit_one("cholesky", &[x], "lower = true", x.of()), 0.0);
    // Our kernel knows what to give for a matrix that has no factor.
    op.require(!factor.is_nan());
    Ok(factor)
}

fn solve<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [matrix, right] = batches(op.wide()?);
    op.require(depth(matrix).compare("NE", 0.0) | matrix.compare("NE", 0.0));
    let attributes = format!(
        "left_side = true, lower = {}, unit_diagonal = false, transpose_a = #stablehlo<transpose {}>",
        op.attr::<bool>("lower")?,
        if op.attr("adjoint")? { "ADJOINT" } else { "NO_TRANSPOSE" }
    );
    Ok(op.module.emit_one("triangular_solve", &[matrix, right], &attributes, right.of()))
}
