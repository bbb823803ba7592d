//! The ops that give a summary as a string.

use std::collections::HashSet;

use weir_core::{Bytes, DType, Result, Tensor, ensure, error, try_grow};
use weir_graph::{Literal, Node};
use weir_op::shape::scalars;
use weir_op::{Context, Inputs, Kernel, KernelFn, Op};
use weir_proto::summary::Value;
use weir_proto::{Message, Summary};

use crate::histogram::histogram;
use crate::values::{self, scalar};

pub const OPS: &[Op] = &[
    row("ScalarSummary", numbers),
    row("HistogramSummary", |_| {
        summarizing(|context, inputs| {
            Ok(vec![histogram(context, scalar(&inputs[0])?, &inputs[1])?])
        })
    }),
    row("TensorSummary", named_tensor),
    row("TensorSummaryV2", tagged_tensor),
    row("ImageSummary", images),
    row("AudioSummary", sounds),
    row("AudioSummaryV2", sounds),
    row("MergeSummary", |_| Ok(Kernel::new(merge))),
];

const fn row(name: &'static str, kernel: KernelFn) -> Op {
    Op::new(name, scalars, kernel).stopping_gradients()
}

fn summarizing(
    describe: impl Fn(&Context, &Inputs) -> Result<Vec<Value>> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Kernel::new(move |context, inputs| {
        context.scalar(values::summary(describe(context, inputs)?)?)
    }))
}

fn numbers(_: &Node) -> Result<Kernel> {
    summarizing(|context, inputs| {
        let [tags, numbers] = inputs.first();
        let (wanted, given) = (tags.dims(), numbers.dims());
        ensure!(wanted == given, "tags of shape {wanted:?} do not fit values of shape {given:?}");
        values::numbers(context, tags.elements()?, numbers)
    })
}

fn named_tensor(node: &Node) -> Result<Kernel> {
    let name = node.name.to_string();
    summarizing(move |_, inputs| {
        let value = values::tensor(Bytes::new(), &inputs[0], None)?;
        Ok(vec![Value { node_name: name.clone(), ..value }])
    })
}

fn tagged_tensor(_: &Node) -> Result<Kernel> {
    summarizing(|_, inputs| {
        Ok(vec![values::tensor(scalar(&inputs[0])?, &inputs[1], Some(scalar(&inputs[2])?))?])
    })
}

fn images(node: &Node) -> Result<Kernel> {
    let most = node.attr("max_images")?;
    let bad_color = node.attr::<&Literal>("bad_color")?.tensor()?.clone();
    let is_color = bad_color.dtype() == DType::U8 && bad_color.rank() == 1;
    ensure!(is_color, "bad_color must be a uint8 vector, not {bad_color:?}");
    summarizing(move |context, inputs| {
        values::images(context, &scalar::<Bytes>(&inputs[0])?, &inputs[1], &bad_color, most)
    })
}

/// The first version has its sample rate as an attribute.
fn sounds(node: &Node) -> Result<Kernel> {
    let (most, fixed_rate) = (node.attr("max_outputs")?, node.attr("sample_rate").ok());
    summarizing(move |_, inputs| {
        let rate = fixed_rate.map_or_else(|| inputs[2].item().copied(), Ok)?;
        values::sounds(&scalar::<Bytes>(&inputs[0])?, &inputs[1], rate, most)
    })
}

/// Messages that are written one after the other read as one, with all their values.
fn merge(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let (mut merged, mut tags) = (Vec::new(), HashSet::new());
    for input in inputs.iter() {
        for summary in input.elements::<Bytes>()? {
            for Value { tag, .. } in parse(summary)?.value {
                let is_new = tag.is_empty() || tags.insert(tag.clone());
                ensure!(is_new, "tag '{}' is in more than one summary", tag.escape_ascii());
            }
            try_grow(&mut merged, summary.len())?;
            merged.extend_from_slice(summary);
        }
    }
    context.scalar(Bytes::from(merged))
}

pub fn parse(summary: &Bytes) -> Result<Summary> {
    let summary = Summary::decode(summary.clone())
        .map_err(|cause| error!(InvalidArgument, "a string is no Summary: {cause}"))?;
    // The ops write a tag of any bytes, but protobuf reads back only text.
    for Value { tag, .. } in &summary.value {
        ensure!(str::from_utf8(tag).is_ok(), "tag '{}' is not UTF-8", tag.escape_ascii());
    }
    Ok(summary)
}
