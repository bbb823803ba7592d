//! Reads and writes a message field by field, without knowing its schema.

use bytes::{Buf, Bytes};
use prost::DecodeError;
use prost::encoding::{self, DecodeContext, WireType};
pub use prost::encoding::{decode_varint, encode_varint};

/// One field of a message, as it was stored.
#[derive(Clone, Debug)]
pub struct Field {
    pub number: u32,
    /// The whole field, key included.
    pub encoded: Bytes,
    /// The content, if the field is a string or a message.
    pub payload: Option<Bytes>,
}

/// Splits `message` into its fields, which share its memory.
pub fn fields(message: &Bytes) -> Result<Vec<Field>, DecodeError> {
    let mut rest = message.clone();
    let mut fields = Vec::new();
    while rest.has_remaining() {
        let start = message.len() - rest.len();
        let (number, kind) = encoding::decode_key(&mut rest)?;
        let payload = if kind == WireType::LengthDelimited {
            let mut payload = Bytes::new();
            encoding::bytes::merge(kind, &mut payload, &mut rest, DecodeContext::default())?;
            Some(payload)
        } else {
            encoding::skip_field(kind, number, &mut rest, DecodeContext::default())?;
            None
        };
        let encoded = message.slice(start..message.len() - rest.len());
        fields.push(Field { number, encoded, payload });
    }
    Ok(fields)
}

/// The stored bytes of every message in field `number` of `message`.
pub fn submessages(message: &Bytes, number: u32) -> Result<Vec<Bytes>, DecodeError> {
    let wanted = fields(message)?.into_iter().filter(|field| field.number == number);
    Ok(wanted.filter_map(|field| field.payload).collect())
}

/// Appends `payload` to `message` as field `number`.
pub fn append_submessage(message: &mut Vec<u8>, number: u32, payload: &[u8]) {
    encoding::encode_key(number, WireType::LengthDelimited, message);
    encoding::encode_varint(payload.len() as u64, message);
    message.extend_from_slice(payload);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_of_every_kind_are_kept_whole() {
        let message = Bytes::from_static(b"\x08\x96\x01\x12\x02hi\x1d\x01\x02\x03\x04\x12\x00");
        let all = fields(&message).unwrap();
        assert_eq!(all.iter().map(|field| field.number).collect::<Vec<_>>(), [1, 2, 3, 2]);
        assert_eq!(all.iter().flat_map(|field| field.encoded.to_vec()).collect::<Bytes>(), message);
        assert_eq!(submessages(&message, 2).unwrap(), [&b"hi"[..], b""]);
    }

    #[test]
    fn a_truncated_field_is_an_error() {
        assert!(fields(&Bytes::from_static(b"\x12\x05hi")).is_err());
    }
}
