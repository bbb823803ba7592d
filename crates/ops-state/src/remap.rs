//! Loads a matrix from a checkpoint that was made with another vocabulary.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use weir_core::{Bytes, DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_io::checkpoint::Reader;
use weir_io::files;
use weir_op::shape::require_scalars;
use weir_op::state::{same_type, scalar};
use weir_op::{Effects, Kernel, Op};

use crate::table::text_file::read_lines;

pub const OPS: &[Op] = &[
    Op::new("GenerateVocabRemapping", remapping_shape, remapping)
        .with_effects(Effects::Volatile)
        .stopping_gradients(),
    Op::new("LoadAndRemapMatrix", load_shape, load).stopping_gradients(),
];

fn remapping_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(inputs)?;
    Ok(vec![PartialShape::known(&[node.attr("num_new_vocab")?]).into(), Fact::scalar()])
}

/// Gives the old line number of some words of the new vocabulary, or -1.
fn remapping(node: &Node) -> Result<Kernel> {
    let (start, count): (usize, usize) =
        (node.attr("new_vocab_offset")?, node.attr("num_new_vocab")?);
    let old_count = node.attr("old_vocab_size").ok();
    Ok(Kernel::multiple(move |context, inputs| {
        let new = read_lines(scalar(&inputs[0])?, None)?;
        let Some(words) = new.get(start..).and_then(|rest| rest.get(..count)) else {
            bail!(InvalidArgument, "cannot take {count} words from word {start} of {}", new.len());
        };
        let mut numbers = FxHashMap::default();
        for (word, number) in read_lines(scalar(&inputs[1])?, old_count)?.into_iter().zip(0i64..) {
            if numbers.insert(word.clone(), number).is_some() {
                bail!(FailedPrecondition, "the old vocabulary has '{}' twice", word.escape_ascii());
            }
        }
        let old: Vec<i64> = words.iter().map(|word| *numbers.get(word).unwrap_or(&-1)).collect();
        let present = old.iter().filter(|&&number| number >= 0).count();
        Ok(smallvec![Tensor::new(&[count], &old)?, context.scalar(present as i32)?])
    }))
}

fn matrix_dims(node: &Node) -> Result<[usize; 2]> {
    Ok([node.attr("num_rows")?, node.attr("num_cols")?])
}

fn load_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(&inputs[..2])?;
    Ok(vec![PartialShape::known(&matrix_dims(node)?).into()])
}

/// The old position of each of `count` rows or columns, negative for a new one.
fn sources(remapping: &Tensor, count: usize) -> Result<&[i64]> {
    let ([given], sources) = (remapping.with_rank()?, remapping.elements::<i64>()?);
    ensure!(given == count, "a remapping has {given} entries, but needs {count}");
    let mut old: Vec<i64> = sources.iter().copied().filter(|&source| source >= 0).collect();
    old.sort_unstable();
    if let Some(pair) = old.windows(2).find(|pair| pair[0] == pair[1]) {
        bail!(Unimplemented, "a remapping cannot use old position {} twice", pair[0]);
    }
    Ok(sources)
}

fn load(node: &Node) -> Result<Kernel> {
    let [height, width] = matrix_dims(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let [prefix, name, rows, columns, fillers] = inputs.first();
        let rows = sources(rows, height)?;
        let columns = (!columns.is_empty()).then(|| sources(columns, width)).transpose()?;
        let reader = Reader::open_version2(files::path_of(prefix.item::<Bytes>()?)?)?;
        let old = reader.read(name.item::<Bytes>()?)?;
        same_type(old.dtype(), DType::F32)?;
        let [old_height, old_width] = old.with_rank()?;
        ensure!(
            columns.is_some() || old_width == width,
            "the matrix has {old_width} columns, not {width}"
        );
        if let Some(row) = rows.iter().find(|&&row| row >= old_height as i64) {
            bail!(InvalidArgument, "the matrix has {old_height} rows, so it has no row {row}");
        }
        if let Some(column) = columns.into_iter().flatten().find(|&&at| at >= old_width as i64) {
            bail!(
                InvalidArgument,
                "the matrix has {old_width} columns, so none is number {column}"
            );
        }

        let mut matrix = context.allocate(DType::F32, &[height, width])?;
        let (old, given) = (old.elements::<f32>()?, fillers.len());
        let (mut fillers, mut needed) = (fillers.elements::<f32>()?.iter(), 0);
        for (cells, &row) in matrix.elements_mut::<f32>()?.chunks_mut(width).zip(rows) {
            for (at, cell) in cells.iter_mut().enumerate() {
                let column = columns.map_or(at as i64, |columns| columns[at]);
                *cell = if row >= 0 && column >= 0 {
                    old[row as usize * old_width + column as usize]
                } else {
                    needed += 1;
                    fillers.next().copied().unwrap_or_default()
                };
            }
        }
        ensure!(given == needed, "got {given} initializing values for {needed} new cells");
        Ok(matrix)
    }))
}
