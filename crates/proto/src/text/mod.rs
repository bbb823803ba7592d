//! Turns a message in text form into its binary form.
//!
//! Fields that the schema lacks are skipped, as they are when a binary message is decoded.

mod scanner;

use std::fmt;

use prost::encoding::{WireType, encode_key};

use self::scanner::Scanner;
use crate::wire::{append_submessage, encode_varint};

/// A message's name and a field's, then the field's number and type. `FIELDS` is sorted.
type Field = ((&'static str, &'static str), u32, &'static str);

include!(concat!(env!("OUT_DIR"), "/fields.rs"));

const MAX_DEPTH: usize = 100;
const REFERENCE_OFFSET: i32 = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: usize,
    pub expected: &'static str,
    /// Whether the text ended too early.
    pub is_at_end: bool,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "expected {} on line {}", self.expected, self.line)
    }
}

impl std::error::Error for SyntaxError {}

type Result<T> = std::result::Result<T, SyntaxError>;

/// The binary form of `text`, which spells a message of the type `message`, such as `GraphDef`.
pub fn to_binary(message: &str, text: &[u8]) -> Result<Vec<u8>> {
    read_fields(&mut Scanner::new(text), message, None, 0)
}

/// Reads up to the bracket `close`, or else to the end of the text.
fn read_fields(
    scanner: &mut Scanner<'_>,
    message: &str,
    close: Option<u8>,
    depth: usize,
) -> Result<Vec<u8>> {
    if depth > MAX_DEPTH {
        return Err(scanner.error("less deeply nested messages"));
    }
    let mut binary = Vec::new();
    while !close.map_or(scanner.peek().is_none(), |close| scanner.eat(close)) {
        // An `Any` names the type of what it holds in square brackets.
        let field = if scanner.eat(b'[') {
            let url = scanner.word("a type's name")?;
            scanner.expect(b']', "']'")?;
            url.split_once("/tensorflow.").map(|(_, held)| {
                append_submessage(&mut binary, 1, url.as_bytes());
                (2, held)
            })
        } else {
            let name = scanner.word("a field's name")?;
            let found = FIELDS.binary_search_by(|(known, ..)| known.cmp(&(message, name)));
            found.ok().map(|index| (FIELDS[index].1, FIELDS[index].2))
        };
        if !scanner.eat(b':') && !matches!(scanner.peek(), Some(b'{' | b'<' | b'[')) {
            return Err(scanner.error("':' or '{'"));
        }
        if scanner.eat(b'[') {
            while !scanner.eat(b']') {
                read_value(scanner, field, depth, &mut binary)?;
                scanner.eat(b',');
            }
        } else {
            read_value(scanner, field, depth, &mut binary)?;
        }
        let _ = scanner.eat(b',') || scanner.eat(b';');
    }
    Ok(binary)
}

/// Appends one value to `binary`, if the schema has its `field`: a number and a type.
fn read_value(
    scanner: &mut Scanner<'_>,
    field: Option<(u32, &str)>,
    depth: usize,
    binary: &mut Vec<u8>,
) -> Result<()> {
    let (number, kind) = field.unwrap_or_default();
    let (payload, fits) = match scanner.peek() {
        Some(open @ (b'{' | b'<')) => {
            scanner.eat(open);
            let close = if open == b'{' { b'}' } else { b'>' };
            let fields = read_fields(scanner, kind, Some(close), depth + 1)?;
            (Some(fields), kind.starts_with(char::is_uppercase))
        }
        Some(b'"' | b'\'') => (Some(scanner.string()?), matches!(kind, "string" | "bytes")),
        _ => (None, append_scalar(binary, number, kind, scanner.word("a value")?).is_some()),
    };
    match (field, payload) {
        (Some(_), _) if !fits => return Err(scanner.error("a value of the field's type")),
        (Some(_), Some(payload)) => append_submessage(binary, number, &payload),
        _ => {}
    }
    Ok(())
}

fn append_scalar(binary: &mut Vec<u8>, number: u32, kind: &str, word: &str) -> Option<()> {
    let mut append = |wire_type, bytes: &[u8]| {
        encode_key(number, wire_type, binary);
        binary.extend(bytes);
    };
    let varint = |int: u64| {
        let mut bytes = Vec::new();
        encode_varint(int, &mut bytes);
        bytes
    };
    match (kind, word) {
        ("float", _) => append(WireType::ThirtyTwoBit, &float::<f32>(word)?.to_le_bytes()),
        ("double", _) => append(WireType::SixtyFourBit, &float::<f64>(word)?.to_le_bytes()),
        ("fixed32", _) => append(WireType::ThirtyTwoBit, &(integer(word)? as u32).to_le_bytes()),
        ("bool", "true" | "True" | "t" | "1") => append(WireType::Varint, &[1]),
        ("bool", "false" | "False" | "f" | "0") => append(WireType::Varint, &[0]),
        ("int32" | "int64" | "uint32" | "uint64", _) => {
            append(WireType::Varint, &varint(integer(word)?));
        }
        _ => return None,
    }
    Some(())
}

fn float<T: std::str::FromStr>(word: &str) -> Option<T> {
    word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())
}

/// The bits of an integer or a named constant.
fn integer(word: &str) -> Option<u64> {
    let (name, offset) = word.strip_suffix("_REF").map_or((word, 0), |n| (n, REFERENCE_OFFSET));
    if let Some((_, number)) = CONSTANTS.iter().find(|(known, _)| *known == name) {
        return Some((number + offset) as u64);
    }
    let digits = word.strip_prefix('-').unwrap_or(word);
    let size = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    size.ok().map(|size| if word.starts_with('-') { size.wrapping_neg() } else { size })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Message, TensorProto};

    #[test]
    fn every_spelling_is_read_and_unknown_fields_are_skipped() {
        let text = br#"
            dtype: DT_INT32_REF  # A comment.
            tensor_shape < dim { size: -1 }, dim: { size: 0x10 name: 'a' "b" } >
            newer { inner: [{ x: "}" }, { y: NAME }] }
            float_val: [1.5f, -inf, 2e3]; bool_val: True
            string_val: "\303\xa9\n\"\u00e9"
        "#;
        let tensor = TensorProto::decode(&to_binary("TensorProto", text).unwrap()[..]).unwrap();
        let dims = tensor.tensor_shape.unwrap().dim;
        assert_eq!((tensor.dtype, dims[0].size, dims[1].size, &*dims[1].name), (103, -1, 16, "ab"));
        assert_eq!(tensor.float_val, [1.5, f32::NEG_INFINITY, 2000.0]);
        assert_eq!(tensor.bool_val, [true]);
        assert_eq!(tensor.string_val, ["é\n\"é"]);
    }

    #[test]
    fn mistakes_name_their_line() {
        let deep = format!("\n{}", "a {".repeat(1000));
        for text in ["\ndtype: 'a'", "\ndtype 1", "a {\n", "\na: \"open", "\na: [1", "\n}", &deep] {
            let line = to_binary("TensorProto", text.as_bytes()).map_err(|error| error.line);
            assert_eq!(line, Err(2), "{text}");
        }
    }
}
