//! The spec of an attribute.

use weir_core::DType::{self, *};
use weir_core::{Result, bail, ensure, error};
use weir_graph::Attr;
use weir_graph::signature::AttrSpec;
use weir_proto::{AttrValue, Message, text};

use super::data_type;
use super::scanner::Scanner;

/// Each kind, and the field of an `AttrValue` that holds it.
const KINDS: [(&str, &str); 8] = [
    ("string", "s"),
    ("int", "i"),
    ("float", "f"),
    ("bool", "b"),
    ("type", "type"),
    ("shape", "shape"),
    ("tensor", "tensor"),
    ("func", "func"),
];
const REAL: &[DType] = &[F32, F64, I32, U8, I16, I8, I64, BF16, U16, F16, U32, U64];
const QUANTIZED: &[DType] = &[QI8, QU8, QI32, QI16, QU16];
const NUMBERS: &[DType] = &[
    F32, F64, I32, U8, I16, I8, Complex64, I64, QI8, QU8, QI32, BF16, QI16, QU16, U16, Complex128,
    F16, U32, U64,
];

pub fn parse(text: &str) -> Result<AttrSpec> {
    let mut scanner = Scanner::new(text);
    let name = scanner.word("a name")?;
    ensure!(data_type(name).is_none(), "it has the name of a data type");
    scanner.expect(":")?;
    let is_list = scanner.eat_opening("list");
    let (kind, allowed) = item(&mut scanner)?;
    if is_list {
        scanner.expect(")")?;
    }
    let mut spec =
        AttrSpec { name: name.into(), kind: kind.into(), is_list, allowed, ..Default::default() };
    if (is_list || kind == "int") && scanner.eat(">=") {
        let minimum = scanner.integer()?;
        ensure!(minimum >= 0 || !is_list, "a list cannot have {minimum} items");
        spec.minimum = Some(minimum);
    }
    if scanner.eat("=") {
        let default = value(kind, is_list, scanner.rest())?;
        spec.check(&default)?;
        spec.default = Some(default);
    }
    scanner.end().map(|()| spec)
}

/// The kind, and the values that are allowed if not all are.
fn item<'a>(scanner: &mut Scanner<'a>) -> Result<(&'a str, Vec<Attr>)> {
    if !scanner.eat("{") {
        let word = scanner.word("a kind of attribute")?;
        return match family(word) {
            Some(types) => Ok(("type", types.iter().copied().map(Attr::Type).collect())),
            None if KINDS.iter().any(|(kind, _)| *kind == word) => Ok((word, Vec::new())),
            None => bail!(InvalidArgument, "'{word}' is no kind of attribute"),
        };
    }
    let mut allowed = Vec::new();
    while allowed.is_empty() || scanner.eat(",") {
        if !allowed.is_empty() && scanner.peeks("}") {
            break;
        }
        if let Some(string) = scanner.quoted() {
            allowed.push(value("string", false, string)?);
            continue;
        }
        let word = scanner.word("a data type or a string")?;
        match (data_type(word), family(word)) {
            (Some(dtype), _) => allowed.push(Attr::Type(dtype)),
            (_, Some(types)) => allowed.extend(types.iter().copied().map(Attr::Type)),
            _ => bail!(InvalidArgument, "'{word}' is no data type"),
        }
    }
    scanner.expect("}")?;
    let kind = allowed[0].kind();
    ensure!(allowed.iter().all(|it| it.kind() == kind), "it mixes strings and data types");
    Ok((kind, allowed))
}

fn family(name: &str) -> Option<&'static [DType]> {
    match name {
        "numbertype" | "numerictype" => Some(NUMBERS),
        "realnumbertype" | "realnumerictype" => Some(REAL),
        "quantizedtype" => Some(QUANTIZED),
        _ => None,
    }
}

/// Values are written as in text protos.
fn value(kind: &str, is_list: bool, written: &str) -> Result<Attr> {
    let field = KINDS.iter().find(|(known, _)| *known == kind).map_or("", |(_, field)| field);
    ensure!(
        is_list == written.starts_with('['),
        "only a list's default stands in brackets, and it must"
    );
    let message = if is_list {
        format!("list {{ {field}: {written} }}")
    } else {
        format!("{field}: {written}")
    };
    let wrong =
        |cause: &dyn std::fmt::Display| error!(InvalidArgument, "{written} is no {kind}: {cause}");
    let encoded =
        text::to_binary_strictly("AttrValue", message.as_bytes()).map_err(|cause| wrong(&cause))?;
    Attr::from_proto(&AttrValue::decode(&encoded[..]).map_err(|cause| wrong(&cause))?)
}
