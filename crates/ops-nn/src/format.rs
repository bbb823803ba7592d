//! Kernels work with the channels last. Images whose channels come first are transposed.

use weir_core::{Code, Dims, Result, Tensor, ensure, error};
use weir_graph::Node;
use weir_op::Context;
use weir_op::engine::strided::transpose;
use weir_op::engine::window::Geometry;

/// For shape functions: a window that we do not support fails only a run that reaches it.
pub fn supported<T>(parsed: Result<T>) -> Result<Option<T>> {
    match parsed {
        Err(error) if error.code() == Code::Unimplemented => Ok(None),
        other => other.map(Some),
    }
}

/// For the ops that call a window or a format that is not supported a mistake.
pub fn strictly<T>(parsed: Result<T>) -> Result<T> {
    parsed.map_err(|cause| error!(InvalidArgument, "{cause}"))
}

/// Reads the `strides` and `padding` of a node that has no `data_format`.
pub fn plain_geometry<const N: usize>(node: &Node) -> Result<Geometry<N>> {
    let plain = Geometry::<N>::plain(node)?;
    Ok(Geometry { strides: plain.steps("strides", &node.attr::<Vec<i64>>("strides")?)?, ..plain })
}

#[derive(Clone, Copy)]
pub struct Format {
    pub channels_first: bool,
}

impl Format {
    /// A node without a `data_format` has its channels last.
    pub fn of(node: &Node) -> Self {
        let format = node.attr::<&str>("data_format");
        Self { channels_first: format.is_ok_and(|format| format.starts_with("NC")) }
    }

    /// Counts from the end if negative.
    pub fn channel_axis(self) -> i64 {
        if self.channels_first { 1 } else { -1 }
    }

    /// The same sizes with the channels last.
    pub fn inner_dims(self, dims: &[usize]) -> Result<Dims> {
        ensure!(dims.len() >= 2, "shape {dims:?} must have rank 2 or more");
        let mut dims = Dims::from_slice(dims);
        dims[1..].rotate_left(self.channels_first.into());
        Ok(dims)
    }

    /// Moves the channels last.
    pub fn enter(self, context: &Context, images: Tensor) -> Result<Tensor> {
        if !self.channels_first {
            return Ok(images);
        }
        transpose(context, &images, &self.inner_dims(&(0..images.rank()).collect::<Dims>())?)
    }

    /// Moves the channels back.
    pub fn leave(self, context: &Context, images: Tensor) -> Result<Tensor> {
        if !self.channels_first {
            return Ok(images);
        }
        let mut order: Dims = (0..images.rank()).collect();
        order[1..].rotate_right(1);
        transpose(context, &images, &order)
    }
}
