//! Ragged tensors as the elements of variant tensors, which is how loops and lists carry them.

use std::sync::Arc;

use weir_core::{
    DType, Dims, Object, Opaque, PartialShape, Result, Tensor, element_count, ensure, error,
};
use weir_graph::{Fact, Node};
use weir_op::engine::combine::Combine;
use weir_op::engine::splits::row_ranges;
use weir_op::state::zeros_like;
use weir_op::{Context, Kernel, Op, Outputs};

use super::Levels;
use crate::gradient;
use crate::layout::{joined, size};
use crate::shape::{check_ranks, facts};

pub const OPS: &[Op] = &[
    Op::new("RaggedTensorToVariant", encoded_shape, encode).with_gradient(gradient::to_variant),
    Op::new("RaggedTensorFromVariant", decoded_shape, decode).with_gradient(gradient::from_variant),
    Op::new(
        "RaggedTensorToVariantGradient",
        |_, inputs| Ok(vec![inputs[2].as_shape()?.into()]),
        encode_backward,
    ),
];

/// Without splits, it is a dense tensor.
#[derive(Clone, Debug)]
struct RaggedTensor {
    splits: Vec<Tensor>,
    values: Tensor,
}

impl RaggedTensor {
    fn into_object(self) -> Object {
        Object::new(Arc::new(self))
    }
}

impl Opaque for RaggedTensor {
    fn zeros_like(&self) -> Result<Object> {
        Ok(Self { values: zeros_like(&self.values)?, ..self.clone() }.into_object())
    }

    fn plus(&self, other: &Object) -> Result<Object> {
        let (mut sum, other) = (self.clone(), other.get::<Self>()?);
        ensure!(sum.splits == other.splits, "cannot add ragged tensors whose rows differ");
        Combine::Add.apply(&mut sum.values, &other.values)?;
        Ok(sum.into_object())
    }
}

fn encoded_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let levels = inputs.len() - 1;
    check_ranks(inputs, &vec![1; levels])?;
    ensure!(inputs[levels].shape.rank() != Some(0), "the values must not be a scalar");
    if !node.attr::<bool>("batched_input")? {
        return facts([&[]]);
    }
    let (outermost, extra) = (&inputs[0].shape, usize::from(levels > 0));
    ensure!(outermost.dim(0).is_none_or(|len| len >= extra), "row splits must not be empty");
    facts([&[outermost.dim(0).map(|len| len - extra)]])
}

/// One variant for the whole tensor, or one for each of its rows.
fn encode(node: &Node) -> Result<Kernel> {
    let (is_batched, dtype): (bool, DType) = (node.attr("batched_input")?, node.attr("Tsplits")?);
    Ok(Kernel::new(move |context, inputs| {
        let private = |input: &Tensor| input.clone().into_private();
        let splits = inputs.iter().take(inputs.len() - 1).map(private);
        let splits = splits.collect::<Result<Vec<_>>>()?;
        let values = private(&inputs[splits.len()])?;
        let mut items = values.dims().first().copied().unwrap_or(0);
        for level in splits.iter().rev() {
            items = row_ranges(level, items)?.len();
        }
        if !is_batched {
            return Tensor::from_object(DType::Variant, Arc::new(RaggedTensor { splits, values }));
        }

        let levels = Levels::new(&splits, &values)?.0;
        let rows = levels.first().map_or(values.dims()[0], |outermost| outermost.len() - 1);
        let mut dims = Dims::from_slice(values.dims());
        let width: usize = dims[1..].iter().product();
        let mut encoded = context.allocate(DType::Variant, &[rows])?;
        for (row, cell) in encoded.cells_mut::<Object>()?.iter_mut().enumerate() {
            let member = match &levels[..] {
                [] => {
                    RaggedTensor { splits: vec![], values: values.view(row * width, &dims[1..])? }
                }
                [outermost, inner @ ..] => {
                    let mut own = Levels::empty(inner.len());
                    let held =
                        own.append(inner, outermost[row] as usize..outermost[row + 1] as usize)?;
                    dims[0] = held.len();
                    let splits = own.tensors(dtype).collect::<Result<_>>()?;
                    RaggedTensor { splits, values: values.view(held.start * width, &dims)? }
                }
            };
            *cell = member.into_object();
        }
        Ok(encoded)
    }))
}

fn decoded_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (levels, encoded) = (node.outputs().len() - 1, &inputs[0].shape);
    if let (Ok(inner), Some(rank)) = (node.attr::<usize>("input_ragged_rank"), encoded.rank()) {
        let fits = levels.checked_sub(inner) == Some(rank);
        ensure!(fits, "{encoded} tensors of ragged rank {inner} do not make one of {levels}");
    }
    Ok([vec![PartialShape::of_rank(1).into(); levels], vec![Fact::default()]].concat())
}

