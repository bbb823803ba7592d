//! Arithmetic on the matching elements of a sparse tensor and another tensor.

use std::cmp::Ordering;

use smallvec::smallvec;
use weir_core::{DType, Result, Tensor, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::broadcast;
use weir_op::engine::cast::converted;
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::{Slices, pick_along};
use weir_op::engine::number::{Complex, Real};
use weir_op::engine::scatter::flat_positions;
use weir_op::{Inputs, Kernel, Op, typed};

use crate::gradient;
use crate::layout::{Entries, Indices, Sparse, joined};
use crate::shape::{check_ranks, facts, sparse_facts};

pub const OPS: &[Op] = &[
    Op::new("SparseAdd", |_, inputs| sparse_facts(inputs[2].shape.with_rank::<1>()?[0]), add)
        .with_gradient(gradient::add),
    Op::new("SparseAddGrad", add_backward_shape, add_backward).stopping_gradients(),
    Op::new(
        "SparseSparseMaximum",
        extreme_shape,
        |node| typed!(node, input 1, [f32, f64, i32, i64, u64] => extreme(T::larger)),
    )
    .with_gradient(gradient::extreme),
    Op::new(
        "SparseSparseMinimum",
        extreme_shape,
        |node| typed!(node, input 1, [f32, f64, i32, i64, u64] => extreme(T::smaller)),
    )
    .with_gradient(gradient::extreme),
    Op::new("SparseDenseCwiseAdd", like_values, with_dense).with_gradient(gradient::with_dense),
    Op::new("SparseDenseCwiseMul", like_values, with_dense).with_gradient(gradient::with_dense),
    Op::new("SparseDenseCwiseDiv", like_values, with_dense).with_gradient(gradient::with_dense),
    Op::new("SparseTensorDenseAdd", |_, inputs| Ok(vec![inputs[3].shape.clone().into()]), to_dense)
        .with_gradient(gradient::added_to_dense),
];

/// The two sparse tensors that the first six inputs make.
fn operands<'a>(inputs: &'a Inputs) -> Result<[Sparse<'a>; 2]> {
    let (a, b) = (Sparse::new(inputs.first())?, Sparse::new([3, 4, 5].map(|at| &inputs[at]))?);
    ensure!(a.rank() > 0, "the dense shapes must not be empty");
    ensure!(a.shape == b.shape, "the shapes {:?} and {:?} must be equal", a.shape, b.shape);
    Ok([a, b])
}

/// Each index that either of two ordered lists has, with its positions in them.
fn union<'a>(
    a: Indices<'a>,
    b: Indices<'a>,
) -> impl Iterator<Item = (&'a [i64], [Option<usize>; 2])> {
    let (mut i, mut j) = (0, 0);
    std::iter::from_fn(move || {
        let order = match (i < a.count, j < b.count) {
            (true, true) => a.get(i).cmp(b.get(j)),
            (true, false) => Ordering::Less,
            (false, true) => Ordering::Greater,
            (false, false) => return None,
        };
        let index = if order.is_le() { a.get(i) } else { b.get(j) };
        let positions = [order.is_le().then_some(i), order.is_ge().then_some(j)];
        (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
        Some((index, positions))
    })
}

/// Where both have a value, a sum whose magnitude is below the threshold is left out.
fn add(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let ([a, b], []) = (operands(inputs)?, inputs[6].with_rank()?);
        let threshold: f64 = *converted(context, &inputs[6], DType::F64)?.item()?;
        let merged: Vec<_> = union(a.indices, b.indices).collect();
        let mut partners = try_filled(-1, b.indices.count)?;
        for (_, positions) in &merged {
            if let [Some(i), Some(j)] = *positions {
                partners[j] = i as i64;
            }
        }
        let mut sums = a.values.clone();
        place(Combine::Add, &mut sums, Slices::new(a.values.dims(), 0..1), &partners, b.values)?;
        let wide = converted(context, &sums, DType::Complex128)?;
        let wide = wide.elements::<Complex>()?;

        let mut entries = Entries::default();
        for (index, positions) in merged {
            let origin = match positions {
                [Some(i), Some(_)] => (threshold <= wide[i].norm()).then_some(i),
                [i, j] => i.or(j.map(|j| sums.len() + j)),
            };
            origin
                .into_iter()
                .try_for_each(|origin| entries.push(index.iter().copied(), origin))?;
        }
        entries.finish(context, &joined(context, sums.dtype(), [&sums, b.values])?, a.shape)
    }))
}

