//! Fills a table from the lines of a text file.

use weir_core::{Bytes, Code, DType, Result, ResultExt, Tensor, bail, ensure, error, with_element};
use weir_graph::{Fact, Node};
use weir_io::files;
use weir_op::text::parse_number;
use weir_op::{Kernel, Op};

use super::Table;
use crate::common::{require_scalars, scalar};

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
    Ok(Kernel::action(move |_, inputs| {
        let (table, name) = (inputs[0].object()?, scalar::<Bytes>(&inputs[1])?);
        ensure!(!name.is_empty(), "the name of the vocabulary file is empty");
        let path = files::path_of(name)?;
        match layout.fill(table, &files::read(path)?) {
            // Several graphs may share a table, and each initializes it.
            Err(error) if error.code() == Code::FailedPrecondition && is_filled(table) => Ok(()),
            result => result.within(|| format!("'{}'", path.display())),
        }
    }))
}

fn is_filled(table: &Table) -> bool {
    !table.entries.read().is_empty()
}

impl Layout {
    /// As in TensorFlow, a byte order mark is part of the first line.
    fn fill(&self, table: &Table, text: &Bytes) -> Result<()> {
        let lines = text.strip_suffix(b"\r").filter(|rest| rest.ends_with(b"\n")).unwrap_or(text);
        let lines = lines.split_inclusive(|&byte| byte == b'\n').map(|line| {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            line.strip_suffix(b"\r").unwrap_or(line)
        });
        let lines: Vec<_> = lines.take(self.count.unwrap_or(usize::MAX)).collect();
        let (found, wanted) = (lines.len(), self.count.unwrap_or(lines.len()));
        ensure!(found == wanted, "the vocabulary has {found} lines, but must have {wanted}");
        if lines.is_empty() {
            bail!(OutOfRange, "the vocabulary is empty");
        }
        if let Some(index) = lines.iter().position(|line| line.is_empty()) {
            bail!(InvalidArgument, "line {} of the vocabulary is empty", index + 1);
        }
        let keys = self.column(text, &lines, self.key_column, table.key_type)?;
        table.initialize(&keys, &self.column(text, &lines, self.value_column, table.value_type)?)
    }

    fn column(&self, text: &Bytes, lines: &[&[u8]], column: i64, dtype: DType) -> Result<Tensor> {
        let dims = [lines.len()];
        if column == LINE_NUMBER {
            ensure!(dtype == DType::I64, "line numbers have type int64, not {dtype}");
            let numbers = (0..lines.len() as i64).map(|number| number.wrapping_add(self.offset));
            return Tensor::new(&dims, &numbers.collect::<Vec<_>>());
        }
        let is_whole = column == WHOLE_LINE;
        ensure!(!is_whole || dtype.is_index() || dtype == DType::String, "a line is not a {dtype}");
        let field = |(index, line): (usize, &&[u8])| {
            let mut fields = line.split(|&byte| !is_whole && byte == self.delimiter);
            let field = fields.nth(column.max(0) as usize).map(|field| text.slice_ref(field));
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
