//! Checks shapes as the ordinary ops would, and describes the tensors to the kernel.

use smallvec::SmallVec;
use weir_core::{DType, Dims, Result, Tensor, element_count, ensure};
use weir_kernels::attention::{self, Heads};
use weir_op::engine::broadcast;
use weir_op::{Context, Inputs};

use super::Attention;

impl Attention {
    pub(super) fn run(&self, context: &Context<'_>, inputs: &Inputs<'_>) -> Result<Tensor> {
        let [queries, keys, values] = [0, 1, 2].map(|at| heads(&inputs[at], &self.axes[at]));
        let ((query_dims, queries), (key_dims, keys)) = (queries?, keys?);
        let mut scores = product_dims(query_dims, key_dims, self.broadcasts[0])?;
        let mut adjustments = SmallVec::<[_; 4]>::new();
        for (&arithmetic, operand) in self.adjustments.iter().zip(inputs.iter().skip(3)) {
            ensure!(operand.rank() <= 4, "cannot apply {:?} to {scores:?}", operand.dims());
            let (dims, operand) = heads(operand, &[0, 1, 2, 3][..operand.rank()])?;
            let stretched = broadcast::dims(&scores, &dims)?;
            scores.copy_from_slice(&stretched);
            adjustments.push((arithmetic, operand));
        }
        let (value_dims, values) = values?;
        let results = product_dims(scores, value_dims, self.broadcasts[1])?;
        scores[..2].copy_from_slice(&results[..2]);
        context.count_products(element_count(&scores)?, query_dims[3].saturating_add(results[3]));

        let skipped = 4 - self.result.len();
        let (mut dims, mut order) = (Dims::from_slice(&results[skipped..]), [0, 1, 2, 3]);
        for (role, &axis) in (skipped..).zip(&self.result) {
            (dims[axis], order[skipped + axis]) = (results[role], role);
        }
        let mut output = context.allocate(DType::F32, &dims)?;
        let (depth, width, adjustments) = (query_dims[3], results[3], &adjustments[..]);
        attention::Attention { scores, depth, width, queries, keys, values, adjustments }.run(
            context.pool,
            [order[0], order[1], order[2]],
            output.elements_mut()?,
        )?;
        Ok(output)
    }
}

/// The items, heads, rows and columns of `tensor`, the last of which lie along `axes`.
fn heads<'a>(tensor: &'a Tensor, axes: &[usize]) -> Result<([usize; 4], Heads<'a>)> {
    let given = tensor.dims();
    ensure!(given.len() == axes.len(), "shape {given:?} must have rank {}", axes.len());
    let (mut dims, mut strides) = ([1; 4], [0; 4]);
    for (role, &axis) in (4 - axes.len()..).zip(axes) {
        dims[role] = given[axis];
        if given[axis] > 1 && !tensor.is_empty() {
            strides[role] = given[axis + 1..].iter().product();
        }
    }
    Ok((dims, Heads { values: tensor.elements()?, strides }))
}

fn product_dims(a: [usize; 4], b: [usize; 4], broadcasts: bool) -> Result<[usize; 4]> {
    let fits = a[3] == b[2] && (broadcasts || a[..2] == b[..2]);
    ensure!(fits, "cannot multiply matrices of shapes {a:?} and {b:?}");
    let batch = broadcast::dims(&a[..2], &b[..2])?;
    Ok([batch[0], batch[1], a[2], b[3]])
}