fn add_backward_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([a, _], [b, _]) = (inputs[1].shape.with_rank()?, inputs[2].shape.with_rank()?);
    facts([&[a], &[b]])
}

fn add_backward(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let [gradient, a, b, sum] = inputs.first();
        let (a, b, sum) = (Indices::new(a)?, Indices::new(b)?, Indices::new(sum)?);
        let fits = gradient.dims() == [sum.count] && a.rank == sum.rank && b.rank == sum.rank;
        ensure!(fits, "the gradient and the indices of the terms and of the sum do not fit");
        let (mut origins, mut next) = ([try_filled(-1, a.count)?, try_filled(-1, b.count)?], 0);
        for (index, positions) in union(a, b) {
            next += (next..sum.count).take_while(|&at| sum.get(at) < index).count();
            if next < sum.count && sum.get(next) == index {
                for (origins, at) in origins.iter_mut().zip(positions) {
                    at.into_iter().for_each(|at| origins[at] = next as i64);
                }
                next += 1;
            }
        }
        origins.iter().map(|origins| pick_along(context, gradient, 0, origins)).collect()
    }))
}

fn extreme_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    check_ranks(inputs, &[2, 1, 1, 2, 1, 1])?;
    facts([&[None, inputs[2].shape.dim(0)], &[None]])
}

/// A missing value counts as zero.
fn extreme<T: Real>(choose: fn(T, T) -> T) -> Kernel {
    Kernel::multiple(move |_, inputs| {
        let [a, b] = operands(inputs)?;
        a.check_bounds().and(b.check_bounds())?;
        let (left, right) = (a.values.elements::<T>()?, b.values.elements::<T>()?);
        let (mut indices, mut values) = (Vec::new(), Vec::new());
        for (index, [i, j]) in union(a.indices, b.indices) {
            indices.extend_from_slice(index);
            values.push(choose(i.map_or(T::ZERO, |i| left[i]), j.map_or(T::ZERO, |j| right[j])));
        }
        let count = values.len();
        Ok(smallvec![Tensor::new(&[count, a.rank()], &indices)?, Tensor::new(&[count], &values)?])
    })
}

fn like_values(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    facts([&inputs[0].shape.with_rank::<2>()?[..1]])
}

/// Combines each value with the dense element at its index. The dense side broadcasts.
fn with_dense(node: &Node) -> Result<Kernel> {
    let combine = Combine::of(node.op());
    Ok(Kernel::new(move |context, inputs| {
        let (sparse, dense) = (Sparse::new(inputs.first())?, &inputs[3]);
        let (own, given) = (sparse.dims()?, dense.dims());
        ensure!(sparse.rank() > 0, "the dense shape must not be empty");
        ensure!(broadcast::dims(&own, given)? == own, "cannot broadcast {given:?} to {own:?}");
        sparse.check_bounds()?;
        let origin = |index: &[i64]| {
            let axes = index[own.len() - given.len()..].iter().zip(given);
            axes.fold(0, |flat, (&at, &dim)| if dim == 1 { flat } else { flat * dim as i64 + at })
        };
        let origins: Vec<i64> = sparse.indices.iter().map(origin).collect();
        let others = pick_along(context, &dense.view(0, &[dense.len()])?, 0, &origins)?;
        if combine == Combine::Divide && others.dtype().is_integer() {
            let mut divisors = others.bytes()?.chunks(others.dtype().width());
            ensure!(divisors.all(|x| x.iter().any(|&byte| byte != 0)), "integer division by zero");
        }
        let mut values = context.writable(inputs.take(1))?;
        combine.apply(&mut values, &others)?;
        Ok(values)
    }))
}

fn to_dense(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let mut sum = context.writable(inputs.take(3))?;
        let [indices, values, shape] = inputs.first();
        let ([count], [rank], dims) = (values.with_rank()?, shape.with_rank()?, shape.to_dims()?);
        let given = indices.dims();
        ensure!(given == [count, rank], "the indices must be [{count}, {rank}], not {given:?}");
        ensure!(rank > 0, "the dense shape must not be empty");
        ensure!(sum.dims() == &dims[..], "the shapes {dims:?} and {:?} must be equal", sum.dims());
        let targets = flat_positions(context, indices, count, &dims, false)?;
        place(Combine::Add, &mut sum, Slices::new(&dims, 0..rank), targets.elements()?, values)?;
        Ok(sum)
    }))
}
