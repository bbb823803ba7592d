//! Resampling NHWC images to another height and width.

use weir_core::{DType, PartialShape, Result, Tensor, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::{Context, Inputs, Kernel, Op};

pub const OPS: &[Op] = &[
    Op::new("ResizeBilinear", shape, |node| kernel(node, bilinear)),
    Op::new("ResizeNearestNeighbor", shape, |node| kernel(node, nearest)),
];

/// Which points of the two grids coincide.
#[derive(Clone, Copy, PartialEq)]
enum Alignment {
    FirstPixels,
    CornerPixels,
    Edges,
}

/// The resampling of one axis. It is computed in `f32`, whose rounding decides between pixels.
#[derive(Clone, Copy)]
struct Scale {
    from: usize,
    to: usize,
    ratio: f32,
    alignment: Alignment,
}

impl Scale {
    fn new(from: usize, to: usize, alignment: Alignment) -> Self {
        let spare = usize::from(alignment == Alignment::CornerPixels && to > 1);
        Self { from, to, ratio: (from - spare) as f32 / (to - spare) as f32, alignment }
    }

    fn clamp(self, position: f32) -> usize {
        (position as usize).min(self.from - 1)
    }

    fn nearest(self, index: usize) -> usize {
        self.clamp(match self.alignment {
            Alignment::FirstPixels => index as f32 * self.ratio,
            Alignment::CornerPixels => (index as f32 * self.ratio).round(),
            Alignment::Edges => (index as f32 + 0.5) * self.ratio,
        })
    }

    /// The two pixels around this one of the output, and the weight of the second.
    fn between(self, index: usize) -> (usize, usize, f32) {
        let shift = if self.alignment == Alignment::Edges { 0.5 } else { 0.0 };
        let position = (index as f32 + shift) * self.ratio - shift;
        (self.clamp(position), self.clamp(position.ceil()), position - position.floor())
    }

    /// What `entry` says of each pixel of the output.
    fn table<T: Clone + Default>(self, entry: fn(Self, usize) -> T) -> Result<Vec<T>> {
        let mut table = try_filled(T::default(), self.to)?;
        table.iter_mut().enumerate().for_each(|(index, slot)| *slot = entry(self, index));
        Ok(table)
    }
}

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [batch, _, _, channels] = inputs[0].shape.with_rank()?;
    inputs[1].shape.merge(&PartialShape::known(&[2]))?;
    let [height, width] = inputs[1].as_shape()?.with_rank()?;
    Ok(vec![PartialShape::new([batch, height, width, channels]).into()])
}

type Resample = fn(&Context, Tensor, [Scale; 2], &[usize; 4]) -> Result<Tensor>;

fn kernel(node: &Node, resample: Resample) -> Result<Kernel> {
    let (corners, edges): (bool, bool) =
        (node.attr("align_corners")?, node.attr("half_pixel_centers")?);
    ensure!(!(corners && edges), "If half_pixel_centers is True, align_corners must be False");
    let alignment = match (corners, edges) {
        (true, _) => Alignment::CornerPixels,
        (_, true) => Alignment::Edges,
        _ => Alignment::FirstPixels,
    };
    Ok(Kernel::new(move |context, inputs: &mut Inputs| {
        let ([batch, height, width, channels], size) =
            (inputs[0].with_rank()?, inputs[1].to_dims()?);
        ensure!(
            size.len() == 2 && !size.contains(&0),
            "the size {size:?} must be two positive numbers"
        );
        ensure!(height * width * channels > 0, "images of shape {:?} are empty", inputs[0].dims());
        let scales =
            [(height, size[0]), (width, size[1])].map(|(from, to)| Scale::new(from, to, alignment));
        resample(context, inputs.take(0), scales, &[batch, size[0], size[1], channels])
    }))
}

fn nearest(
    context: &Context,
    images: Tensor,
    [down, across]: [Scale; 2],
    dims: &[usize; 4],
) -> Result<Tensor> {
    let mut output = context.allocate(images.dtype(), dims)?;
    if output.is_empty() {
        return Ok(output);
    }
    let (bytes, columns) = (images.bytes()?, across.table(Scale::nearest)?);
    let pixel = dims[3] * images.dtype().width();
    context.pool.for_rows(
        output.bytes_mut()?,
        across.to * pixel,
        across.to * (4 + pixel / 16),
        |first, out| {
            for (row, out) in (first..).zip(out.chunks_mut(across.to * pixel)) {
                let source = row / down.to * down.from + down.nearest(row % down.to);
                for (out, column) in out.chunks_mut(pixel).zip(&columns) {
                    out.copy_from_slice(&bytes[(source * across.from + column) * pixel..][..pixel]);
                }
            }
        },
    );
    Ok(output)
}

fn bilinear(
    context: &Context,
    images: Tensor,
    [down, across]: [Scale; 2],
    dims: &[usize; 4],
) -> Result<Tensor> {
    let images = cast(context, images, DType::F32)?;
    if images.dims() == dims || images.is_empty() {
        return images.reshaped(dims);
    }
    let mut output = context.allocate(DType::F32, dims)?;
    let (values, columns, channels) =
        (images.elements::<f32>()?, across.table(Scale::between)?, dims[3]);
    let (row_len, mix) = (across.to * channels, |a: f32, b: f32, weight: f32| a + (b - a) * weight);
    context.pool.for_rows(output.elements_mut()?, row_len, row_len, |first, out| {
        for (row, out) in (first..).zip(out.chunks_mut(row_len)) {
            let (top, bottom, y_weight) = down.between(row % down.to);
            let [top, bottom] =
                [top, bottom].map(|y| (row / down.to * down.from + y) * across.from);
            for (out, &(left, right, x_weight)) in out.chunks_mut(channels).zip(&columns) {
                let corners = [top + left, top + right, bottom + left, bottom + right];
                let [a, b, c, d] = corners.map(|pixel| &values[pixel * channels..][..out.len()]);
                for (i, out) in out.iter_mut().enumerate() {
                    *out = mix(mix(a[i], b[i], x_weight), mix(c[i], d[i], x_weight), y_weight);
                }
            }
        }
    });
    context.recycle(images);
    Ok(output)
}
