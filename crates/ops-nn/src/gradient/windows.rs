//! The gradients of convolution, pooling and resizing.

use weir_op::gradient::{Backward, Term};

/// A convolution and its two gradients. Each is linear in two of the images, the filter and the
/// output's slope, and gives the third, so the gradients of any are the other two.
struct Convolutions<'a, 'op> {
    op: &'op Backward<'a>,
    names: [&'static str; 3],
}

impl<'a, 'op> Convolutions<'a, 'op> {
    fn of(op: &'op Backward<'a>) -> Self {
        let names = match op.node().op() {
            name if name.starts_with("Conv2D") => {
                ["Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"]
            }
            name if name.starts_with("Conv3D") => {
                ["Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"]
            }
            _ => [
                "DepthwiseConv2dNative",
                "DepthwiseConv2dNativeBackpropInput",
                "DepthwiseConv2dNativeBackpropFilter",
            ],
        };
        Self { op, names }
    }

    fn output(&self, images: Term<'a>, filter: Term<'a>) -> Term<'a> {
        self.op.sibling(self.names[0], [images, filter]).output()
    }

    fn images(&self, like: Term<'a>, filter: Term<'a>, slope: Term<'a>) -> Term<'a> {
        self.op.sibling(self.names[1], [like.shape(), filter, slope]).output()
    }

    fn filter(&self, images: Term<'a>, like: Term<'a>, slope: Term<'a>) -> Term<'a> {
        self.op.sibling(self.names[2], [images, like.shape(), slope]).output()
    }
}

pub fn convolution(op: &Backward<'_>) {
    let ([images, filter], ops) = (op.xs(), Convolutions::of(op));
    op.give(0, || ops.images(images, filter, op.dy()));
    op.give(1, || ops.filter(images, filter, op.dy()));
}

pub fn convolution_to_images(op: &Backward<'_>) {
    let ([_, filter, slope], ops) = (op.xs(), Convolutions::of(op));
    op.give(1, || ops.filter(op.dy(), filter, slope));
    op.give(2, || ops.output(op.dy(), filter));
}

pub fn convolution_to_filter(op: &Backward<'_>) {
    let ([images, _, slope], ops) = (op.xs(), Convolutions::of(op));
    op.give(0, || ops.images(images, op.dy(), slope));
    op.give(2, || ops.output(images, op.dy()));
}

pub fn max_pool(op: &Backward<'_>, slope: &'static str) {
    let inputs = [&[op.x(0), op.y(), op.dy()], &op.inputs()[1..]].concat();
    op.give(0, || op.sibling(slope, inputs).output());
}

/// For an op that moves its third input between windows and their largest pixels. `back` moves it
/// the other way.
pub fn max_pool_slope(op: &Backward<'_>, back: &'static str) {
    let mut inputs = op.inputs();
    inputs[2] = op.dy();
    op.give(0, || op.x(0).zeros());
    op.give(1, || op.x(1).zeros());
    op.give(2, || op.sibling(back, inputs).output());
}

pub fn average_pool(op: &Backward<'_>, slope: &'static str) {
    op.give(0, || op.sibling(slope, [op.x(0).shape(), op.dy()]).output());
}

pub fn average_pool_slope(op: &Backward<'_>, pool: &'static str) {
    op.give(1, || op.sibling(pool, [op.dy()]).output());
}

pub fn resize_bilinear(op: &Backward<'_>) {
    op.give(0, || op.sibling("ResizeBilinearGrad", [op.dy(), op.x(0)]).output());
}

pub fn resize_nearest(op: &Backward<'_>) {
    let size = Term::pack([op.x(0).dim(1), op.x(0).dim(2)]);
    op.give(0, || op.sibling("ResizeNearestNeighborGrad", [op.dy(), size]).output());
}
