//! Transposes a [`Csr`], and multiplies it by a dense matrix or by another.

use std::borrow::Cow;

use weir_core::{
    Complex32, Dim, PartialShape, Result, Tensor, element_count, ensure, merge_dims, try_filled,
    try_grow, with_element,
};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::number::{Complex, Number};
use weir_op::engine::strided::transpose;
use weir_op::state::variant;
use weir_op::{Context, Kernel, Op};

use super::{Csr, gradient, held, holding, sizes, value_type};

pub const OPS: &[Op] = &[
    Op::new(
        "SparseMatrixTranspose",
        |node, inputs| holding(node, turned(&held(inputs[0]), true)),
        turn,
    )
    .with_gradient(gradient::transpose),
    Op::new("SparseMatrixMatMul", dense_shape, by_dense).with_gradient(gradient::by_dense),
    Op::new("SparseMatrixSparseMatMul", sparse_shape, by_sparse).with_gradient(gradient::by_sparse),
];

/// What is done to an operand first, or to the result afterwards.
#[derive(Clone, Copy)]
pub struct Flip {
    pub transposes: bool,
    pub conjugates: bool,
}

impl Flip {
    /// `operand` is "a" or "b".
    pub fn of(node: &Node, operand: &str) -> Result<Self> {
        let [transposes, adjoint] = ["transpose", "adjoint"]
            .map(|kind| node.attr(&format!("{kind}_{operand}")) == Ok(true));
        ensure!(!(transposes && adjoint), "{operand} cannot be both transposed and adjoint");
        Ok(Self { transposes: transposes || adjoint, conjugates: adjoint })
    }

    pub fn of_output(node: &Node) -> Self {
        let has = |name| node.attr(name) == Ok(true);
        Self { transposes: has("transpose_output"), conjugates: has("conjugate_output") }
    }

    fn sparse(self, matrix: &Csr) -> Result<Cow<'_, Csr>> {
        let mut matrix =
            if self.transposes { Cow::Owned(matrix.transposed()?) } else { Cow::Borrowed(matrix) };
        if self.conjugates {
            conjugate(&mut matrix.to_mut().values)?;
        }
        Ok(matrix)
    }

    fn dense(self, context: &Context, mut matrix: Tensor) -> Result<Tensor> {
        if self.transposes {
            let order: &[usize] = if matrix.rank() == 2 { &[1, 0] } else { &[0, 2, 1] };
            matrix = transpose(context, &matrix, order)?;
        }
        if self.conjugates {
            conjugate(&mut matrix)?;
        }
        Ok(matrix)
    }
}

fn conjugate(values: &mut Tensor) -> Result<()> {
    if !values.dtype().is_complex() {
        return Ok(());
    }
    with_element!(values.dtype(), T in [Complex32, Complex] => {
        values.elements_mut::<T>().map(|values| values.iter_mut().for_each(|z| *z = z.conj()))
    })
}

fn turned(shape: &PartialShape, transposes: bool) -> PartialShape {
    match shape.dims() {
        Some([batch @ .., rows, columns]) if transposes => {
            PartialShape::new([batch, &[*columns, *rows]].concat())
        }
        _ => shape.clone(),
    }
}

/// A batch of one goes with any other.
fn product_shape(a: &PartialShape, b: &PartialShape) -> Result<PartialShape> {
    let (Some(left), Some(right)) = (a.dims(), b.dims()) else { return Ok(PartialShape::UNKNOWN) };
    ensure!(left.len() == right.len(), "the ranks of {a} and {b} differ");
    merge_dims(a.dim(-1), b.dim(-2))?;
    let batch = |(&a, &b): (&Dim, &Dim)| match (a, b) {
        (Some(1), size) | (size, Some(1)) => Ok(size),
        _ => merge_dims(a, b),
    };
    let batch = left.iter().zip(right).take(left.len() - 2).map(batch);
    batch.chain([Ok(a.dim(-2)), Ok(b.dim(-1))]).collect::<Result<Vec<_>>>().map(PartialShape::new)
}

fn flipped_product(node: &Node, a: &PartialShape, b: &PartialShape) -> Result<PartialShape> {
    let (a, b) =
        (turned(a, Flip::of(node, "a")?.transposes), turned(b, Flip::of(node, "b")?.transposes));
    Ok(turned(&product_shape(&a, &b)?, Flip::of_output(node).transposes))
}

fn product_dims(a: &[usize], b: &[usize]) -> Result<weir_core::Dims> {
    Ok(product_shape(&PartialShape::known(a), &PartialShape::known(b))?
        .to_known()
        .unwrap_or_default())
}

fn dense_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![flipped_product(node, &held(inputs[0]), &inputs[1].shape)?.into()])
}

