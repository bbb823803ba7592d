//! The signature of every op that TensorFlow has, whether or not we have its kernel.
//!
//! `cargo xtask record signatures` writes `catalog.tsv`. A row has five columns: the name, inputs,
//! outputs, attributes and flags, with `; ` between the items of a column.
//!
//! ```text
//! argument   name: [ref] [count_attr *] (dtype | type_attr)
//! attribute  name: kind [in LIST] [>= minimum] [= VALUE]
//! value      1, 0.5, true, int32, 'percent%20encoded', (2x3), ?, or a LIST: [a,b]
//! ```

use std::sync::{Arc, Mutex};

use once_cell::sync::{Lazy, OnceCell};
use rustc_hash::FxHashMap;
use weir_core::{DType, Ledger, PartialShape, Result, bail};
use weir_proto::{Message, TensorProto};

use super::{Arg, ArgType, AttrSpec, Signature};
use crate::{Attr, FunctionRef, Literal};

const TABLE: &str = include_str!("catalog.tsv");

struct Row {
    text: &'static str,
    parsed: OnceCell<Option<Arc<Signature>>>,
}

static ROWS: Lazy<FxHashMap<&str, Row>> = Lazy::new(|| {
    names().zip(TABLE.lines().map(|text| Row { text, parsed: OnceCell::new() })).collect()
});

/// Those of plugins.
static ADDED: Ledger<Arc<Signature>> = Ledger::new();

/// Adds a plugin's op, for as long as the process lasts.
pub fn add(signature: Signature) -> Result<&'static Arc<Signature>> {
    static ADDING: Mutex<()> = Mutex::new(());
    let (name, _turn) = (signature.name.clone(), ADDING.lock());
    if find(&name).is_some() {
        bail!(AlreadyExists, "there is an op named '{name}' already");
    }
    Ok(ADDED.add(&name, Arc::new(signature)))
}

/// The signature of op `name`. Each is parsed on first use.
pub fn find(name: &str) -> Option<&'static Arc<Signature>> {
    let Some(row) = ROWS.get(name) else { return ADDED.all(name).next() };
    row.parsed.get_or_init(|| parse_row(row.text).map(Arc::new)).as_ref()
}

/// Like [`find`] for an op that has been found before, and sure to take no lock.
#[inline]
pub fn find_again(name: &str) -> Option<&'static Arc<Signature>> {
    match Lazy::get(&ROWS)?.get(name) {
        Some(row) => row.parsed.get()?.as_ref(),
        None => ADDED.all(name).next(),
    }
}

/// Every op's name: TensorFlow's, sorted, and then those of plugins.
pub fn names() -> impl Iterator<Item = &'static str> {
    let own = TABLE.lines().filter_map(|row| row.split('\t').next());
    own.chain(ADDED.iter().map(|(name, _)| name))
}

fn parse_row(row: &str) -> Option<Signature> {
    let mut columns = row.split('\t').map(|column| column.split_terminator("; ").collect());
    let [name, inputs, outputs, attrs, flags]: [Vec<&str>; 5] =
        std::array::from_fn(|_| columns.next().unwrap_or_default());
    let attrs: Vec<_> = attrs.into_iter().map(parse_attr).collect::<Option<_>>()?;
    let args = |args: &[&str]| args.iter().map(|arg| parse_arg(arg, &attrs)).collect::<Option<_>>();
    Some(Signature {
        name: name.concat(),
        inputs: args(&inputs)?,
        outputs: args(&outputs)?,
        attrs,
        is_stateful: flags.contains(&"is_stateful"),
        is_commutative: flags.contains(&"is_commutative"),
        is_aggregate: flags.contains(&"is_aggregate"),
        allows_uninitialized_input: flags.contains(&"allows_uninitialized_input"),
        deprecation: None,
    })
}

fn parse_arg(text: &str, attrs: &[AttrSpec]) -> Option<Arg> {
    let (name, rest) = text.split_once(": ")?;
    let (is_ref, rest) = rest.strip_prefix("ref ").map_or((false, rest), |rest| (true, rest));
    let (count_attr, dtype) = match rest.split_once(" * ") {
        Some((count, dtype)) => (Some(count.into()), dtype),
        None => (None, rest),
    };
    let dtype = match attrs.iter().find(|spec| spec.name == dtype && spec.kind == "type") {
        Some(spec) if spec.is_list => ArgType::ListAttr(dtype.into()),
        Some(_) => ArgType::Attr(dtype.into()),
        None => ArgType::Fixed(DType::from_name(dtype)?),
    };
    Some(Arg { name: name.into(), dtype, count_attr, is_ref })
}

fn parse_attr(text: &str) -> Option<AttrSpec> {
    let (name, rest) = text.split_once(": ")?;
    let mut words = rest.split(' ');
    let mut spec = AttrSpec::new(name, words.next()?);
    while let Some(keyword) = words.next() {
        let value = words.next()?;
        match keyword {
            "in" => spec.allowed = parse_list(&spec.kind, value)?,
            ">=" => spec.minimum = Some(value.parse().ok()?),
            "=" if spec.is_list => spec.default = Some(Attr::List(parse_list(&spec.kind, value)?)),
            "=" => spec.default = Some(parse_value(&spec.kind, value)?),
            _ => return None,
        }
    }
    Some(spec)
}

fn parse_list(kind: &str, text: &str) -> Option<Vec<Attr>> {
    let items = text.strip_prefix('[')?.strip_suffix(']')?.split_terminator(',');
    items.map(|item| parse_value(kind, item)).collect()
}

fn parse_value(kind: &str, text: &str) -> Option<Attr> {
    Some(match kind {
        "string" => Attr::String(unquote(text)?.into()),
        "int" => Attr::Int(text.parse().ok()?),
        "float" => Attr::Float(text.parse().ok()?),
        "bool" => Attr::Bool(text.parse().ok()?),
        "type" if text == "invalid" => Attr::Type(DType::Invalid),
        "type" => Attr::Type(DType::from_name(text)?),
        "shape" if text == "?" => Attr::Shape(PartialShape::UNKNOWN),
        "shape" => {
            let sizes = text.strip_prefix('(')?.strip_suffix(')')?.split_terminator('x');
            let sizes: Vec<i64> = sizes.map(|size| size.parse().ok()).collect::<Option<_>>()?;
            Attr::Shape(PartialShape::from_signed(sizes).ok()?)
        }
        "tensor" => {
            let proto = TensorProto::decode(&unquote(text)?[..]).ok()?;
            Attr::Tensor(Arc::new(Literal::new(proto).ok()?))
        }
        "func" => {
            let name = String::from_utf8(unquote(text)?).ok()?;
            Attr::Function(Arc::new(FunctionRef { name, ..FunctionRef::default() }))
        }
        _ => return None,
    })
}

fn unquote(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.strip_prefix('\'')?.strip_suffix('\'')?.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (hex, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_parses() {
        let broken: Vec<_> = names().filter(|name| find(name).is_none()).collect();
        assert_eq!(broken, [""; 0]);
        assert!(names().count() > 1400);
    }

    #[test]
    fn rows_keep_lists_references_and_defaults() {
        let concat = find("ConcatV2").unwrap();
        assert_eq!(concat.inputs[0].count_attr.as_deref(), Some("N"));
        assert_eq!(concat.attrs[0].minimum, Some(2));
        assert!(find("Assign").unwrap().inputs[0].is_ref);
        let table = find("InitializeTableFromTextFileV2").unwrap();
        let delimiter = table.attrs.iter().find(|spec| spec.name == "delimiter").unwrap();
        assert_eq!(delimiter.default, Some(Attr::String("\t".into())));
    }
}
