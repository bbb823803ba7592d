//! A run's results, for the terminal or for a file.

use std::path::Path;

use serde_json::{Map, Value, json};
use weir::listed;
use weir_core::{Result, ResultExt, Tensor, bail, ensure};

use crate::formats::cells::{self, Cell};
use crate::formats::{self, csv, numpy};
use crate::report::dtype_name;

/// A longer tensor shows only the ends of each long dimension.
const MAX_SHOWN: usize = 200;
const EDGE: usize = 3;

/// Each output with its key.
pub type Results = [(String, Tensor)];

pub struct Destination<'a> {
    pub path: &'a Path,
    encode: fn(&Results) -> Result<Vec<u8>>,
}

impl<'a> Destination<'a> {
    /// Checks before the run that the file can hold the outputs with these `keys`.
    pub fn new(path: &'a Path, keys: &[String]) -> Result<Self> {
        let encode: fn(&Results) -> _ = match &*formats::extension(path) {
            "npy" => {
                let advice = "Write an .npz file, or pick one with --fetch";
                ensure!(
                    keys.len() == 1,
                    "an .npy file holds one output. {advice}: {}",
                    listed(keys)
                );
                |results| numpy::write_array(&results[0].1)
            }
            "npz" => numpy::write_archive,
            "csv" => csv::write,
            "json" => |results| {
                let values = each(results, formats::json::nested)?;
                Ok(format!("{}\n", Value::Object(values)).into())
            },
            _ => bail!(
                InvalidArgument,
                "the output's name must end in .npy, .npz, .json or .csv: '{}'",
                path.display()
            ),
        };
        Ok(Self { path, encode })
    }

    pub fn encode(&self, results: &Results) -> Result<Vec<u8>> {
        (self.encode)(results)
    }
}

fn each(
    results: &Results,
    describe: impl Fn(&Tensor) -> Result<Value>,
) -> Result<Map<String, Value>> {
    let entry = |(key, tensor): &(String, _)| {
        Ok((key.clone(), describe(tensor).within(|| format!("output '{key}'"))?))
    };
    results.iter().map(entry).collect()
}

pub fn json(results: &Results, has_values: bool) -> Result<Map<String, Value>> {
    each(results, |tensor| {
        let mut entry = json!({ "dtype": dtype_name(tensor.dtype()), "shape": tensor.dims() });
        if has_values {
            entry["values"] = formats::json::nested(tensor)?;
        }
        Ok(entry)
    })
}

pub fn text(results: &Results, has_values: bool) -> Result<String> {
    let mut text = String::new();
    for (key, tensor) in results {
        text += &format!("{key}: {} {:?}\n", dtype_name(tensor.dtype()), tensor.dims());
        if has_values {
            let is_long = tensor.len() > MAX_SHOWN;
            text += &(nested(tensor, 1, is_long).within(|| format!("output '{key}'"))? + "\n");
        }
    }
    Ok(text)
}

/// The elements in brackets, with the rows below one another and `indent` deep.
fn nested(tensor: &Tensor, indent: usize, is_long: bool) -> Result<String> {
    let Some((&count, inner)) = tensor.dims().split_first() else {
        return Ok(match cells::of(tensor)?.remove(0) {
            Cell::Text(bytes) => format!("{:?}", String::from_utf8_lossy(&bytes)),
            cell => cell.to_string(),
        });
    };
    if tensor.is_empty() {
        return Ok("[]".into());
    }
    let item = |at| nested(&tensor.view(at * (tensor.len() / count), inner)?, indent + 1, is_long);
    let items: Result<Vec<_>> = match is_long && count > 2 * EDGE {
        true => (0..EDGE)
            .map(item)
            .chain([Ok("...".into())])
            .chain((count - EDGE..count).map(item))
            .collect(),
        false => (0..count).map(item).collect(),
    };
    let separator = if inner.is_empty() { ", ".into() } else { format!(",\n{:indent$}", "") };
    Ok(format!("[{}]", items?.join(&separator)))
}
