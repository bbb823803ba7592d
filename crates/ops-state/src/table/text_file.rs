//! Fills a table from the lines of a text file.

use weir_core::{Bytes, Code, DType, Result, ResultExt, Tensor, bail, ensure, error, with_element};
use weir_graph::{Fact, Node};
use weir_io::files;
use weir_op::shape::require_scalars;
use weir_op::state::scalar;
use weir_op::text::parse_number;
use weir_op::{Context, Kernel, Op};

use super::Table;

pub const OPS: &[Op] = &[
    Op::new("InitializeTableFromTextFile", shape, initialize).stopping_gradients(),
    Op::new("InitializeTableFromTextFileV2", shape, initialize).stopping_gradients(),
];

const WHOLE_LINE: i64 = -2;
const LINE_NUMBER: i64 = -1;

/// How a file's lines are read.
struct Layout {
    /// A column's number, [`WHOLE_LINE`] or [`LINE_NUMBER`].
    key_column: i64,
    value_column: i64,
    delimiter: u8,
    /// How many lines to take, if not all.
    count: Option<usize>,
    offset: i64,
}

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(&inputs[1..]).map(|()| Vec::new())
}

fn initialize(node: &Node) -> Result<Kernel> {
    let [delimiter] = node.attr::<Bytes>("delimiter")?[..] else {
        bail!(InvalidArgument, "the delimiter must be one byte");
    };
    let layout = Layout {
        key_column: node.attr("key_index")?,
        value_column: node.attr("value_index")?,
        delimiter,
        count: node.attr("vocab_size").ok(),
        offset: node.attr("offset")?,
    };
    Ok(Kernel::action(move |context, inputs| {
        let name = scalar::<Bytes>(&inputs[1])?;
        Table::write(&inputs[0], |table| {
            match layout.fill(context, table, &read_lines(name, layout.count)?) {
                // Several graphs may share a table, and each initializes it.
                Err(error) if error.code() == Code::FailedPrecondition && !table.is_unfilled() => {
                    Ok(())
                }
                result => result.within(|| format!("'{}'", name.escape_ascii())),
            }
        })
    }))
}

/// The lines of a vocabulary file, or the first `count`. As in TensorFlow, a byte order mark is
/// part of the first line.
pub fn read_lines(name: &Bytes, count: Option<usize>) -> Result<Vec<Bytes>> {
    ensure!(!name.is_empty(), "the name of the vocabulary file is empty");
    let path = files::path_of(name)?;
    let (text, path) = (files::read(path)?, path.display());
    let lines = text.strip_suffix(b"\r").filter(|rest| rest.ends_with(b"\n")).unwrap_or(&text);
    let lines = lines.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        text.slice_ref(line.strip_suffix(b"\r").unwrap_or(line))
    });
    let lines: Vec<_> = lines.take(count.unwrap_or(usize::MAX)).collect();
    let (found, wanted) = (lines.len(), count.unwrap_or(lines.len()));
    ensure!(found == wanted, "the vocabulary has {found} lines, but must have {wanted}: '{path}'");
    if lines.is_empty() {
        bail!(OutOfRange, "the vocabulary is empty: '{path}'");
    }
    if let Some(index) = lines.iter().position(Bytes::is_empty) {
        bail!(InvalidArgument, "line {} of the vocabulary is empty: '{path}'", index + 1);
    }
    Ok(lines)
}

impl Layout {
    fn fill(&self, context: &Context<'_>, table: &mut Table, lines: &[Bytes]) -> Result<()> {
        let keys = self.column(lines, self.key_column, table.form.key_type)?;
        let values = self.column(lines, self.value_column, table.form.value_type)?;
        table.initialize(context, &keys, &values)
    }

    fn column(&self, lines: &[Bytes], column: i64, dtype: DType) -> Result<Tensor> {
        let dims = [lines.len()];
        if column == LINE_NUMBER {
            ensure!(dtype == DType::I64, "line numbers have type int64, not {dtype}");
            let numbers = (0..lines.len() as i64).map(|number| number.wrapping_add(self.offset));
            return Tensor::new(&dims, &numbers.collect::<Vec<_>>());
        }
        let is_whole = column == WHOLE_LINE;
        ensure!(!is_whole || dtype.is_index() || dtype == DType::String, "a line is not a {dtype}");
        let field = |(index, line): (usize, &Bytes)| {
            let mut fields = line.split(|&byte| !is_whole && byte == self.delimiter);
            let field = fields.nth(column.max(0) as usize).map(|field| line.slice_ref(field));
            field
                .ok_or_else(|| error!(InvalidArgument, "line {} has no column {column}", index + 1))
        };
        let fields = lines.iter().enumerate().map(field).collect::<Result<Vec<_>>>()?;
        if dtype == DType::String {
            return Tensor::new(&dims, &fields);
        }
        let mut numbers = with_element!(dtype, T in [i32, i64, f32, f64] => {
            let parse = |field: &Bytes| parse_number::<T>(field).ok_or_else(|| {
                error!(InvalidArgument, "'{}' is not a number of type {dtype}", field.escape_ascii())
            });
            Tensor::new(&dims, &fields.iter().map(parse).collect::<Result<Vec<_>>>()?)
        })?;
        // Of the parsed types, TensorFlow adds the offset to this one alone.
        for number in numbers.elements_mut::<i32>().unwrap_or_default() {
            *number = number.wrapping_add(self.offset as i32);
        }
        Ok(numbers)
    }
}