/// Each axis of the variant tensor becomes a ragged one, unless a dense result is wanted.
fn decode(node: &Node) -> Result<Kernel> {
    let (stated, levels) = (node.attr::<usize>("input_ragged_rank").ok(), node.outputs().len() - 1);
    let (values_type, splits_type): (DType, DType) = (node.attr("Tvalues")?, node.attr("Tsplits")?);
    Ok(Kernel::multiple(move |context, inputs| {
        let batch = inputs[0].dims();
        let inner = if levels == 0 { Some(0) } else { levels.checked_sub(batch.len()) };
        let inner = inner.filter(|&inner| stated.is_none_or(|stated| stated == inner));
        let inner = inner.ok_or_else(|| {
            error!(InvalidArgument, "variants of shape {batch:?} do not make ragged rank {levels}")
        })?;
        let members = inputs[0].cells::<Object>()?.iter().map(Object::get);
        let members: Vec<&RaggedTensor> = members.collect::<Result<_>>()?;
        for RaggedTensor { splits, values } in &members {
            ensure!(splits.len() == inner, "expected ragged rank {inner}, not {}", splits.len());
            let given = values.dtype();
            ensure!(given == values_type, "expected values of type {values_type}, not {given}");
            let fit = splits.iter().all(|splits| splits.dtype() == splits_type);
            ensure!(fit, "expected splits of type {splits_type}");
        }
        if batch.is_empty() {
            return Ok(members[0].splits.iter().chain([&members[0].values]).cloned().collect());
        }
        if levels == 0 {
            return stack_dense(context, &members, values_type).map(|dense| [dense].into());
        }
        stack(context, &members, batch, inner, [values_type, splits_type])
    }))
}

fn stack_dense(context: &Context, members: &[&RaggedTensor], dtype: DType) -> Result<Tensor> {
    let dims = members.first().map_or(&[][..], |first| first.values.dims());
    let values = members.iter().map(|member| &member.values);
    ensure!(values.clone().all(|x| x.dims() == dims), "all rows must have shape {dims:?}");
    joined(context, dtype, values)?.reshaped(&[&[members.len()], dims].concat())
}

/// Each member has `inner` levels.
fn stack(
    context: &Context,
    members: &[&RaggedTensor],
    batch: &[usize],
    inner: usize,
    [values_type, splits_type]: [DType; 2],
) -> Result<Outputs> {
    let rank = members.first().map_or(1, |first| first.values.rank());
    let (mut outermost, mut levels) = (vec![0], Levels::empty(inner));
    let (mut parts, mut count) = (Vec::new(), 0usize);
    let mut item = members.first().and_then(|first| first.values.dims().get(1..)).unwrap_or(&[]);
    for RaggedTensor { splits, values } in members {
        let own = Levels::new(splits, values)?.0;
        let rows = own.first().map_or(values.dims()[0], |splits| splits.len() - 1);
        let held = levels.append(&own, 0..rows)?;
        outermost.push((rows as i64).saturating_add(outermost[outermost.len() - 1]));
        // The inner sizes of a member without values do not count.
        if count == 0 && !held.is_empty() {
            item = &values.dims()[1..];
        }
        let fits = values.rank() == rank && (held.is_empty() || values.dims()[1..] == *item);
        ensure!(fits, "values of shape {:?} are not a list of {item:?}", values.dims());
        if !held.is_empty() {
            let width: usize = item.iter().product();
            parts.push(values.view(held.start * width, &[held.len() * width])?);
            count = count.saturating_add(held.len());
        }
    }
    let values = joined(context, values_type, &parts)?.reshaped(&[&[count], item].concat());
    let levels = Levels([Levels::uniform(batch)?.0, vec![outermost], levels.0].concat());
    levels.tensors(splits_type).chain([values]).collect()
}

/// Joins the values of the variants. One that was never filled stands for zeros.
fn encode_backward(node: &Node) -> Result<Kernel> {
    let dtype = node.outputs()[0].dtype;
    Ok(Kernel::new(move |context, inputs| {
        let [encoded, splits, shape] = inputs.first();
        let (splits, dims, [_]) = (splits.to_ints()?, shape.to_dims()?, shape.with_rank()?);
        let part = |(row, cell): (usize, &Object)| {
            if cell.opaque().is_ok() {
                return Ok(cell.get::<RaggedTensor>()?.values.clone());
            }
            let len = match splits.get(row..row + 2) {
                Some(bounds) => size(bounds[1].saturating_sub(bounds[0]))?,
                None if encoded.rank() == 0 => return Tensor::zeros(dtype, &dims),
                None => 1,
            };
            Tensor::zeros(dtype, &[len, element_count(dims.get(1..).unwrap_or(&[]))?])
        };
        let parts = encoded.cells::<Object>()?.iter().enumerate().map(part);
        joined(context, dtype, &parts.collect::<Result<Vec<_>>>()?)?.reshaped(&dims)
    }))
}
