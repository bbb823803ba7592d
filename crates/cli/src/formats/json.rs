//! Nested lists, objects of those, lists of records, and TensorFlow Serving's requests.

use serde_json::{Deserializer, Map, Value, json};
use weir_core::{Dims, MAX_RANK, Result, ResultExt, Tensor, bail, ensure, error};

use super::cells::{self, Cell};
use super::{Array, Contents};

/// Several values, one to a line, count as a list.
pub fn read(text: &str) -> Result<Contents> {
    let values = Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>();
    let mut values = values.map_err(|cause| {
        let is_pythons = text.contains("NaN") || text.contains("Infinity");
        let advice = if is_pythons { ". NaN and Infinity need quotes" } else { "" };
        error!(InvalidArgument, "it is not JSON: {cause}{advice}")
    })?;
    ensure!(!values.is_empty(), "it is empty");
    let mut value = if values.len() == 1 { values.remove(0) } else { Value::Array(values) };
    if let Some(object) = value.as_object_mut() {
        let is_request = |key: &String| ["instances", "inputs", "signature_name"].contains(&&**key);
        if object.keys().all(is_request)
            && let Some(inner) = object.remove("instances").or_else(|| object.remove("inputs"))
        {
            value = inner;
        }
    }
    let object = match value {
        Value::Object(object) => object,
        Value::Array(records) if records.first().is_some_and(Value::is_object) => columns(records)?,
        _ => return array(&value).map(Contents::One),
    };
    let entry =
        |(key, value): (String, _)| Ok((key.clone(), array(&value).within(|| format!("'{key}'"))?));
    object.into_iter().map(entry).collect::<Result<_>>().map(Contents::Keyed)
}

/// For each key, the list of what `records` have under it.
fn columns(mut records: Vec<Value>) -> Result<Map<String, Value>> {
    let keys = Vec::from_iter(records[0].as_object().into_iter().flat_map(Map::keys).cloned());
    let column = |key: String| {
        let field = |(number, record): (usize, &mut Value)| {
            let field = record.get_mut(&key).map(Value::take);
            field.ok_or_else(|| error!(InvalidArgument, "record {number} has no '{key}'"))
        };
        let fields = (1..).zip(&mut records).map(field).collect::<Result<_>>()?;
        Ok((key, Value::Array(fields)))
    };
    keys.into_iter().map(column).collect()
}

fn array(value: &Value) -> Result<Array> {
    let lists = std::iter::successors(value.as_array(), |list| list.first()?.as_array());
    let (dims, mut all) = (Dims::from_iter(lists.map(Vec::len).take(MAX_RANK)), Vec::new());
    flatten(value, &dims, &mut all)?;
    Ok(Array::Cells(dims, all))
}

/// The parser has bounded the depth of `value`.
fn flatten(value: &Value, dims: &[usize], all: &mut Vec<Cell>) -> Result<()> {
    let cell = match (value, dims) {
        (Value::Array(items), [len, inner @ ..]) => {
            ensure!(
                items.len() == *len,
                "one list has {len} items, but another has {}",
                items.len()
            );
            return items.iter().try_for_each(|item| flatten(item, inner, all));
        }
        (Value::Array(_), []) | (_, [_, ..]) => {
            bail!(
                InvalidArgument,
                "lists and single values stand side by side at element {}",
                all.len()
            )
        }
        (Value::Bool(flag), _) => Cell::Bool(*flag),
        (Value::Number(number), _) => {
            number.as_i128().map_or(Cell::Double(number.as_f64().unwrap_or(f64::NAN)), Cell::Int)
        }
        (Value::String(text), _) => Cell::Text(text.clone().into()),
        (Value::Null | Value::Object(_), _) => {
            bail!(InvalidArgument, "element {} is {value}, not a number or text", all.len())
        }
    };
    all.push(cell);
    Ok(())
}

/// The elements as nested lists. Floats that JSON lacks are "NaN", "inf" and "-inf".
pub fn nested(tensor: &Tensor) -> Result<Value> {
    fn fold(dims: &[usize], values: &mut impl Iterator<Item = Value>) -> Value {
        match dims.split_first() {
            Some((&len, inner)) => (0..len).map(|_| fold(inner, values)).collect(),
            None => values.next().unwrap_or_default(),
        }
    }
    let value = |cell: Cell| match cell {
        Cell::Bool(flag) => json!(flag),
        Cell::Complex(number) => json!([number.re, number.im]),
        Cell::Text(bytes) => match str::from_utf8(&bytes) {
            Ok(text) => json!(text),
            Err(_) => json!({ "bytes": &bytes[..] }),
        },
        // By way of its text, a single keeps to its own digits.
        _ => cell.to_string().parse().map_or_else(|_| json!(cell.to_string()), Value::Number),
    };
    Ok(fold(tensor.dims(), &mut cells::of(tensor)?.into_iter().map(value)))
}
