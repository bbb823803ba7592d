//! Tables. Each row is one item of a batch.

use csv::{ReaderBuilder, StringRecord, Writer};
use weir::{Parameter, listed};
use weir_core::{DType, Dims, Result, bail, ensure, error};

use super::cells::{self, Cell};
use super::{Array, Contents};
use crate::outputs::Results;

/// Spreadsheets that write decimal commas part their fields otherwise, so the comma is not first.
const DELIMITERS: [u8; 5] = *b"\t;,| ";
/// How many rows of titles and notes may stand above the header.
const MAX_HEADER_ROW: usize = 10;

struct Row {
    line: u64,
    fields: StringRecord,
}

/// Columns go to the `inputs` that the header names. If it names none, all go to the only input.
pub fn read(text: &str, inputs: &[Parameter]) -> Result<Contents> {
    let (rows, has_decimal_comma) = split(text, inputs)?;
    ensure!(!rows.is_empty(), "the table is empty");
    let table = Table { has_decimal_comma };
    let named =
        |row: &Row| inputs.iter().filter(|input| !columns_of(input, row).is_empty()).count();
    if let Some(at) = rows.iter().take(MAX_HEADER_ROW).position(|row| named(row) > 0) {
        let (header, body) = (&rows[at], &rows[at + 1..]);
        check_widths(header, body)?;
        let found = inputs.iter().map(|input| (input, columns_of(input, header)));
        let array = |(input, columns): (&Parameter, Vec<_>)| {
            Ok((input.key.clone(), table.array(input, body, &columns)?))
        };
        let arrays = found.filter(|(_, columns)| !columns.is_empty()).map(array);
        return arrays.collect::<Result<_>>().map(Contents::Keyed);
    }
    let [input] = inputs else {
        let keys = listed(inputs.iter().map(|input| &input.key));
        bail!(InvalidArgument, "the table needs a header that names the inputs: {keys}");
    };
    // Nothing would tell a header of other names from a row of strings.
    let key = &input.key;
    let advice = "or put each string on a line of a .txt file";
    ensure!(input.dtype != DType::String, "name the column '{key}' in a header, {advice}");
    let (header, body) = table.header_and_body(&rows)?;
    check_widths(header.unwrap_or(&rows[0]), body)?;
    // pandas writes its index under no name, and a spreadsheet may write columns of nothing.
    let is_index = |column| column == 0 && header.is_some_and(|it| it.fields[0].is_empty());
    let is_blank =
        |column: usize| rows.iter().all(|row| row.fields.get(column).is_none_or(str::is_empty));
    let columns =
        (0..body[0].fields.len()).filter(|&column| !is_index(column) && !is_blank(column));
    table.array(input, body, &Vec::from_iter(columns)).map(Contents::One)
}

/// The rows that hold anything, and whether a comma in them is a decimal one. The delimiter is the
/// first that parts most rows.
fn split(text: &str, inputs: &[Parameter]) -> Result<(Vec<Row>, bool)> {
    let is_numeric = inputs.iter().all(|input| input.dtype != DType::String);
    let order = DELIMITERS.into_iter().filter(|&it| is_numeric || it != b' ');
    let mut fallback = None;
    for delimiter in order {
        let rows = rows(text, delimiter)?;
        let parted = rows.iter().filter(|row| row.fields.len() > 1).count();
        if 2 * parted > rows.len() {
            return Ok((rows, matches!(delimiter, b'\t' | b';')));
        }
        fallback = fallback.or((delimiter == b',').then_some(rows));
    }
    Ok((fallback.unwrap_or_default(), false))
}

fn rows(text: &str, delimiter: u8) -> Result<Vec<Row>> {
    let mut builder = ReaderBuilder::new();
    let reader =
        builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for record in reader.into_records() {
        let mut fields = record.map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        let line = fields.position().map_or(0, csv::Position::line);
        fields.trim();
        if delimiter == b' ' {
            fields = fields.iter().filter(|field| !field.is_empty()).collect();
        }
        if fields.iter().any(|field| !field.is_empty()) {
            rows.push(Row { line, fields });
        }
    }
    Ok(rows)
}

/// The column that has the input's key, or those from `KEY_0` on.
fn columns_of(input: &Parameter, header: &Row) -> Vec<usize> {
    let find = |name: String| {
        let loosely = |text: &str| text.to_lowercase().replace([' ', '-'], "_");
        let exact = header.fields.iter().position(|it| it == name);
        exact.or_else(|| header.fields.iter().position(|it| loosely(it) == loosely(&name)))
    };
    match find(input.key.clone()) {
        Some(column) => vec![column],
        None => (0..).map_while(|index| find(format!("{}_{index}", input.key))).collect(),
    }
}

fn check_widths(first: &Row, body: &[Row]) -> Result<()> {
    ensure!(!body.is_empty(), "the table has a header, but no rows");
    match body.iter().find(|row| row.fields.len() != first.fields.len()) {
        Some(Row { line, fields }) => bail!(
            InvalidArgument,
            "line {line} has {} fields, but line {} has {}",
            fields.len(),
            first.line,
            first.fields.len()
        ),
        None => Ok(()),
    }
}

struct Table {
    has_decimal_comma: bool,
}

