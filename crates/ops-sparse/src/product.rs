//! The product of a sparse matrix and a dense one.

use weir_core::{Result, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_kernels::dispatch;
use weir_op::engine::gather::with_indices;
use weir_op::engine::number::{Complex, Number};
use weir_op::engine::strided::transpose;
use weir_op::{Kernel, Op, typed};

use crate::gradient;
use crate::layout::size;
use crate::shape::{check_ranks, facts};

pub const OPS: &[Op] = &[Op::new("SparseTensorDenseMatMul", shape, |node| {
    let adjoints = adjoints(node)?;
    typed!(node, input 1, [f32, f64, i32, Complex] => kernel::<T>(adjoints))
})
.with_gradient(gradient::product)];

fn adjoints(node: &Node) -> Result<[bool; 2]> {
    Ok([node.attr("adjoint_a")?, node.attr("adjoint_b")?])
}

#[inline(always)]
fn turned<T>([row, column]: [T; 2], is_adjoint: bool) -> [T; 2] {
    if is_adjoint { [column, row] } else { [row, column] }
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [adjoint_a, adjoint_b] = adjoints(node)?;
    check_ranks(inputs, &[2, 1, 1])?;
    let [rows, inner] = turned(inputs[2].as_shape()?.with_rank()?, adjoint_a);
    let [depth, columns] = turned(inputs[3].shape.with_rank()?, adjoint_b);
    merge_dims(inner, depth)?;
    facts([&[rows, columns]])
}

fn kernel<T: Number>([adjoint_a, adjoint_b]: [bool; 2]) -> Kernel {
    Kernel::new(move |context, inputs| {
        let [indices, values, shape, b] = inputs.first();
        let ([count], given) = (values.with_rank()?, indices.dims());
        ensure!(given == [count, 2], "the indices must be [{count}, 2], not {given:?}");
        ensure!(shape.dims() == [2], "the dense shape must be two sizes, not {:?}", shape.dims());
        let shape = shape.elements::<i64>()?;
        let [rows, inner] = turned([size(shape[0])?, size(shape[1])?], adjoint_a);
        let [depth, width] = turned(b.with_rank()?, adjoint_b);
        ensure!(inner == depth, "cannot multiply [{rows}, {inner}] by [{depth}, {width}]");
        let mut product = context.zeros(T::DTYPE, &[rows, width])?;
        if product.is_empty() || b.is_empty() {
            return Ok(product);
        }

        let b = if adjoint_b { transpose(context, b, &[1, 0])? } else { b.clone() };
        let (values, b, out) =
            (values.elements::<T>()?, b.elements::<T>()?, product.elements_mut()?);
        let conjugate = |x: T, is_adjoint: bool| if is_adjoint { x.conjugate() } else { x };
        with_indices(context, indices, |indices| {
            let indices = indices.as_chunks::<2>().0;
            let place = |index: &[i64; 2]| turned(index.map(|at| at as usize), adjoint_a);
            for index in indices {
                let [row, column] = place(index);
                ensure!(row < rows && column < inner, "index {index:?} is outside {shape:?}");
            }
            let add_up = |first_row: usize, indices: &[[i64; 2]], values: &[T], out: &mut [T]| {
                dispatch(
                    #[inline(always)]
                    || {
                        for (index, &value) in indices.iter().zip(values) {
                            let ([row, column], value) =
                                (place(index), conjugate(value, adjoint_a));
                            let totals = &mut out[(row - first_row) * width..][..width];
                            for (total, &x) in totals.iter_mut().zip(&b[column * width..]) {
                                *total = total.plus(value.times(conjugate(x, adjoint_b)));
                            }
                        }
                    },
                )
            };
            // Only in ordered indices can a thread find the values of its own rows.
            if !indices.is_sorted_by_key(|index| place(index)[0]) {
                add_up(0, indices, values, out);
                return Ok(());
            }
            let cost = count.div_ceil(rows).saturating_mul(4 + width / 4);
            context.pool.for_rows(out, width, cost, |first, out| {
                let start = |row| indices.partition_point(|index| place(index)[0] < row);
                let own = start(first)..start(first + out.len() / width);
                add_up(first, &indices[own.clone()], &values[own], out);
            });
            Ok(())
        })?;
        Ok(product)
    })
}
