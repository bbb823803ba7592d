//! The files that tensors come from and go to.

pub mod cells;
pub mod csv;
pub mod image;
pub mod json;
pub mod numpy;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::path::Path;

use cells::Cell;
use weir_core::{Arena, DType, Dims, Result, Tensor, ensure};
use weir_op::Context;

pub enum Contents {
    One(Array),
    Keyed(Vec<(String, Array)>),
}

/// Elements as a file holds them.
pub enum Array {
    Tensor(Tensor),
    /// Text does not say which type its numbers have.
    Cells(Dims, Vec<Cell>),
}

impl Array {
    /// Floats are rounded, but an integer type takes only the whole numbers that it has.
    pub fn into_tensor(self, dtype: DType) -> Result<Tensor> {
        match self {
            Self::Tensor(tensor) if tensor.dtype() == dtype => Ok(tensor),
            Self::Tensor(tensor) if dtype.is_float() && cells::is_real(tensor.dtype()) => {
                cast(tensor, dtype)
            }
            Self::Tensor(tensor) => cells::to_tensor(dtype, tensor.dims(), &cells::of(&tensor)?),
            Self::Cells(dims, all) => cells::to_tensor(dtype, &dims, &all),
        }
    }
}

/// In lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// UTF-8, or what a byte-order mark says.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let is_text = !is_malformed && !text.contains('\0');
    ensure!(is_text, "the file is not {} text. Save it as UTF-8", encoding.name());
    Ok(text)
}

/// Runs the kernels and engines that a model would.
fn with_context<T>(work: impl FnOnce(&Context<'_>) -> T) -> T {
    work(&Context::detached(&mut Arena::default()))
}

pub fn cast(tensor: Tensor, dtype: DType) -> Result<Tensor> {
    with_context(|context| weir_op::engine::cast::cast(context, tensor, dtype))
}

fn transpose(tensor: &Tensor, order: &[usize]) -> Result<Tensor> {
    with_context(|context| weir_op::engine::strided::transpose(context, tensor, order))
}