fn sparse_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    holding(node, flipped_product(node, &held(inputs[0]), &held(inputs[1]))?)
}

fn turn(node: &Node) -> Result<Kernel> {
    let (dtype, flip) =
        (value_type(node)?, Flip { transposes: true, conjugates: node.attr("conjugate")? });
    Ok(Kernel::new(move |_, inputs| {
        variant(flip.sparse(Csr::of(&inputs[0], dtype)?)?.into_owned())
    }))
}

/// `tensor` in a type that has arithmetic here.
pub fn widened(context: &Context, tensor: &Tensor) -> Result<Tensor> {
    cast(context, tensor.clone(), weir_op::engine::cast::compute_type(tensor.dtype()))
}

fn by_dense(node: &Node) -> Result<Kernel> {
    let (dtype, flips) =
        (value_type(node)?, [Flip::of(node, "a")?, Flip::of(node, "b")?, Flip::of_output(node)]);
    Ok(Kernel::new(move |context, inputs| {
        let a = flips[0].sparse(Csr::of(&inputs[0], dtype)?)?;
        ensure!(
            a.dims.len() == inputs[1].rank(),
            "the ranks of {:?} and {:?} differ",
            a.dims,
            inputs[1].dims()
        );
        let b = widened(context, &flips[1].dense(context, inputs[1].clone())?)?;
        let mut product = context.zeros(b.dtype(), &product_dims(&a.dims, b.dims())?)?;
        let (values, [a_batch, height, _], [b_batch, depth, width]) =
            (widened(context, &a.values)?, a.sizes(), sizes(b.dims()));
        with_element!(b.dtype(), T in [f32, f64, Complex] => {
            let (values, b) = (values.elements::<T>()?, b.elements::<T>()?);
            let cost = values.len().div_ceil(a.starts.len()) * (4 + width / 4);
            context.pool.for_rows(product.elements_mut::<T>()?, width.max(1), cost, |first, out| {
                for (row, out) in (first..).zip(out.chunks_mut(width.max(1))) {
                    let b = &b[row / height % b_batch * depth * width..];
                    for at in a.row(row % (a_batch * height)) {
                        let pairs = out.iter_mut().zip(&b[a.columns[at] * width..]);
                        pairs.for_each(|(sum, &x)| *sum = sum.plus(values[at].times(x)));
                    }
                }
            });
            Ok(())
        })?;
        flips[2].dense(context, cast(context, product, dtype)?)
    }))
}

fn by_sparse(node: &Node) -> Result<Kernel> {
    let (dtype, flips) = (value_type(node)?, [Flip::of(node, "a")?, Flip::of(node, "b")?]);
    Ok(Kernel::new(move |context, inputs| {
        let [a, b] = [0, 1].map(|at| flips[at].sparse(Csr::of(&inputs[at], dtype)?));
        let (a, b) = (a?, b?);
        let (left, right) = (widened(context, &a.values)?, widened(context, &b.values)?);
        let mut product = with_element!(left.dtype(), T in [f32, f64, Complex] => {
            multiply::<T>(context, [&a, &b], [left.elements()?, right.elements()?])
        })?;
        product.values = cast(context, product.values, dtype)?;
        variant(product)
    }))
}

/// Gustavson's method: each row of the product is added up in a dense scratch row.
fn multiply<T: Number>(
    context: &Context,
    [a, b]: [&Csr; 2],
    [left, right]: [&[T]; 2],
) -> Result<Csr> {
    let dims = product_dims(&a.dims, &b.dims)?;
    let ([batch, height, width], [b_batch, depth, _]) = (sizes(&dims), b.sizes());
    let mut sums: Vec<Option<T>> = try_filled(None, width)?;
    let rows = element_count(&[batch, height])?;
    let (mut starts, mut columns, mut values) = (try_filled(0, rows + 1)?, Vec::new(), Vec::new());
    for row in 0..rows {
        context.may_wait()?;
        try_grow(&mut columns, width.min(right.len()))?;
        for at in a.row(row % (a.starts.len() - 1)) {
            for other in b.row(row / height % b_batch * depth + a.columns[at]) {
                let sum = sums[b.columns[other]].get_or_insert_with(|| {
                    columns.push(b.columns[other]);
                    T::ZERO
                });
                *sum = sum.plus(left[at].times(right[other]));
            }
        }
        let touched = &mut columns[starts[row]..];
        touched.sort_unstable();
        try_grow(&mut values, touched.len())?;
        values.extend(touched.iter().filter_map(|&column| sums[column].take()));
        starts[row + 1] = columns.len();
    }
    Ok(Csr { dims, starts, columns, values: Tensor::new(&[values.len()], &values)? })
}
