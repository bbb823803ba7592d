//! Applies a function of matrices to the last two axes of tensors.

use weir_core::{
    Dim, Dims, PartialShape, Result, Tensor, element_count, ensure, error, merge_dims,
};
use weir_graph::{Fact, Node};
use weir_kernels::Pool;
use weir_op::engine::broadcast::{self, Layout};
use weir_op::engine::cast::cast;
use weir_op::engine::strided;
use weir_op::engine::try_for_rows;
use weir_op::{Context, Inputs, Kernel, Outputs, ShapeFn};

use crate::matrix::{Matrix, Scalar};

/// What is known of a batch of matrices.
pub struct Matrices {
    pub batch: PartialShape,
    pub rows: Dim,
    pub columns: Dim,
}

impl Matrices {
    pub fn of(fact: &Fact) -> Result<Self> {
        let shape = &fact.shape;
        ensure!(
            shape.rank().is_none_or(|rank| rank >= 2),
            "shape {shape} must have rank 2 or more"
        );
        let batch = shape.dims().map(|dims| PartialShape::new(dims[..dims.len() - 2].to_vec()));
        Ok(Self { batch: batch.unwrap_or_default(), rows: shape.dim(-2), columns: shape.dim(-1) })
    }

    pub fn square(fact: &Fact) -> Result<Self> {
        let Self { batch, rows, columns } = Self::of(fact)?;
        let size = merge_dims(rows, columns).map_err(|_| {
            error!(InvalidArgument, "Input matrix must be square, but has shape {}", fact.shape)
        })?;
        Ok(Self { batch, rows: size, columns: size })
    }

    pub fn shorter_side(&self) -> Dim {
        if self.rows == Some(0) || self.columns == Some(0) {
            return Some(0);
        }
        Some(self.rows?.min(self.columns?))
    }

    /// A tensor with these dimensions for each matrix.
    pub fn each(&self, dims: &[Dim]) -> Fact {
        let shape = self.batch.dims().map(|batch| PartialShape::new([batch, dims].concat()));
        shape.unwrap_or_default().into()
    }
}

pub fn like_square_input(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let input = Matrices::square(inputs[0])?;
    Ok(vec![input.each(&[input.rows, input.columns])])
}

/// One item of a batch.
pub struct Item<'a> {
    pub index: usize,
    pub pool: &'a Pool,
    pub inputs: &'a Inputs<'a>,
}

/// The item's part of each output. Outputs that were not asked for come last, and are left out.
pub type Results<T> = Result<Vec<Matrix<T>>>;

type Work<T, const N: usize> = dyn Fn(&Item, [Matrix<T>; N]) -> Results<T> + Send + Sync;

/// A kernel that computes in `T`, and whose first `N` inputs hold matrices. `shape` checks the
/// inputs and sizes the outputs. `work` is not called if all outputs are empty.
pub fn kernel<T: Scalar, const N: usize>(
    node: &Node,
    shape: ShapeFn,
    work: impl Fn(&Item, [Matrix<T>; N]) -> Results<T> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(boxed_kernel(node.clone(), shape, Box::new(work)))
}

fn boxed_kernel<T: Scalar, const N: usize>(
    node: Node,
    shape: ShapeFn,
    work: Box<Work<T, N>>,
) -> Kernel {
    Kernel::multiple(move |context, inputs| {
        let sizes = Sizes::new(&node, shape, inputs, N)?;
        let mut packed = context.allocate(T::DTYPE, &[sizes.count, sizes.packed_len])?;
        if !packed.is_empty() {
            compute(context, inputs, &sizes, &*work, packed.elements_mut()?)?;
        }
        sizes.unpack(context, &node, packed)
    })
}

