//! Converts between strings and ragged rows of code points, and between encodings.

use weir_core::{Bytes, DType, PartialShape, Result, Tensor, ensure, try_grow, try_reserved};
use weir_graph::{Fact, Node};
use weir_op::engine::splits::row_ranges;
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op};

use crate::each::each;
use crate::encoding::Encoding;

pub const OPS: &[Op] = &[
    Op::new("UnicodeDecode", decode_shape, decode),
    Op::new("UnicodeDecodeWithOffsets", decode_shape, decode),
    Op::new("UnicodeEncode", encode_shape, encode),
    Op::new("UnicodeTranscode", like_first_input, transcode),
];

/// What becomes of something that is no character.
struct Errors {
    is_strict: bool,
    replacement: Option<u32>,
}

impl Errors {
    fn of(node: &Node) -> Result<Self> {
        let (policy, point): (&str, i64) = (node.attr("errors")?, node.attr("replacement_char")?);
        ensure!(
            (0..=char::MAX as i64).contains(&point),
            "replacement_char {point} is no code point"
        );
        let replacement = (policy != "ignore").then_some(point as u32);
        Ok(Self { is_strict: policy == "strict", replacement })
    }

    /// The code point to write, if any.
    fn point(&self, character: Option<char>) -> Option<u32> {
        character.map(u32::from).or(self.replacement)
    }
}

fn decode_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let mut facts = vec![Fact::from(PartialShape::of_rank(1)); node.outputs().len()];
    let is_empty = inputs[0].shape.dims().is_some_and(|dims| dims.contains(&Some(0)));
    let count = if is_empty { Some(0) } else { inputs[0].shape.element_count() };
    facts[0] = PartialShape::new([count.map(|count| count + 1)]).into();
    Ok(facts)
}

fn decode(node: &Node) -> Result<Kernel> {
    let (encoding, errors) = (Encoding::named(node.attr("input_encoding")?)?, Errors::of(node)?);
    let replaces_controls: bool = node.attr("replace_control_characters")?;
    let (splits_type, outputs) = (node.outputs()[0].dtype, node.outputs().len());
    Ok(Kernel::multiple(move |context, inputs| {
        let (mut splits, mut points, mut offsets) = (vec![0], Vec::new(), Vec::new());
        let mut pace = context.interruptions.pace();
        for string in inputs[0].elements::<Bytes>()? {
            pace.step(string.len())?;
            try_grow(&mut points, string.len()).and(try_grow(&mut offsets, string.len()))?;
            for (offset, character) in encoding.characters(string) {
                ensure!(
                    character.is_some() || !errors.is_strict,
                    "a string is malformed at byte {offset}"
                );
                let character =
                    character.filter(|&character| !replaces_controls || character >= ' ');
                if let Some(point) = errors.point(character) {
                    points.push(point as i32);
                    offsets.push(offset as i64);
                }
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
    Ok(Kernel::new(move |context, inputs| {
        let ([len], points) = (inputs[0].with_rank()?, inputs[0].elements::<i32>()?);
        let rows = row_ranges(&inputs[1], len)?;
        let mut strings = context.allocate(DType::String, &[rows.len()])?;
        for (string, row) in strings.elements_mut::<Bytes>()?.iter_mut().zip(rows) {
            let mut bytes = Vec::with_capacity(row.len());
            for &point in &points[row] {
                let character = char::from_u32(point as u32);
                ensure!(character.is_some() || !errors.is_strict, "{point} is no valid code point");
                if let Some(point) = errors.point(character) {
                    encoding.append(point, &mut bytes);
                }
            }
            *string = bytes.into();
        }
        Ok(strings)
    }))
}

fn transcode(node: &Node) -> Result<Kernel> {
    let source = Encoding::named(node.attr("input_encoding")?)?;
    let (target, errors) = (Encoding::named(node.attr("output_encoding")?)?, Errors::of(node)?);
    let replaces_controls: bool = node.attr("replace_control_characters")?;
    each(move |string: &Bytes| {
        let mut bytes = try_reserved(string.len())?;
        for (offset, character) in source.characters(string) {
            let character = character.filter(|&character| !replaces_controls || character >= ' ');
            ensure!(
                character.is_some() || !errors.is_strict,
                "a string is malformed at byte {offset}"
            );
            if let Some(point) = errors.point(character) {
                target.append(point, &mut bytes);
            }
        }
        Ok(Bytes::from(bytes))
    })
}
