//! Products of matrices, and of batches of them.

use weir_core::{Dim, PartialShape, Result, Tensor, ensure, merge_dims, with_element};
use weir_graph::{Fact, Node};
use weir_op::engine::broadcast;
use weir_op::engine::cast::{cast, compute_type};
use weir_op::engine::number::{Complex, Number};
use weir_op::engine::product::multiply;
use weir_op::{Context, Inputs, Kernel, Op, typed};

use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("MatMul", shape, kernel).with_gradient(gradient::matmul),
    Op::new("BatchMatMul", shape, kernel).with_gradient(gradient::batch_matmul),
    Op::new("BatchMatMulV2", shape, kernel).with_gradient(gradient::batch_matmul),
    Op::new("BatchMatMulV3", shape, mixed_kernel).with_gradient(gradient::batch_matmul),
    Op::new("SparseMatMul", shape, mixed_kernel).with_gradient(gradient::matmul),
];

/// What the axes before the last two may be.
#[derive(Clone, Copy, PartialEq)]
enum Batches {
    None,
    Equal,
    Broadcast,
}

#[derive(Clone, Copy)]
struct Product {
    batches: Batches,
    /// In a batch, a complex matrix that is transposed is also conjugated.
    transposed: [bool; 2],
}

impl Product {
    fn new(node: &Node) -> Result<Self> {
        let (batches, [a, b]) = match node.op() {
            "MatMul" | "SparseMatMul" => (Batches::None, ["transpose_a", "transpose_b"]),
            "BatchMatMul" => (Batches::Equal, ["adj_x", "adj_y"]),
            _ => (Batches::Broadcast, ["adj_x", "adj_y"]),
        };
        Ok(Self { batches, transposed: [node.attr(a)?, node.attr(b)?] })
    }

    /// The batch shape of an operand, and its rows and columns.
    fn split(self, shape: &PartialShape, side: usize) -> Result<(PartialShape, [Dim; 2])> {
        ensure!(
            shape.rank().is_none_or(|rank| rank >= 2),
            "shape {shape} must have rank 2 or more"
        );
        let batch = match (self.batches, shape.dims()) {
            (Batches::None, _) => shape.with_rank::<2>().map(|_| PartialShape::scalar())?,
            (_, Some(dims)) => PartialShape::new(dims[..dims.len() - 2].iter().copied()),
            (_, None) => PartialShape::UNKNOWN,
        };
        let axes = if self.transposed[side] { [-1, -2] } else { [-2, -1] };
        Ok((batch, axes.map(|axis| shape.dim(axis))))
    }

    fn run<T: Number>(self, context: &Context, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let [a_batch, b_batch] =
            [a, b].map(|tensor| &tensor.dims()[..tensor.rank().saturating_sub(2)]);
        let fits = match self.batches {
            Batches::None => a_batch.is_empty() && b_batch.is_empty(),
            Batches::Equal => a_batch == b_batch,
            Batches::Broadcast => true,
        };
        ensure!(fits, "shapes {:?} and {:?} have the wrong batch dimensions", a.dims(), b.dims());
        if T::DTYPE != <Complex as weir_core::Element>::DTYPE || self.batches == Batches::None {
            return multiply::<T>(context, a, b, self.transposed);
        }
        let mut operands = [a.clone(), b.clone()];
        for (operand, _) in operands.iter_mut().zip(self.transposed).filter(|pair| pair.1) {
            operand.elements_mut::<T>()?.iter_mut().for_each(|x| *x = x.conjugate());
        }
        multiply::<T>(context, &operands[0], &operands[1], self.transposed)
    }
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let product = Product::new(node)?;
    let (a_batch, [rows, a_depth]) = product.split(&inputs[0].shape, 0)?;
    let (b_batch, [b_depth, columns]) = product.split(&inputs[1].shape, 1)?;
    merge_dims(a_depth, b_depth)?;
    let batch = match product.batches {
        Batches::Broadcast => broadcast::shape(&a_batch, &b_batch)?,
        _ => a_batch.merge(&b_batch)?,
    };
    let shape = batch.dims().map(|batch| PartialShape::new([batch, &[rows, columns]].concat()));
    Ok(vec![shape.unwrap_or_default().into()])
}

fn kernel(node: &Node) -> Result<Kernel> {
    let product = Product::new(node)?;
    typed!(node, [f32, f64, i32, i64, u64, Complex] => {
        Kernel::new(move |context, inputs| product.run::<T>(context, &inputs[0], &inputs[1]))
    })
}

/// The operands may have other types than the result, and are converted first.
fn mixed_kernel(node: &Node) -> Result<Kernel> {
    let (product, dtype) = (Product::new(node)?, node.outputs()[0].dtype);
    let wide = compute_type(dtype);
    with_element!(wide, T in [f32, f64, i32, i64, Complex] => {
        Ok(Kernel::new(move |context, inputs: &mut Inputs| {
            let [a, b] = [0, 1].map(|side| cast(context, inputs[side].clone(), wide));
            cast(context, product.run::<T>(context, &a?, &b?)?, dtype)
        }))
    })
}
