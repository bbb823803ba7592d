//! `DecodeProtoV2`.

use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, Value};
use weir_core::{Bool, Bytes, DType, Element, PartialShape, Result, Tensor, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::{Context, Kernel};
use weir_proto::Message;
use weir_proto::wire::{self, decode_varint};

use super::{Field, Wire, descriptor, fields, nesting};

/// One stored value of a field.
#[derive(Clone)]
enum Raw {
    Bits(u64),
    Bytes(Bytes),
}

pub fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let longer = |last| {
        let dims = inputs[0].shape.dims().map(|dims| PartialShape::new([dims, &[last]].concat()));
        Fact::from(dims.unwrap_or_default())
    };
    let count = node.outputs().len() - 1;
    Ok([longer(Some(count))].into_iter().chain(vec![longer(None); count]).collect())
}

pub fn kernel(node: &Node) -> Result<Kernel> {
    let (message, format): (_, &str) = (descriptor(node)?, node.attr("message_format")?);
    ensure!(["binary", "text"].contains(&format), "the format '{format}' is not binary or text");
    let (fields, is_text) = (fields(node, &message, "output_types")?, format == "text");
    let sanitizes: bool = node.attr("sanitize")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let (messages, dims) = (inputs[0].elements::<Bytes>()?, inputs[0].dims());
        let mut sizes = context.allocate(DType::I32, &[dims, &[fields.len()]].concat())?;
        let mut columns = vec![Vec::new(); fields.len()];
        for (at, encoded) in messages.iter().enumerate() {
            let rewritten = (is_text || sanitizes).then(|| rewritten(&message, encoded, is_text));
            let found = wire::fields(rewritten.transpose()?.as_ref().unwrap_or(encoded))
                .map_err(|cause| error!(DataLoss, "message {at} is corrupt: {cause}"))?;
            for (index, (field, column)) in fields.iter().zip(&mut columns).enumerate() {
                let values = values(field, &found).ok_or_else(|| {
                    error!(DataLoss, "field '{}' of message {at} is corrupt", field.name)
                })?;
                sizes.elements_mut::<i32>()?[at * fields.len() + index] = values.len() as i32;
                column.push(values);
            }
        }
        let tensors =
            fields.iter().zip(&columns).map(|(field, rows)| tensor(context, field, dims, rows));
        [Ok(sizes)].into_iter().chain(tensors).collect()
    }))
}

/// The message in binary, with each field as its schema would store it.
fn rewritten(message: &MessageDescriptor, given: &Bytes, is_text: bool) -> Result<Bytes> {
    let parsed = if is_text {
        nesting::check_text(given)?;
        let text = String::from_utf8_lossy(given);
        DynamicMessage::parse_text_format(message.clone(), &text).map_err(|cause| cause.to_string())
    } else {
        DynamicMessage::decode(message.clone(), given.clone()).map_err(|cause| cause.to_string())
    };
    Ok(parsed
        .map_err(|cause| error!(DataLoss, "cannot parse a message: {cause}"))?
        .encode_to_vec()
        .into())
}

/// `None` if they are not stored as their kind is.
fn values(field: &Field, found: &[wire::Field]) -> Option<Vec<Raw>> {
    let (mut values, own) = (Vec::new(), field.wire());
    for stored in found.iter().filter(|stored| stored.number == field.number) {
        let mut rest = stored.encoded.clone();
        let wire = decode_varint(&mut rest).ok()? & 7;
        match (&stored.payload, own) {
            (Some(payload), Wire::Delimited) => values.push(Raw::Bytes(payload.clone())),
            (Some(packed), Wire::Varint | Wire::Fixed32 | Wire::Fixed64) => {
                rest = packed.clone();
                while !rest.is_empty() {
                    values.push(number(own, &mut rest)?);
                }
            }
            _ if wire != own as u64 => return None,
            // The key that ends a group is as long as the one that starts it.
            (_, Wire::Group) => values.push(Raw::Bytes(
                rest.slice(..(2 * rest.len()).checked_sub(stored.encoded.len())?),
            )),
            _ => values.push(number(own, &mut rest)?),
        }
    }
    // Of a single field, the last value counts.
    Some(values.split_off(if field.is_repeated { 0 } else { values.len().saturating_sub(1) }))
}

fn number(wire: Wire, rest: &mut Bytes) -> Option<Raw> {
    let width = match wire {
        Wire::Varint => return decode_varint(rest).ok().map(Raw::Bits),
        Wire::Fixed32 => 4,
        _ => 8,
    };
    let bytes = (rest.len() >= width).then(|| rest.split_to(width))?;
    Some(Raw::Bits(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))))
}

/// A row for each message, filled up with the field's default.
fn tensor(context: &Context, field: &Field, dims: &[usize], rows: &[Vec<Raw>]) -> Result<Tensor> {
    fn filled<T: Element + Clone>(
        context: &Context,
        (dims, rows): (&[usize], &[Vec<Raw>]),
        default: T,
        convert: impl Fn(u64, &Bytes) -> T,
    ) -> Result<Tensor> {
        let width = rows.iter().map(Vec::len).fold(1, usize::max);
        let mut tensor = context.allocate(T::DTYPE, &[dims, &[width]].concat())?;
        for (out, row) in tensor.elements_mut::<T>()?.chunks_mut(width).zip(rows) {
            out.fill(default.clone());
            for (out, raw) in out.iter_mut().zip(row) {
                *out = match raw {
                    Raw::Bits(bits) => convert(*bits, &Bytes::new()),
                    Raw::Bytes(bytes) => convert(0, bytes),
                };
            }
        }
        Ok(tensor)
    }
    let is_zigzag = matches!(field.kind, Kind::Sint32 | Kind::Sint64);
    let signed =
        |bits: u64| if is_zigzag { (bits >> 1) as i64 ^ -(bits as i64 & 1) } else { bits as i64 };
    let shape = (dims, rows);
    let own = match &field.default {
        &Value::Bool(flag) => {
            filled(context, shape, Bool::from(flag), |bits, _| (bits != 0).into())
        }
        &(Value::I32(int) | Value::EnumNumber(int)) => {
            filled(context, shape, int, |bits, _| signed(bits) as i32)
        }
        &Value::I64(int) => filled(context, shape, int, |bits, _| signed(bits)),
        &Value::U32(int) => filled(context, shape, int, |bits, _| bits as u32),
        &Value::U64(int) => filled(context, shape, int, |bits, _| bits),
        &Value::F32(float) => filled(context, shape, float, |bits, _| f32::from_bits(bits as u32)),
        &Value::F64(float) => filled(context, shape, float, |bits, _| f64::from_bits(bits)),
        other => {
            let text = other.as_str().map(|text| Bytes::copy_from_slice(text.as_bytes()));
            let default = text.or(other.as_bytes().cloned()).unwrap_or_default();
            filled(context, shape, default, |_, bytes| bytes.clone())
        }
    };
    weir_op::engine::cast::cast(context, own?, field.dtype)
}
