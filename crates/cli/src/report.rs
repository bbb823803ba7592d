//! What a subcommand has to say, for people and for programs.

use serde_json::{Value, json};
use weir_core::{Code, DType, PartialShape};

use crate::failure::Exit;

pub struct Report {
    pub text: String,
    pub json: Value,
    pub exit: Exit,
}

impl Report {
    pub fn success(text: String, json: Value) -> Self {
        Self { text, json, exit: Exit::Success }
    }
}

/// `rows` in aligned columns, each line after `indent`. Columns from `numbers` on align right.
pub fn table(indent: &str, rows: &[Vec<String>], numbers: usize) -> String {
    let width = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|it: &String| it.chars().count()).max()
    };
    let widths = Vec::from_iter((0..).map_while(width));
    let cell = |(column, (cell, &width)): (usize, (&String, &usize))| match column < numbers {
        true => format!("{cell:width$}"),
        false => format!("{cell:>width$}"),
    };
    let line = |row: &Vec<String>| {
        let cells = Vec::from_iter(row.iter().zip(&widths).enumerate().map(cell));
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// The name that NumPy and TensorFlow's Python use.
pub fn dtype_name(dtype: DType) -> &'static str {
    match dtype {
        DType::F16 => "float16",
        DType::F32 => "float32",
        DType::F64 => "float64",
        _ => dtype.name(),
    }
}

/// Null stands for an open size or rank.
pub fn shape_json(shape: &PartialShape) -> Value {
    json!(shape.dims())
}

/// As in TensorFlow's `TF_Code`, without the prefix.
pub fn code_name(code: Code) -> String {
    let spell = |letter: char| {
        letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter.to_ascii_uppercase()])
    };
    format!("{code:?}").chars().flat_map(spell).skip(1).collect()
}

/// `count` things, such as "1 op" or "1,024 ops".
pub fn counted(count: usize, thing: &str) -> String {
    let digits = count.to_string();
    let groups = Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy));
    format!("{} {thing}{}", groups.join(","), if count == 1 { "" } else { "s" })
}