fn compute<T: Scalar, const N: usize>(
    context: &Context,
    inputs: &Inputs,
    sizes: &Sizes,
    work: &Work<T, N>,
    packed: &mut [T],
) -> Result<()> {
    let converted = inputs.iter().take(N).map(|input| cast(context, input.clone(), T::DTYPE));
    let converted = converted.collect::<Result<Vec<_>>>()?;
    let values = converted.iter().map(Tensor::elements).collect::<Result<Vec<&[T]>>>()?;
    let dims = inputs.first::<N>().map(|input| input.dims().split_at(input.rank() - 2));
    let layout = Layout::new(&sizes.batch, dims.map(|(batch, _)| batch));
    let (pool, len) = (context.pool, sizes.packed_len);
    let cycles = len.saturating_mul(dims[0].1[0]).saturating_add(500);
    let interruptions = context.interruptions;
    try_for_rows(pool, packed, len, cycles, &|first, packed| {
        let mut pace = interruptions.pace();
        for (index, mut out) in (first..).zip(packed.chunks_mut(len)) {
            pace.step(cycles)?;
            let mut matrices = dims.map(|(_, dims)| Matrix {
                rows: dims[0],
                columns: dims[1],
                values: Vec::new(),
            });
            for ((matrix, values), offset) in
                matrices.iter_mut().zip(&values).zip(layout.offsets(index))
            {
                *matrix = Matrix::filled(matrix.rows, matrix.columns, T::ZERO)?;
                let len = matrix.values.len();
                matrix.values.copy_from_slice(&values[offset * len..][..len]);
            }
            for result in work(&Item { index, pool, inputs }, matrices)? {
                let (part, rest) = out.split_at_mut(result.values.len());
                part.copy_from_slice(&result.values);
                out = rest;
            }
        }
        Ok(())
    })
}

/// The results of each item lie side by side in one row, so that threads write to one tensor.
struct Sizes {
    batch: Dims,
    count: usize,
    /// The shape of each output that is computed, and how many of its elements an item has.
    outputs: Vec<(Dims, usize)>,
    packed_len: usize,
}

impl Sizes {
    fn new(node: &Node, shape: ShapeFn, inputs: &Inputs, matrices: usize) -> Result<Self> {
        let facts = inputs.iter().map(|input| PartialShape::known(input.dims()).into());
        let facts: Vec<Fact> = facts.collect();
        let inferred = shape(node, &Vec::from_iter(&facts))?;
        let batch = inputs.iter().take(matrices).try_fold(Dims::new(), |batch, input| {
            broadcast::dims(&batch, &input.dims()[..input.rank() - 2])
        })?;
        let count = element_count(&batch)?;
        let outputs = inferred.iter().map_while(|fact| fact.shape.to_known()).map(|dims| {
            let len = element_count(&dims)? / count.max(1);
            Ok((dims, len))
        });
        let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
        let packed_len = outputs.iter().fold(0usize, |sum, (_, len)| sum.saturating_add(*len));
        Ok(Self { batch, count, outputs, packed_len })
    }

    /// An output that was not asked for is a scalar, as in TensorFlow.
    fn unpack(&self, context: &Context, node: &Node, packed: Tensor) -> Result<Outputs> {
        let mut start = 0;
        let outputs = node.outputs().iter().enumerate().map(|(index, port)| {
            let Some((dims, len)) = self.outputs.get(index) else {
                return context.zeros(port.dtype, &[]);
            };
            let columns = strided::Layout::of(packed.dims()).narrowed(1, start, *len);
            start += len;
            cast(context, strided::read(context, &packed, &columns, dims)?, port.dtype)
        });
        outputs.collect()
    }
}

/// Makes a kernel of a generic function in the precision of the node's first input.
macro_rules! direct {
    ($node:expr, $shape:expr, $work:expr) => {
        match weir_op::engine::cast::compute_type($node.inputs()[0].dtype) {
            weir_core::DType::F32 => $crate::batch::kernel::<f32, _>($node, $shape, $work),
            _ => $crate::batch::double!($node, $shape, $work),
        }
    };
}

/// Like [`direct`], always in double precision.
macro_rules! double {
    ($node:expr, $shape:expr, $work:expr) => {
        match $crate::batch::is_complex($node) {
            true => $crate::batch::kernel::<weir_core::Complex64, _>($node, $shape, $work),
            false => $crate::batch::kernel::<f64, _>($node, $shape, $work),
        }
    };
}

pub(crate) use {direct, double};

pub fn is_complex(node: &Node) -> bool {
    node.inputs()[0].dtype.is_complex()
}
