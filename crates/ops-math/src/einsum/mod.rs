//! `Einsum`: diagonals, sums and transposes around at most one batched matrix product.

mod equation;

use smallvec::SmallVec;
use weir_core::{Dims, PartialShape, Result, Tensor, element_count};
use weir_graph::{Fact, Node};
use weir_op::engine::number::{Complex, Number};
use weir_op::engine::product::multiply;
use weir_op::engine::reduce::{Axes, sum};
use weir_op::engine::strided::{self, Layout};
use weir_op::{Context, Inputs, Kernel, Op, typed};

use equation::{Equation, Label, Labels, Resolved};

use crate::gradient;

pub const OPS: &[Op] = &[Op::new("Einsum", shape, |node| {
    let equation = Equation::parse(node.attr("equation")?, node.inputs().len())?;
    typed!(node, [f32, f64, i32, i64, Complex] => {
        Kernel::new(move |context, inputs| einsum::<T>(context, &equation, inputs))
    })
})
.with_gradient(gradient::einsum)];

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let equation = Equation::parse(node.attr("equation")?, inputs.len())?;
    let shapes: Vec<_> =
        (0..inputs.len()).map(|side| equation.refine(side, &inputs[side].shape)).collect();
    let shape = match shapes.iter().map(PartialShape::dims).collect::<Option<Vec<_>>>() {
        Some(shapes) => PartialShape::new(equation.resolve(&shapes)?.output_dims),
        None => PartialShape::UNKNOWN,
    };
    Ok(vec![shape.into()])
}

fn einsum<T: Number>(context: &Context, equation: &Equation, inputs: &Inputs) -> Result<Tensor> {
    let shapes: SmallVec<[_; 2]> =
        inputs.iter().map(|input| PartialShape::known(input.dims())).collect();
    let shapes: SmallVec<[_; 2]> = shapes.iter().filter_map(PartialShape::dims).collect();
    let Resolved { inputs: labels, output, output_dims } = equation.resolve(&shapes)?;
    let dims: Dims = output_dims.into_iter().flatten().collect();
    element_count(&dims)?;
    if inputs.iter().any(Tensor::is_empty) {
        return context.zeros(T::DTYPE, &dims);
    }
    let operand = |side: usize| {
        let other = labels.get(1 - side).map_or(&[][..], |labels| labels);
        let is_needed = |label: &Label| output.contains(label) || other.contains(label);
        Operand::diagonal(context, &inputs[side], &labels[side])?.summed::<T>(context, is_needed)
    };
    let result = match inputs.len() {
        1 => operand(0)?,
        _ => operand(0)?.times::<T>(context, &operand(1)?, &output)?,
    };
    let distinct = without_repeats(&output);
    let ordered = result.arranged(context, &distinct, &result.sizes(&distinct))?;
    if distinct.len() == output.len() {
        return Ok(ordered);
    }
    on_diagonal::<T>(context, &Operand { tensor: ordered, labels: distinct }, &output, &dims)
}

fn without_repeats(labels: &[Label]) -> Labels {
    (0..labels.len())
        .filter(|&axis| !labels[..axis].contains(&labels[axis]))
        .map(|axis| labels[axis])
        .collect()
}

/// Zeros, with the operand where the axes that share a label agree.
fn on_diagonal<T: Number>(
    context: &Context,
    operand: &Operand,
    labels: &[Label],
    dims: &[usize],
) -> Result<Tensor> {
    let mut output = context.zeros(T::DTYPE, dims)?;
    let mut strides = Dims::from_elem(0, operand.labels.len());
    for (axis, &label) in labels.iter().enumerate() {
        strides[operand.axis(label).unwrap_or(0)] += dims[axis + 1..].iter().product::<usize>();
    }
    let out = output.elements_mut::<T>()?;
    for (position, &value) in operand.tensor.elements::<T>()?.iter().enumerate() {
        let axes = operand.tensor.dims().iter().zip(&strides).rev();
        let step = |(rest, offset), (size, stride)| (rest / size, offset + rest % size * stride);
        out[axes.fold((position, 0), step).1] = value;
    }
    Ok(output)
}