impl Table {
    /// A header has names and no numbers, or is that of pandas. Only titles and notes are above it.
    fn header_and_body<'a>(&self, rows: &'a [Row]) -> Result<(Option<&'a Row>, &'a [Row])> {
        let is_word = |field: &str| !field.is_empty() && self.number(field).is_none();
        let counts_up =
            |fields: &[&str]| fields.iter().enumerate().all(|(at, it)| *it == at.to_string());
        let first = Vec::from_iter(&rows[0].fields);
        if let ["", names @ ..] = &first[..]
            && counts_up(names)
        {
            return Ok((Some(&rows[0]), &rows[1..]));
        }
        ensure!(
            first.len() < 3 || rows.len() == 1 || !counts_up(&first),
            "line {} may be the numbers of the columns. Delete it, or write 0.0 first if it is data",
            rows[0].line
        );
        let wordy =
            rows.iter().take(MAX_HEADER_ROW).take_while(|row| row.fields.iter().any(is_word));
        let is_header = |row: &&Row| row.fields.iter().all(|field| self.number(field).is_none());
        Ok(match Vec::from_iter(wordy).iter().rposition(is_header) {
            Some(at) => (Some(&rows[at]), &rows[at + 1..]),
            None => (None, rows),
        })
    }

    fn array(&self, input: &Parameter, body: &[Row], columns: &[usize]) -> Result<Array> {
        let cell = |Row { line, fields }: &Row, column: usize| {
            let field = &fields[column];
            if input.dtype == DType::String {
                return Ok(Cell::Text(field.to_owned().into()));
            }
            self.number(field).ok_or_else(|| {
                let advice = match field {
                    "" => "Fill it in, or write nan",
                    _ => "Write it like -1234.5",
                };
                let column = column + 1;
                error!(
                    InvalidArgument,
                    "line {line}, column {column}: '{field}' is not a number. {advice}"
                )
            })
        };
        let all = body.iter().flat_map(|row| columns.iter().map(|&column| cell(row, column)));
        Ok(Array::Cells(shape(input, body.len(), columns.len())?, all.collect::<Result<_>>()?))
    }

    /// 1,234 may be a thousand or one, so it is neither.
    fn number(&self, field: &str) -> Option<Cell> {
        match field.split_once(',').filter(|_| self.has_decimal_comma) {
            Some((whole, fraction)) => {
                let digits = whole.trim_start_matches(['-', '+']);
                let may_be_grouped =
                    fraction.len() == 3 && (1..=3).contains(&digits.len()) && digits != "0";
                Cell::parse(&format!("{whole}.{fraction}")).filter(|_| !may_be_grouped)
            }
            None => Cell::parse(field),
        }
    }
}

/// The shape in which `input` takes a table: an item in each row, or else the table as one item.
fn shape(input: &Parameter, rows: usize, columns: usize) -> Result<Dims> {
    let (key, wanted) = (&input.key, &input.shape);
    let item =
        wanted.dims().and_then(|dims| dims.get(1..)?.iter().copied().collect::<Option<Dims>>());
    let item = item.filter(|item| weir_core::element_count(item) == Ok(columns));
    let batch = item.map(|item| Dims::from_iter([rows].into_iter().chain(item)));
    let single = (rows == 1 || columns == 1).then(|| vec![rows * columns]);
    let scalar = (rows * columns == 1).then(Vec::new);
    let whole = [vec![rows, columns], vec![1, rows, columns], vec![1, rows, columns, 1]];
    let others = whole.into_iter().chain(single).chain(scalar).map(Dims::from_vec);
    let fitting = batch.into_iter().chain(others).find(|dims| wanted.admits(dims));
    fitting.ok_or_else(|| {
        error!(
            InvalidArgument,
            "a table of {rows} x {columns} does not fit input '{key}' of shape {wanted}"
        )
    })
}

/// A row for each item of the batch, with the columns `KEY`, or `KEY_0` and so on, of each output.
pub fn write(results: &Results) -> Result<Vec<u8>> {
    let height = |tensor: &weir_core::Tensor| tensor.dims().first().copied().unwrap_or(1);
    let rows = results.first().map_or(0, |(_, tensor)| height(tensor));
    let (mut header, mut columns) = (Vec::new(), Vec::new());
    for (key, tensor) in results {
        let (first, own) = (&results[0].0, height(tensor));
        let advice = "Write an .npz or .json file, or use --fetch";
        ensure!(own == rows, "'{first}' has {rows} rows, but '{key}' has {own}. {advice}");
        let width = tensor.dims().iter().skip(1).product();
        header.extend(
            (0..width).map(|at| if width == 1 { key.clone() } else { format!("{key}_{at}") }),
        );
        columns.push((width, cells::of(tensor)?));
    }
    let failure = |cause: csv::Error| error!(Internal, "cannot write a table: {cause}");
    let mut bytes = Vec::new();
    let mut writer = Writer::from_writer(&mut bytes);
    writer.write_record(header).map_err(failure)?;
    for row in 0..rows {
        let fields = columns.iter().flat_map(|(width, all)| &all[row * width..][..*width]);
        let field = |cell: &Cell| match cell {
            Cell::Text(bytes) => bytes.clone(),
            _ => cell.to_string().into(),
        };
        writer.write_record(fields.map(field)).map_err(failure)?;
    }
    drop(writer);
    Ok(bytes)
}
