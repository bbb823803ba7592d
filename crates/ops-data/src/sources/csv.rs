//! Reads files of comma-separated values, in which a quoted field may span lines.

use weir_core::{
    Bytes, DType, Result, ResultExt, Tensor, bail, ensure, error, try_grow, with_element,
};
use weir_io::stream::Stream;
use weir_op::Op;
use weir_op::text::parse_number;

use super::files::{Format, reading};
use crate::args::{Args, dataset};
use crate::cursor::Next;
use crate::dataset::Recipe;

pub const OPS: &[Op] = &[dataset!("CSVDataset", csv), dataset!("CSVDatasetV2", csv)];

struct Csv {
    has_header: bool,
    delimiter: u8,
    has_quotes: bool,
    missing: Bytes,
    /// The columns to keep and those to drop. One of the two is empty.
    selected: Vec<i64>,
    excluded: Vec<i64>,
    defaults: Vec<Tensor>,
}

fn csv(args: &Args) -> Result<Recipe> {
    let [delimiter] = args.scalar::<Bytes>("field_delim")?[..] else {
        bail!(InvalidArgument, "field_delim must be one byte");
    };
    let columns = |name| {
        let columns =
            args.list(name).iter().map(Tensor::to_ints).next().transpose()?.unwrap_or_default();
        let rises =
            columns.is_sorted_by(|a, b| a < b) && columns.first().is_none_or(|&first| first >= 0);
        ensure!(rises, "{name} must rise from zero or more, but are {columns:?}");
        Ok(columns.into_vec())
    };
    let (selected, excluded, defaults) =
        (columns("select_cols")?, columns("exclude_cols")?, args.list("record_defaults"));
    ensure!(
        selected.is_empty() || excluded.is_empty(),
        "columns cannot be both selected and excluded"
    );
    ensure!(
        selected.is_empty() || selected.len() == defaults.len(),
        "each of select_cols needs one default"
    );
    ensure!(
        defaults.iter().all(|it| it.rank() <= 1 && it.len() <= 1),
        "a default can have at most one value"
    );
    let (has_header, has_quotes, missing) =
        (args.flag("header")?, args.flag("use_quote_delim")?, args.scalar("na_value")?);
    reading(
        args,
        Csv {
            has_header,
            delimiter,
            has_quotes,
            missing,
            selected,
            excluded,
            defaults: defaults.to_vec(),
        },
    )
}

impl Format for Csv {
    fn begin(&self, stream: &mut Stream, _: usize) -> Result<()> {
        let lacks_header = self.has_header && self.record(stream, |_| false)?.is_none();
        ensure!(!lacks_header, "'{}' has no header", stream.path().display());
        Ok(())
    }

    fn read(&self, stream: &mut Stream) -> Next {
        let is_kept = |column| match self.selected.is_empty() {
            true => self.excluded.binary_search(&column).is_err(),
            false => self.selected.binary_search(&column).is_ok(),
        };
        let start = stream.offset();
        let element = self.record(stream, is_kept).and_then(|fields| {
            let Some((fields, given)) = fields else { return Ok(None) };
            let wanted = self.defaults.len();
            ensure!(wanted == given, "Expect {wanted} fields but have {given} in record");
            let pairs = fields.into_iter().zip(&self.defaults).enumerate();
            pairs
                .map(|(at, (text, default))| {
                    self.value(text, default).within(|| format!("field {at}"))
                })
                .map(|it| it.map(Some))
                .collect()
        });
        element.within(|| format!("the record at offset {start} of '{}'", stream.path().display()))
    }
}

impl Csv {
    /// The fields of the columns that are kept, without any surplus, and how many there were. A bad
    /// record is read to its end too.
    fn record(
        &self,
        stream: &mut Stream,
        is_kept: impl Fn(i64) -> bool,
    ) -> Result<Option<(Vec<Vec<u8>>, usize)>> {
        if stream.fill()?.is_empty() {
            return Ok(None);
        }
        let (mut fields, mut count, mut mistake) = (Vec::new(), 0, None);
        for column in 0.. {
            let (text, end) = self.field(stream, &mut mistake)?;
            if is_kept(column) {
                count += 1;
                fields.extend((count <= self.defaults.len()).then_some(text));
            }
            if end == Some(b'\r') && stream.fill()?.first() == Some(&b'\n') {
                stream.consume(1);
            }
            if end != Some(self.delimiter) {
                break;
            }
        }
        mistake
            .map_or(Ok(Some((fields, count))), |mistake| Err(error!(InvalidArgument, "{mistake}")))
    }

    /// With the byte that ends it, unless the file does.
    fn field(
        &self,
        stream: &mut Stream,
        mistake: &mut Option<&str>,
    ) -> Result<(Vec<u8>, Option<u8>)> {
        let (mut text, ends) =
            (Vec::new(), |byte: u8| [self.delimiter, b'\r', b'\n'].contains(&byte));
        let is_quoted = self.has_quotes && stream.fill()?.first() == Some(&b'"');
        if !is_quoted {
            let end = take_until(stream, ends, &mut text)?;
            if self.has_quotes && text.contains(&b'"') {
                mistake.get_or_insert("a field without quotes around it has a quote");
            }
            return Ok((text, end));
        }
        stream.consume(1);
        while take_until(stream, |byte| byte == b'"', &mut text)?.is_some() {
            let next = stream.fill()?.first().copied();
            stream.consume(usize::from(next.is_some()));
            match next {
                Some(b'"') => text.push(b'"'),
                Some(byte) if !ends(byte) => {
                    _ = mistake.get_or_insert("a quote must be doubled, or end its field")
                }
                end => return Ok((text, end)),
            }
        }
        mistake.get_or_insert("a quoted field has no closing quote");
        Ok((text, None))
    }

    fn value(&self, text: Vec<u8>, default: &Tensor) -> Result<Tensor> {
        if text.is_empty() || text == self.missing {
            ensure!(!default.is_empty(), "a required value is missing");
            return default.view(0, &[]);
        }
        let unreadable =
            || error!(InvalidArgument, "'{}' is no {}", text.escape_ascii(), default.dtype());
        match default.dtype() {
            DType::String => Tensor::scalar(Bytes::from(text)),
            dtype => with_element!(dtype, T in [f32, f64, i32, i64] => {
                Tensor::scalar(parse_number::<T>(&text).ok_or_else(unreadable)?)
            }),
        }
    }
}

/// Appends the bytes before the first that `ends`, and gives that one.
fn take_until(
    stream: &mut Stream,
    ends: impl Fn(u8) -> bool,
    text: &mut Vec<u8>,
) -> Result<Option<u8>> {
    while let ready @ [_, ..] = stream.fill()? {
        let len = ready.iter().position(|&byte| ends(byte)).unwrap_or(ready.len());
        // With room for a quote that may follow.
        try_grow(text, len + 1)?;
        text.extend_from_slice(&ready[..len]);
        let end = ready.get(len).copied();
        stream.consume(len + usize::from(end.is_some()));
        if end.is_some() {
            return Ok(end);
        }
    }
    Ok(None)
}