/// A tensor with a different label for each axis.
struct Operand {
    tensor: Tensor,
    labels: Labels,
}

impl Operand {
    fn diagonal(context: &Context, tensor: &Tensor, labels: &[Label]) -> Result<Self> {
        let mut layout = Layout::of(tensor.dims());
        for (axis, label) in labels.iter().enumerate().rev() {
            if let Some(first) = labels[..axis].iter().position(|earlier| earlier == label) {
                layout.diagonal(first, axis);
            }
        }
        let tensor = strided::read(context, tensor, &layout, &layout.dims())?;
        Ok(Self { tensor, labels: without_repeats(labels) })
    }

    fn summed<T: Number>(
        mut self,
        context: &Context,
        is_kept: impl Fn(&Label) -> bool,
    ) -> Result<Self> {
        let axes: Axes = self.labels.iter().map(|label| !is_kept(label)).collect();
        self.labels.retain(|label| is_kept(label));
        Ok(Self { tensor: sum::<T>(context, &self.tensor, &axes, false)?, ..self })
    }

    fn axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    /// An axis that the operand lacks has size 1.
    fn sizes(&self, labels: &[Label]) -> Dims {
        labels
            .iter()
            .map(|&label| self.axis(label).map_or(1, |axis| self.tensor.dims()[axis]))
            .collect()
    }

    /// The elements with the axes in the order of `labels`, and then with shape `dims`.
    fn arranged(&self, context: &Context, labels: &[Label], dims: &[usize]) -> Result<Tensor> {
        let order: Dims = labels.iter().filter_map(|&label| self.axis(label)).collect();
        strided::read(context, &self.tensor, &Layout::of(self.tensor.dims()).permuted(&order), dims)
    }

    /// A batch of matrices, and whether they are transposed, which may have spared a copy.
    fn matrices(
        &self,
        context: &Context,
        batch: &[Label],
        mut sides: [&[Label]; 2],
    ) -> Result<(Tensor, bool)> {
        let transposed = self.labels.last().is_some_and(|last| sides[0].contains(last));
        sides.rotate_left(transposed.into());
        let mut dims = self.sizes(batch);
        dims.extend(sides.map(|side| self.sizes(side).iter().product()));
        let order: Labels = [batch, sides[0], sides[1]].into_iter().flatten().copied().collect();
        Ok((self.arranged(context, &order, &dims)?, transposed))
    }

    /// Sums over the labels that `output` lacks, which both operands have.
    fn times<T: Number>(&self, context: &Context, other: &Self, output: &[Label]) -> Result<Self> {
        let is_shared = |label: &Label| {
            matches!(label, Label::Elided(_))
                || self.labels.contains(label) && other.labels.contains(label)
        };
        let those = |labels: &[Label], test: &dyn Fn(&Label) -> bool| -> Labels {
            labels.iter().copied().filter(test).collect()
        };
        let batch = those(&without_repeats(output), &is_shared);
        let depth = those(&self.labels, &|label| !output.contains(label));
        let [rows, columns] =
            [self, other].map(|side| those(&side.labels, &|label| !is_shared(label)));
        let (a, a_transposed) = self.matrices(context, &batch, [&rows, &depth])?;
        let (b, b_transposed) = other.matrices(context, &batch, [&depth, &columns])?;
        let product = multiply::<T>(context, &a, &b, [a_transposed, b_transposed])?;
        [a, b].into_iter().for_each(|matrices| context.recycle(matrices));
        let mut dims = Dims::from_slice(&product.dims()[..batch.len()]);
        dims.extend(self.sizes(&rows).into_iter().chain(other.sizes(&columns)));
        let labels = [batch, rows, columns].into_iter().flatten().collect();
        Ok(Self { tensor: product.reshaped(&dims)?, labels })
    }
}
