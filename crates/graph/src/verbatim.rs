//! Encoded messages that are handed back as they came, with the fields that we do not read.

use weir_core::{Bytes, Result, error};
use weir_proto::Message;
use weir_proto::wire::{self, Field};

/// The map of attributes has this number in both NodeDef and FunctionDef.
pub const ATTR_FIELD: u32 = 5;

/// Parses a message that came from outside.
pub fn decode<M: Message + Default>(encoded: impl prost::bytes::Buf) -> Result<M> {
    M::decode(encoded).map_err(|cause| {
        let name = std::any::type_name::<M>().rsplit("::").next().unwrap_or_default();
        error!(InvalidArgument, "the {name} is corrupt: {cause}")
    })
}

/// A well-formed NodeDef or FunctionDef, or some of the fields of one.
#[derive(Clone, Default)]
pub struct Verbatim(Bytes);

impl Verbatim {
    pub fn new(encoded: Bytes) -> Self {
        Self(encoded)
    }

    pub fn into_bytes(self) -> Bytes {
        self.0
    }

    pub fn fields(&self) -> Vec<Field> {
        wire::fields(&self.0).unwrap_or_default()
    }

    /// The encoded AttrValue of this name.
    pub fn attr(&self, name: &str) -> Option<Bytes> {
        let mut entries = self.fields().into_iter().filter_map(|field| attr_entry(&field));
        entries.rfind(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// Replaces the attribute of this name with an encoded AttrValue, or with nothing.
    pub fn set_attr(&mut self, name: &str, value: Option<&Bytes>) {
        let mut kept = self.without(|field| attr_entry(field).is_some_and(|(key, _)| key == name));
        if let Some(value) = value {
            append_attr(&mut kept, name, value);
        }
        self.0 = kept.into();
    }

    pub fn set_submessage(&mut self, number: u32, payload: &[u8]) {
        let mut kept = self.without(|field| field.number == number);
        wire::append_submessage(&mut kept, number, payload);
        self.0 = kept.into();
    }

    fn without(&self, goes: impl Fn(&Field) -> bool) -> Vec<u8> {
        let mut kept = Vec::new();
        for field in self.fields().iter().filter(|field| !goes(field)) {
            kept.extend_from_slice(&field.encoded);
        }
        kept
    }
}

/// The name and the encoded value, if `field` is an attribute.
pub fn attr_entry(field: &Field) -> Option<(Bytes, Bytes)> {
    let entry = field.payload.as_ref().filter(|_| field.number == ATTR_FIELD)?;
    let (mut key, mut value) = Default::default();
    for part in wire::fields(entry).ok()? {
        match (part.number, part.payload) {
            (1, Some(payload)) => key = payload,
            (2, Some(payload)) => value = payload,
            _ => {}
        }
    }
    Some((key, value))
}

pub fn append_attr(message: &mut Vec<u8>, name: &str, value: &[u8]) {
    let mut entry = Vec::with_capacity(name.len() + value.len() + 16);
    wire::append_submessage(&mut entry, 1, name.as_bytes());
    wire::append_submessage(&mut entry, 2, value);
    wire::append_submessage(message, ATTR_FIELD, &entry);
}
