//! The gradients of batch and local response normalization.

use weir_core::{DType, error};
use weir_op::gradient::{Backward, Term, apply};

pub fn batch_norm(op: &Backward<'_>, slope: &'static str) {
    if op.upstream(1).or(op.upstream(2)).is_some() {
        op.fail(error!(Unimplemented, "the moments that it outputs have no gradient"));
    }
    let [x, scale, _, mean, variance] = op.xs();
    let is_training = op.attr("is_training");
    let moments = if is_training { [op.output(3), op.output(4)] } else { [mean, variance] };
    let mut inputs = [&[op.dy(), x, scale], &moments[..]].concat();
    inputs.extend(slope.ends_with("V3").then(|| op.output(5)));
    let [dx, dscale, doffset] = op.sibling(slope, inputs).outputs();
    op.give(0, || dx);
    op.give(1, || dscale);
    op.give(2, || doffset);
    if !is_training {
        let spread = || variance + f64::from(op.attr::<f32>("epsilon"));
        op.give(3, || -scale * doffset * spread().rsqrt());
        op.give(4, || -0.5 * scale * dscale / spread());
    }
}

/// The op gives `scale * r * project(slope)`, then the sums of `slope * normal` and of `slope`, where
/// `r` is one over the deviation, and `project` removes what a shift or stretch of x would cancel.
pub fn batch_norm_slope(op: &Backward<'_>) {
    let (format, is_training): (&str, bool) = (op.attr("data_format"), op.attr("is_training"));
    let channels = format.find('C').unwrap_or_default();
    let axes = Vec::from_iter((0..format.len() as i64).filter(|&axis| axis != channels as i64));
    let along =
        Vec::from_iter((channels..format.len()).map(|axis| if axis == channels { -1 } else { 1 }));
    let (axes, along) = (op.x(0).ints(&axes), op.x(0).ints(&along));
    let dys = op.dys();
    let [slope, x, a] = [op.x(0), op.x(1), dys[0]].map(|images| images.cast(DType::F32));
    let [scale, b, c] = [op.x(2), dys[1], dys[2]].map(|vector| vector.reshape(along));

    let count = (x.size().floor_div(op.x(2).size().maximum(1))).cast(DType::F32);
    let average = |values| Term::sum_keeping(values, axes) / count;
    let mean = if is_training { average(x) } else { op.x(3).reshape(along) };
    let variance = if is_training { average((x - mean).square()) } else { op.x(4).reshape(along) };
    let r = (variance + f64::from(op.attr::<f32>("epsilon"))).rsqrt();
    let normal = (x - mean) * r;
    let project = |v| if is_training { v - average(v) - normal * average(v * normal) } else { v };

    let for_scale = a * r * project(slope);
    op.give(0, || (scale * r * project(a) + b * normal + c).cast(op.x(0).dtype()));
    op.give(2, || for_scale.sum(axes));
    if is_training {
        let bend = a * average(slope * normal) + slope * average(a * normal);
        let for_x =
            r * (project(b * slope - scale * r * bend) - scale * normal * average(for_scale));
        op.give(1, || for_x.cast(op.x(1).dtype()));
    } else {
        op.give(1, || (b * slope * r).cast(op.x(1).dtype()));
        op.give(3, || (-b * slope * r).sum(axes));
        op.give(4, || (-0.5 * r.square() * (scale * for_scale + b * slope * normal)).sum(axes));
    }
}

/// Each output is `x * base^-beta`, where the base grows with the squares of nearby channels.
pub fn local_response(op: &Backward<'_>) {
    let (x, dy) = (op.x(0), op.dy());
    let [bias, alpha, beta] = ["bias", "alpha", "beta"].map(|name| f64::from(op.attr::<f32>(name)));
    let channels = x.dim(3).range();
    let distances = apply("Abs", [channels.expand_dims(1) - channels]).cast(DType::F64);
    let is_near = distances.less(op.attr::<i64>("depth_radius") as f64 + 0.5).cast(x.dtype());
    let nearby = |values| apply("BatchMatMulV2", [values, is_near]);
    let base = bias + alpha * nearby(x.square());
    op.give(0, || dy * base.pow(-beta) - 2.0 * alpha * beta * x * nearby(dy * op.y() / base));
}
