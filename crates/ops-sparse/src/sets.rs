//! Tensors whose last axis holds sets.

use weir_core::{
    Bytes, Code, DType, Dim, Dims, Error, PartialShape, Result, Tensor, bail, ensure, merge_dims,
    try_order,
};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::with_indices;
use weir_op::shape::unknown;
use weir_op::{Context, Inputs, Kernel, Op};

use crate::layout::{Entries, Sparse, joined, ravel, unravel};
use crate::shape::{sparse_facts, sparse_rank};

pub const OPS: &[Op] = &[
    Op::new("DenseToDenseSetOperation", dense_shape, operation).stopping_gradients(),
    Op::new("DenseToSparseSetOperation", mixed_shape, operation).stopping_gradients(),
    Op::new("SparseToSparseSetOperation", sparse_shape, operation).stopping_gradients(),
    Op::new("SetSize", unknown, set_size).stopping_gradients(),
];

fn result_shape(a: Dim, b: Dim) -> Result<Vec<Fact>> {
    let rank = merge_dims(a, b)?;
    ensure!(rank.is_none_or(|rank| rank >= 2), "sets must have two axes or more");
    sparse_facts(rank)
}

fn dense_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    if let (Some([a @ .., _]), Some([b @ .., _])) = (inputs[0].shape.dims(), inputs[1].shape.dims())
    {
        PartialShape::new(a.to_vec()).merge(&PartialShape::new(b.to_vec()))?;
    }
    result_shape(inputs[0].shape.rank(), inputs[1].shape.rank())
}

fn mixed_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    result_shape(inputs[0].shape.rank(), sparse_rank(&inputs[1..])?)
}

fn sparse_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    result_shape(sparse_rank(inputs)?, sparse_rank(&inputs[3..])?)
}

struct Sets<'a> {
    /// The shape without its last axis.
    dims: Dims,
    values: &'a Tensor,
    /// For each value, the row-major position of its set.
    owners: Vec<usize>,
}

impl<'a> Sets<'a> {
    fn outer_dims(dims: &[usize]) -> Result<Dims> {
        ensure!(dims.len() >= 2, "sets of shape {dims:?} must have two axes or more");
        Ok(Dims::from_slice(&dims[..dims.len() - 1]))
    }

    fn dense(values: &'a Tensor) -> Result<Self> {
        let dims = Self::outer_dims(values.dims())?;
        let width = values.dims()[dims.len()];
        Ok(Self { dims, values, owners: (0..values.len()).map(|at| at / width).collect() })
    }

    /// The sparse tensor whose parts begin at input `first`.
    fn sparse(inputs: &'a Inputs, first: usize, validates: bool) -> Result<Self> {
        let sparse = Sparse::new([0, 1, 2].map(|part| &inputs[first + part]))?;
        let dims = Self::outer_dims(&sparse.dims()?)?;
        if validates {
            sparse.check_canonical()?;
        } else {
            sparse.check_bounds().map_err(|error| Error::new(Code::Internal, error))?;
        }
        let owners = sparse.indices.iter().filter_map(|index| ravel(index, &dims)).collect();
        Ok(Self { dims, values: sparse.values, owners })
    }
}

type Visit<'a> = &'a mut dyn FnMut(usize, &[usize]) -> Result<()>;

/// Calls `visit(owner, positions)` for each distinct member of each set, in order, with the rising
/// positions at which `values` has it.
fn for_each_member(
    context: &Context,
    owners: &[usize],
    values: &Tensor,
    visit: Visit,
) -> Result<()> {
    fn sorted<T: Ord>(owners: &[usize], values: &[T], visit: Visit) -> Result<()> {
        let mut order = try_order(owners.len(), |a, b| owners[a].cmp(&owners[b]))?;
        for set in order.chunk_by_mut(|&a, &b| owners[a] == owners[b]) {
            set.sort_by_key(|&at| &values[at]);
            let mut members = set.chunk_by(|&a, &b| values[a] == values[b]);
            members.try_for_each(|positions| visit(owners[positions[0]], positions))?;
        }
        Ok(())
    }
    if values.dtype() == DType::String {
        return sorted(owners, values.elements::<Bytes>()?, visit);
    }
    with_indices(context, values, |ints| sorted(owners, ints, visit))
}

fn operation(node: &Node) -> Result<Kernel> {
    let keeps: fn(bool, bool) -> bool = match &*node.attr::<&str>("set_operation")?.to_lowercase() {
        "a-b" => |a, b| a && !b,
        "b-a" => |a, b| b && !a,
        "intersection" => |a, b| a && b,
        "union" => |a, b| a || b,
        other => bail!(InvalidArgument, "'{other}' is not a set operation"),
    };
    let validates = node.attr("validate_indices")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let (a, b) = match inputs.len() {
            2 => (Sets::dense(&inputs[0])?, Sets::dense(&inputs[1])?),
            4 => (Sets::dense(&inputs[0])?, Sets::sparse(inputs, 1, validates)?),
            _ => (Sets::sparse(inputs, 0, validates)?, Sets::sparse(inputs, 3, validates)?),
        };
        ensure!(
            a.dims == b.dims,
            "the sets lie in different shapes, {:?} and {:?}",
            a.dims,
            b.dims
        );
        let values = joined(context, a.values.dtype(), [a.values, b.values])?;
        let (mut entries, mut place) = (Entries::default(), vec![0; a.dims.len()]);
        let (mut current, mut size, mut largest) = (None, 0, 0);
        for_each_member(
            context,
            &[a.owners, b.owners].concat(),
            &values,
            &mut |owner, origins| {
                if keeps(origins[0] < a.values.len(), origins[origins.len() - 1] >= a.values.len())
                {
                    if current.replace(owner) != Some(owner) {
                        unravel(owner, &a.dims, &mut place);
                        size = 0;
                    }
                    entries.push(place.iter().copied().chain([size]), origins[0])?;
                    size += 1;
                    largest = largest.max(size);
                }
                Ok(())
            },
        )?;
        let shape: Vec<i64> = a.dims.iter().map(|&dim| dim as i64).chain([largest]).collect();
        entries.finish(context, &values, &shape)
    }))
}

fn set_size(node: &Node) -> Result<Kernel> {
    let validates = node.attr("validate_indices")?;
    Ok(Kernel::new(move |context, inputs| {
        let sets = Sets::sparse(inputs, 0, validates)?;
        let mut output = context.zeros(DType::I32, &sets.dims)?;
        let sizes = output.elements_mut::<i32>()?;
        for_each_member(context, &sets.owners, sets.values, &mut |owner, _| {
            sizes[owner] += 1;
            Ok(())
        })?;
        Ok(output)
    }))
}
