//! How each of TensorFlow's ops is written in StableHLO. An op is one row of its family's table.

mod activations;
mod convolution;
mod elementwise;
mod fourier;
mod indexing;
mod layout;
mod lists;
mod normalization;
mod pooling;
mod products;
mod random;
mod reductions;
mod resize;
mod slicing;
mod sources;
mod sparse;
mod variables;

use once_cell::sync::Lazy;
pub use random::{has_stream, stream_start};
use rustc_hash::FxHashMap;
use weir_core::{DType, Result, ensure};
use weir_graph::Node;

use crate::hlo::Array;
use crate::trace::{Site, Value};

/// Outputs are converted to the types that the node declares.
#[derive(Clone, Copy)]
pub enum Lower {
    One(One),
    Several(Several),
    /// All inputs must be constants, and our kernel makes constants of the outputs.
    Folded,
}

type One = for<'m> fn(&Site<'m>) -> Result<Array<'m>>;
type Several = for<'m> fn(&Site<'m>) -> Result<Vec<Value<'m>>>;

pub struct Row {
    name: &'static str,
    pub lower: Lower,
    /// The inputs that must be constants. -1 is the last.
    constants: &'static [isize],
}

const fn one(name: &'static str, lower: One) -> Row {
    Row { name, lower: Lower::One(lower), constants: &[] }
}

const fn several(name: &'static str, lower: Several) -> Row {
    Row { name, lower: Lower::Several(lower), constants: &[] }
}

const fn folded(name: &'static str) -> Row {
    Row { name, lower: Lower::Folded, constants: &[] }
}

impl Row {
    const fn fixing(self, constants: &'static [isize]) -> Self {
        Self { constants, ..self }
    }

    /// Which of `count` inputs the shape function must be given the elements of.
    pub fn constant_inputs(&self, count: usize) -> impl Iterator<Item = usize> {
        self.constants.iter().map(move |index| index.rem_euclid(count as isize) as usize)
    }
}

static ROWS: Lazy<FxHashMap<&str, &Row>> = Lazy::new(|| {
    let families = [
        activations::ROWS,
        convolution::ROWS,
        elementwise::ROWS,
        fourier::ROWS,
        indexing::ROWS,
        layout::ROWS,
        lists::ROWS,
        normalization::ROWS,
        pooling::ROWS,
        products::ROWS,
        random::ROWS,
        reductions::ROWS,
        resize::ROWS,
        slicing::ROWS,
        sources::ROWS,
        sparse::ROWS,
        variables::ROWS,
    ];
    families.into_iter().flatten().map(|row| (row.name, row)).collect()
});

/// The ops that can be compiled, in no particular order.
pub fn lowered_ops() -> impl Iterator<Item = &'static str> {
    ROWS.keys().copied()
}

/// The row of a node's op, if XLA has the node's types.
pub fn find(node: &Node) -> Option<&'static Row> {
    let has =
        |dtype| weir_pjrt::supports(dtype) || matches!(dtype, DType::Resource | DType::Variant);
    // Only the kernel of a failed assertion reads its message.
    let fits = node.op() == "Assert"
        || node.inputs().iter().chain(node.outputs()).all(|port| has(port.dtype));
    ROWS.get(node.op()).copied().filter(|_| fits)
}

fn values<'m>(arrays: impl IntoIterator<Item = Array<'m>>) -> Result<Vec<Value<'m>>> {
    Ok(arrays.into_iter().map(Value::Array).collect())
}

/// Whether the node's images have their channels right after the batch.
fn has_channels_first(op: &Site<'_>) -> bool {
    op.attr::<&str>("data_format").is_ok_and(|format| format.starts_with("NC"))
}

/// Images in the node's format, with their channels moved last.
fn channels_last<'m>(op: &Site<'m>, images: Array<'m>) -> Array<'m> {
    if has_channels_first(op) { images.move_axis(1, images.rank() - 1) } else { images }
}

/// The inverse of [`channels_last`].
fn as_formatted<'m>(op: &Site<'m>, images: Array<'m>) -> Array<'m> {
    if has_channels_first(op) { images.move_axis(images.rank() - 1, 1) } else { images }
}

/// Every axis but the last.
fn leading_axes(array: Array<'_>) -> Vec<usize> {
    (0..array.rank().saturating_sub(1)).collect()
}

/// The first `N` inputs, widened, for an op that does not broadcast.
fn alike<'m, const N: usize>(op: &Site<'m>) -> Result<[Array<'m>; N]> {
    let arrays = op.wide::<N>()?;
    ensure!(
        arrays.iter().all(|array| array.dims() == arrays[0].dims()),
        "the shapes must be equal"
    );
    Ok(arrays)
}
