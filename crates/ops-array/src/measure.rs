//! Ops that give shapes, and that compute with them.

use smallvec::smallvec;
use weir_core::{DType, Dims, PartialShape, Result, Tensor, axis_index, ensure};
use weir_graph::{Fact, Node};
use weir_op::{Context, Inputs, Kernel, Op};

use crate::facts::{length, only};
use crate::ints::{self, Ints};

pub const OPS: &[Op] = &[
    Op::new("Shape", shape_facts, shape).stopping_gradients(),
    Op::new("ShapeN", shape_facts, shape).stopping_gradients(),
    Op::new("Size", size_fact, size).stopping_gradients(),
    Op::new("Rank", rank_fact, rank).stopping_gradients(),
    Op::new("BroadcastArgs", broadcast_args_shape, broadcast_args),
    Op::new("BroadcastGradientArgs", gradient_args_shapes, broadcast_gradient_args)
        .stopping_gradients(),
    Op::new("ConcatOffset", concat_offset_shapes, concat_offset).stopping_gradients(),
];

fn shape_facts(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let fact = |input: &&Fact| match input.shape.dims() {
        Some(dims) => {
            let sizes: Vec<_> = dims.iter().map(|dim| dim.map(|size| size as i64)).collect();
            Fact::of_ints(node.outputs()[0].dtype, &[dims.len()], &sizes)
        }
        None => PartialShape::of_rank(1).into(),
    };
    Ok(inputs.iter().map(fact).collect())
}

fn shape(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("out_type")?;
    let shape = move |context: &Context, input: &Tensor| {
        ints::tensor(context, dtype, &[input.rank()], input.dims().iter().map(|&size| size as i64))
    };
    Ok(match node.inputs().len() {
        1 => Kernel::new(move |context, inputs| shape(context, &inputs[0])),
        _ => Kernel::multiple(move |context, inputs| {
            inputs.iter().map(|input| shape(context, input)).collect()
        }),
    })
}

fn count_fact(node: &Node, count: Option<usize>) -> Result<Vec<Fact>> {
    Ok(vec![Fact::of_ints(node.outputs()[0].dtype, &[], &[count.map(|count| count as i64)])])
}

fn size_fact(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    count_fact(node, inputs[0].shape.element_count())
}

fn size(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("out_type")?;
    Ok(Kernel::new(move |context, inputs| {
        ints::tensor(context, dtype, &[], [inputs[0].len() as i64])
    }))
}

fn rank_fact(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    count_fact(node, inputs[0].shape.rank())
}

fn rank(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| context.scalar(inputs[0].rank() as i32)))
}

fn broadcast_args_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ranks = length(inputs[0])?.zip(length(inputs[1])?);
    only(PartialShape::new([ranks.map(|(a, b)| a.max(b))]))
}

/// The two input shapes, with leading ones that give them one rank.
fn aligned_shapes(inputs: &Inputs) -> Result<[Ints; 2]> {
    let [mut a, mut b] = [ints::vector(&inputs[0], "s0")?, ints::vector(&inputs[1], "s1")?];
    let fits = a.iter().rev().zip(b.iter().rev()).all(|(&a, &b)| a == b || a == 1 || b == 1);
    ensure!(fits, "shapes {a:?} and {b:?} cannot be broadcast together");
    let rank = a.len().max(b.len());
    for shape in [&mut a, &mut b] {
        shape.insert_many(0, std::iter::repeat_n(1, rank - shape.len()));
    }
    Ok([a, b])
}

fn broadcast_args(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let [a, b] = aligned_shapes(inputs)?;
        let sizes = a.iter().zip(&b).map(|(&a, &b)| if a == 1 { b } else { a });
        ints::tensor(context, inputs[0].dtype(), &[a.len()], sizes)
    }))
}

fn gradient_args_shapes(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs.iter().map(|input| length(input).map(|_| PartialShape::of_rank(1).into())).collect()
}

/// For each operand, the axes over which its gradient is summed.
fn broadcast_gradient_args(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let shapes = aligned_shapes(inputs)?;
        let differ = inputs[0] != inputs[1];
        let summed = |shape: &Ints| {
            let axes: Dims = (0..shape.len()).filter(|&axis| differ && shape[axis] == 1).collect();
            ints::tensor(context, inputs[0].dtype(), &[axes.len()], axes.iter().map(|&a| a as i64))
        };
        Ok(smallvec![summed(&shapes[0])?, summed(&shapes[1])?])
    }))
}

fn concat_offset_shapes(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(inputs[1..].iter().map(|input| input.shape.clone().into()).collect())
}

/// Where each of the concatenated tensors begins in the result.
fn concat_offset(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let first = ints::vector(&inputs[1], "a shape")?;
        let axis = axis_index(ints::scalar(&inputs[0], "concat_dim")?, first.len())?;
        let mut end = 0i64;
        let offset = |shape: &Tensor| {
            let sizes = ints::vector(shape, "a shape")?;
            let fits = sizes.len() == first.len()
                && (0..first.len()).all(|other| other == axis || sizes[other] == first[other]);
            ensure!(fits, "shapes {first:?} and {sizes:?} may differ only along axis {axis}");
            let start = end;
            end = end.wrapping_add(sizes[axis]);
            let offsets = (0..sizes.len()).map(|other| if other == axis { start } else { 0 });
            ints::tensor(context, shape.dtype(), shape.dims(), offsets)
        };
        inputs.iter().skip(1).map(offset).collect()
    }))
}
