//! `EncodeProto`.

use prost_reflect::Kind;
use weir_core::{Bytes, DType, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::Kernel;
use weir_op::engine::cast::cast;
use weir_proto::wire::{append_submessage, encode_varint};

use super::{Field, Wire, descriptor, fields};

pub fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let mut batch = PartialShape::UNKNOWN;
    for dims in inputs.iter().filter_map(|input| input.shape.dims()) {
        ensure!(!dims.is_empty(), "the sizes and the values cannot be scalars");
        batch = batch.merge(&PartialShape::new(dims[..dims.len() - 1].iter().copied()))?;
    }
    Ok(vec![batch.into()])
}

pub fn kernel(node: &Node) -> Result<Kernel> {
    let fields = fields(node, &descriptor(node)?, "Tinput_types")?;
    let mut order = Vec::from_iter(0..fields.len());
    order.sort_by_key(|&at| fields[at].number);
    Ok(Kernel::new(move |context, inputs| {
        let (sizes, count) = (inputs[0].elements::<i32>()?, fields.len());
        ensure!(
            inputs[0].dims().last() == Some(&count),
            "{:?} must have a size for each field",
            inputs[0]
        );
        let batch = &inputs[0].dims()[..inputs[0].rank() - 1];
        let mut messages = vec![Vec::new(); sizes.len() / count];
        for &at in &order {
            let (field, values) = (&fields[at], &inputs[at + 1]);
            let width = values.dims().split_last().filter(|it| it.1 == batch).map(|it| *it.0);
            let Some(width) = width else {
                weir_core::bail!(
                    InvalidArgument,
                    "{values:?} must have a row for each of {batch:?}"
                );
            };
            let values = cast(context, values.clone(), field.types()[0])?;
            for (row, message) in messages.iter_mut().enumerate() {
                let size = sizes[row * count + at];
                ensure!(
                    size as usize <= width,
                    "field '{}' has {width} values, not {size}",
                    field.name
                );
                write(field, &values.view(row * width, &[size as usize])?, message)?;
            }
        }
        Tensor::new(batch, &Vec::from_iter(messages.into_iter().map(Bytes::from)))
    }))
}

fn write(field: &Field, values: &Tensor, out: &mut Vec<u8>) -> Result<()> {
    let key = |wire: Wire, out: &mut Vec<u8>| {
        encode_varint(u64::from(field.number) << 3 | wire as u64, out)
    };
    if values.dtype() == DType::String {
        for string in values.elements::<Bytes>()? {
            if field.is_group {
                key(Wire::Group, out);
                out.extend_from_slice(string);
                key(Wire::GroupEnd, out);
            } else {
                append_submessage(out, field.number, string);
            }
        }
        return Ok(());
    }
    let mut packed = Vec::new();
    for bytes in values.bytes()?.chunks(values.dtype().width()) {
        if !field.is_packed {
            key(field.wire(), out);
        }
        let out = if field.is_packed { &mut packed } else { &mut *out };
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let int = if values.dtype() == DType::I32 { i64::from(bits as i32) } else { bits as i64 };
        match (field.wire(), &field.kind) {
            (Wire::Varint, Kind::Sint32 | Kind::Sint64) => {
                encode_varint((int << 1 ^ int >> 63) as u64, out)
            }
            (Wire::Varint, _) => encode_varint(int as u64, out),
            _ => out.extend_from_slice(bytes),
        }
    }
    if !packed.is_empty() {
        append_submessage(out, field.number, &packed);
    }
    Ok(())
}
