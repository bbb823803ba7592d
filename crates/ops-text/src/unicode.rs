//! Converts between strings and ragged rows of code points.

use weir_core::{Bytes, DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::splits::row_ranges;
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[
    Op::new("UnicodeDecode", decode_shape, decode),
    Op::new("UnicodeDecodeWithOffsets", decode_shape, decode),
    Op::new("UnicodeEncode", encode_shape, encode),
];

#[derive(Clone, Copy)]
enum Encoding {
    Latin1,
    Utf8,
    /// UTF-16 or UTF-32: the bytes in a unit, and whether the highest comes first.
    Wide(usize, bool),
}

impl Encoding {
    fn named(name: &str) -> Result<Self> {
        let letters: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        Ok(match &letters.to_ascii_lowercase()[..] {
            "latin1" | "iso88591" => Self::Latin1,
            "utf8" => Self::Utf8,
            "utf16be" => Self::Wide(2, true),
            "utf16le" => Self::Wide(2, false),
            "utf32be" => Self::Wide(4, true),
            "utf32le" => Self::Wide(4, false),
            _ => bail!(
                InvalidArgument,
                "encoding '{name}' is not supported: use UTF-8, ISO-8859-1, or UTF-16 or UTF-32 \
                 with BE or LE"
            ),
        })
    }

    /// The first character of `bytes` unless it is malformed, and how many bytes it takes.
    fn first(self, bytes: &[u8]) -> (Option<char>, usize) {
        let (width, is_big) = match self {
            Self::Latin1 => return (Some(bytes[0].into()), 1),
            Self::Wide(width, is_big) => (width, is_big),
            Self::Utf8 => {
                let chunk = bytes[..bytes.len().min(4)].utf8_chunks().next();
                let first = chunk.as_ref().and_then(|chunk| chunk.valid().chars().next());
                return (
                    first,
                    first.map_or(chunk.map_or(1, |c| c.invalid().len()), char::len_utf8),
                );
            }
        };
        let push = |unit: u32, &byte: &u8| unit << 8 | u32::from(byte);
        let mut units = bytes.chunks_exact(width).map(|unit| {
            if is_big { unit.iter().fold(0, push) } else { unit.iter().rev().fold(0, push) }
        });
        match (units.next(), units.next()) {
            (None, _) => (None, bytes.len()),
            (Some(0xd800..0xdc00), None) if width == 2 => (None, bytes.len()),
            (Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000)) if width == 2 => {
                (char::from_u32(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)), 4)
            }
            (Some(unit), _) => (char::from_u32(unit), width),
        }
    }

    /// Only UTF-8 and the big-endian encodings are ever written.
    fn append(self, character: char, bytes: &mut Vec<u8>) {
        match self {
            Self::Wide(2, _) => {
                bytes.extend(
                    character.encode_utf16(&mut [0; 2]).iter().flat_map(|u| u.to_be_bytes()),
                );
            }
            Self::Wide(..) => bytes.extend(u32::from(character).to_be_bytes()),
            _ => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
}

/// What becomes of something that is no character.
struct Errors {
    is_strict: bool,
    replacement: Option<i32>,
}

impl Errors {
    fn of(node: &Node) -> Result<Self> {
        let (policy, point): (&str, i64) = (node.attr("errors")?, node.attr("replacement_char")?);
        ensure!(
            (0..=char::MAX as i64).contains(&point),
            "replacement_char {point} is no code point"
        );
        let replacement = (policy != "ignore").then_some(point as i32);
        Ok(Self { is_strict: policy == "strict", replacement })
    }
}

fn decode_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let mut facts = vec![Fact::from(PartialShape::of_rank(1)); node.outputs().len()];
    facts[0] = PartialShape::new([inputs[0].shape.element_count().map(|count| count + 1)]).into();
    Ok(facts)
}

fn decode(node: &Node) -> Result<Kernel> {
    let (encoding, errors) = (Encoding::named(node.attr("input_encoding")?)?, Errors::of(node)?);
    let replaces_controls: bool = node.attr("replace_control_characters")?;
    let (splits_type, outputs) = (node.outputs()[0].dtype, node.outputs().len());
    Ok(Kernel::multiple(move |_, inputs| {
        let (mut splits, mut points, mut offsets) = (vec![0], Vec::new(), Vec::new());
        for string in inputs[0].elements::<Bytes>()? {
            let mut offset = 0;
            while offset < string.len() {
                let (character, len) = encoding.first(&string[offset..]);
                ensure!(
                    character.is_some() || !errors.is_strict,
                    "a string is malformed at byte {offset}"
                );
                let character =
                    character.filter(|&character| !replaces_controls || character >= ' ');
                if let Some(point) =
                    character.map(|character| character as i32).or(errors.replacement)
                {
                    points.push(point);
                    offsets.push(offset as i64);
                }
                offset += len;
            }
            splits.push(points.len() as i64);
        }
        let splits = Tensor::from_ints(splits_type, &[splits.len()], &splits);
        let results = [
            splits,
            Tensor::new(&[points.len()], &points),
            Tensor::new(&[offsets.len()], &offsets),
        ];
        results.into_iter().take(outputs).collect()
    }))
}

fn encode_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([_], [splits]) = (inputs[0].shape.with_rank()?, inputs[1].shape.with_rank()?);
    ensure!(splits != Some(0), "row splits must not be empty");
    Ok(vec![PartialShape::new([splits.map(|count| count - 1)]).into()])
}

fn encode(node: &Node) -> Result<Kernel> {
    let (encoding, errors) = (Encoding::named(node.attr("output_encoding")?)?, Errors::of(node)?);
    let replacement = errors
        .replacement
        .map(|point| char::from_u32(point as u32).unwrap_or(char::REPLACEMENT_CHARACTER));
    Ok(Kernel::new(move |context, inputs| {
        let ([len], points) = (inputs[0].with_rank()?, inputs[0].elements::<i32>()?);
        let rows = row_ranges(&inputs[1], len)?;
        let mut strings = context.allocate(DType::String, &[rows.len()])?;
        for (string, row) in strings.elements_mut::<Bytes>()?.iter_mut().zip(rows) {
            let mut bytes = Vec::with_capacity(row.len());
            for &point in &points[row] {
                let character = char::from_u32(point as u32);
                ensure!(character.is_some() || !errors.is_strict, "{point} is no valid code point");
                if let Some(character) = character.or(replacement) {
                    encoding.append(character, &mut bytes);
                }
            }
            *string = bytes.into();
        }
        Ok(strings)
    }))
}
