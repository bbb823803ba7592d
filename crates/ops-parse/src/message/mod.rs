//! Protocol buffers of any schema, as a tensor for each field.

mod decode;
mod encode;
mod nesting;

use prost_reflect::{DescriptorPool, Kind, MessageDescriptor, Value};
use weir_core::{Bytes, DType, Result, bail, error};
use weir_graph::Node;
use weir_io::files;
use weir_op::Op;

pub const OPS: &[Op] = &[
    Op::new("DecodeProtoV2", decode::shape, decode::kernel).stopping_gradients(),
    Op::new("EncodeProto", encode::shape, encode::kernel).stopping_gradients(),
];

/// A field that a node names.
struct Field {
    name: String,
    number: u32,
    kind: Kind,
    is_repeated: bool,
    is_packed: bool,
    is_group: bool,
    /// What stands for it where it is absent.
    default: Value,
    dtype: DType,
}

/// How a value is stored. The numbers are the wire types.
#[derive(Clone, Copy, PartialEq)]
enum Wire {
    Varint = 0,
    Fixed64 = 1,
    Delimited = 2,
    Group = 3,
    GroupEnd = 4,
    Fixed32 = 5,
}

impl Field {
    fn wire(&self) -> Wire {
        match self.kind {
            _ if self.is_group => Wire::Group,
            Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => Wire::Fixed64,
            Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => Wire::Fixed32,
            Kind::String | Kind::Bytes | Kind::Message(_) => Wire::Delimited,
            _ => Wire::Varint,
        }
    }

    /// The types of the tensors that can hold it. The first is its own.
    fn types(&self) -> &'static [DType] {
        match self.kind {
            Kind::Double => &[DType::F64],
            Kind::Float => &[DType::F32, DType::F64],
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => &[DType::I64],
            Kind::Uint64 | Kind::Fixed64 => &[DType::U64],
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => &[DType::I32, DType::I64],
            Kind::Uint32 | Kind::Fixed32 => &[DType::U32, DType::U64],
            Kind::Enum(_) => &[DType::I32],
            Kind::Bool => &[DType::Bool],
            Kind::String | Kind::Bytes | Kind::Message(_) => &[DType::String],
        }
    }
}

fn descriptor(node: &Node) -> Result<MessageDescriptor> {
    let source: Bytes = node.attr("descriptor_source")?;
    let encoded = match source.strip_prefix(b"bytes://") {
        Some(encoded) => source.slice_ref(encoded),
        None if source.is_empty() || source == "local://" => bail!(
            Unimplemented,
            "no message types are built in: descriptor_source must be a FileDescriptorSet's path, \
             or 'bytes://' and its bytes"
        ),
        None => files::read(files::path_of(&source)?)?,
    };
    nesting::check_descriptors(&encoded)?;
    let pool = DescriptorPool::decode(encoded).map_err(|cause| {
        error!(InvalidArgument, "descriptor_source is no FileDescriptorSet: {cause}")
    })?;
    let name: &str = node.attr("message_type")?;
    pool.get_message_by_name(name)
        .ok_or_else(|| error!(InvalidArgument, "no message type is named '{name}'"))
}

/// The fields that `node` names, whose tensors have the types in its attribute `types`.
fn fields(node: &Node, message: &MessageDescriptor, types: &str) -> Result<Vec<Field>> {
    let (names, types): (Vec<&str>, Vec<DType>) = (node.attr("field_names")?, node.attr(types)?);
    weir_core::ensure!(
        names.len() == types.len(),
        "{} fields have {} types",
        names.len(),
        types.len()
    );
    // Fields and extensions have the same methods, but share no trait.
    macro_rules! field {
        ($found:expr, $name:expr, $dtype:expr, $default:expr) => {
            $found.map(|it| Field {
                name: $name.into(),
                number: it.number(),
                kind: it.kind(),
                is_repeated: it.is_list() || it.is_map(),
                is_packed: it.is_packed(),
                is_group: it.is_group(),
                default: if it.is_list() {
                    Value::default_value(&it.kind())
                } else {
                    $default(&it)
                },
                dtype: $dtype,
            })
        };
    }
    let field = |(name, dtype): (&str, DType)| {
        let plain =
            field!(message.get_field_by_name(name), name, dtype, Value::default_value_for_field);
        let extension = || {
            field!(
                message.get_extension_by_full_name(name),
                name,
                dtype,
                Value::default_value_for_extension
            )
        };
        match plain.or_else(extension) {
            Some(field) if field.types().contains(&dtype) => Ok(field),
            Some(field) => {
                bail!(InvalidArgument, "field '{name}' takes {:?}, not {dtype}", field.types())
            }
            None => bail!(InvalidArgument, "{} has no field '{name}'", message.full_name()),
        }
    };
    names.into_iter().zip(types).map(field).collect()
}
