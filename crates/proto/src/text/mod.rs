//! Turns a message in text form into its binary form.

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
/// Fields that the schema lacks are skipped, as they are when a binary message is decoded.
pub fn to_binary(message: &str, text: &[u8]) -> Result<Vec<u8>> {
    Reader { scanner: Scanner::new(text), is_strict: false }.fields(message, None, 0)
}

/// Like [`to_binary`] for text that people write, in which an unknown field is a mistake.
pub fn to_binary_strictly(message: &str, text: &[u8]) -> Result<Vec<u8>> {
    Reader { scanner: Scanner::new(text), is_strict: true }.fields(message, None, 0)
}

struct Reader<'a> {
    scanner: Scanner<'a>,
    is_strict: bool,
}

impl<'a> Reader<'a> {
    /// Reads up to the bracket `close`, or else to the end of the text.
    fn fields(&mut self, message: &str, close: Option<u8>, depth: usize) -> Result<Vec<u8>> {
        if depth > MAX_DEPTH {
            return Err(self.scanner.error("less deeply nested messages"));
        }
        let mut binary = Vec::new();
        while !close.map_or(self.scanner.peek().is_none(), |close| self.scanner.eat(close)) {
            let field = self.field(message, &mut binary)?;
            if field.is_none() && self.is_strict {
                return Err(self.scanner.error("a field that the message has"));
            }
            if !self.scanner.eat(b':') && !matches!(self.scanner.peek(), Some(b'{' | b'<' | b'[')) {
                return Err(self.scanner.error("':' or '{'"));
            }
            if self.scanner.eat(b'[') {
                while !self.scanner.eat(b']') {
                    self.value(field, depth, &mut binary)?;
                    self.scanner.eat(b',');
                }
            } else {
                self.value(field, depth, &mut binary)?;
            }
            let _ = self.scanner.eat(b',') || self.scanner.eat(b';');
        }
        Ok(binary)
    }

    /// Reads a field's name, and gives its number and type if the schema has it.
    fn field(&mut self, message: &str, binary: &mut Vec<u8>) -> Result<Option<(u32, &'a str)>> {
        // An `Any` names the type of what it holds in square brackets.
        if self.scanner.eat(b'[') {
            let url = self.scanner.word("a type's name")?;
            self.scanner.expect(b']', "']'")?;
            append_submessage(binary, 1, url.as_bytes());
            return Ok(url.split_once("/tensorflow.").map(|(_, held)| (2, held)));
        }
        let name = self.scanner.word("a field's name")?;
        let found = FIELDS.binary_search_by(|(known, ..)| known.cmp(&(message, name)));
        Ok(found.ok().map(|index| (FIELDS[index].1, FIELDS[index].2)))
    }

    /// Appends one value to `binary`, if the schema has its `field`.
    fn value(
        &mut self,
        field: Option<(u32, &str)>,
        depth: usize,
        binary: &mut Vec<u8>,
    ) -> Result<()> {
        let (number, kind) = field.unwrap_or_default();
        let is_string = matches!(kind, "string" | "bytes");
        let (payload, fits) = match self.scanner.peek() {
            Some(b'<') if self.scanner.is_at_block() => (Some(self.scanner.block()?), is_string),
            Some(open @ (b'{' | b'<')) => {
                self.scanner.eat(open);
                let close = if open == b'{' { b'}' } else { b'>' };
                let fields = self.fields(kind, Some(close), depth + 1)?;
                (Some(fields), kind.starts_with(char::is_uppercase))
            }
            Some(b'"' | b'\'') => (Some(self.scanner.string()?), is_string),
            _ => {
                (None, append_scalar(binary, number, kind, self.scanner.word("a value")?).is_some())
            }
        };
        match (field, payload) {
            (Some(_), _) if !fits => return Err(self.scanner.error("a value of the field's type")),
            (Some(_), Some(payload)) => append_submessage(binary, number, &payload),
            _ => {}
        }
        Ok(())
    }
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
        ("sint64", _) => {
            let int = integer(word)? as i64;
            append(WireType::Varint, &varint((int << 1 ^ int >> 63) as u64));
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
