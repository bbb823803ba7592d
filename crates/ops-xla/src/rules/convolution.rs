//! Convolutions of up to three dimensions, in any layout.

use weir_core::{Result, bail, ensure};
use weir_graph::{Attr, Edge};

use super::product::sum_type;
use crate::call::{Call, checked_axes};
use crate::terms::{Size, Terms};
use crate::value::Value;

/// Where no ordinary op takes groups, each becomes a convolution of its own.
const MAX_GROUPS: i64 = 1 << 12;

/// One for each spatial axis.
#[derive(Clone, Copy)]
struct Axis {
    stride: i64,
    edges: [Size; 2],
    /// How far apart the pixels lie, with zeros between them.
    spread: i64,
    /// How far apart the filter's taps lie.
    dilation: i64,
}

const FLAT: Axis = Axis { stride: 1, edges: [Size::ZERO; 2], spread: 1, dilation: 1 };

pub fn convolution(call: &Call) -> Result<Value> {
    let (t, [images, filter], dtype) = (call.t, call.operands()?, call.dtype()?);
    let rank = images.rank();
    ensure!(rank >= 2 && filter.rank() == rank, "the ranks are {rank} and {}", filter.rank());
    if rank > 5 {
        bail!(Unimplemented, "convolutions of more than three dimensions are not supported");
    }
    let order = |[first, middle, last]: [&str; 3], spatial_first: bool| {
        let (first, last) = (vec![call.op.int(first)?], vec![call.op.int(last)?]);
        let spatial = call.op.ints(middle)?;
        let axes =
            if spatial_first { [spatial, first, last] } else { [first, spatial, last] }.concat();
        ensure!(axes.len() == rank, "{axes:?} is no order of {rank} axes");
        checked_axes(&axes, rank, "the layout")
    };
    let from = ["input_batch_dimension", "input_spatial_dimensions", "input_feature_dimension"];
    let to = ["output_batch_dimension", "output_spatial_dimensions", "output_feature_dimension"];
    let taps = [
        "kernel_input_feature_dimension",
        "kernel_spatial_dimensions",
        "kernel_output_feature_dimension",
    ];
    let images = t.converted(images, sum_type(dtype))?.transposed(&order(from, false)?);
    let filter = t.converted(filter, sum_type(dtype))?.transposed(&order(taps, true)?);
    let flips = call.sizes("window_reversal", rank - 2)?;
    let filter =
        t.reverse(&filter, &Vec::from_iter((0..rank - 2).filter(|&at| flips[at] == Size::ONE)))?;

    let (axes, batches) = (axes(call, rank - 2)?, group_count(call, "batch_group_count")?);
    let groups = group_count(call, "feature_group_count")?;
    let sums =
        in_groups(t, [&images, &filter], 0, batches, |x, w| convolve(t, x, w, &axes, groups))?;
    t.converted(&sums.restored(&order(to, false)?), dtype)
}

fn axes(call: &Call, count: usize) -> Result<Vec<Axis>> {
    let edges = match call.operands.get(2) {
        Some(operand) => call.sizes_in(operand, 2 * count)?,
        None => call.sizes("padding", 2 * count)?,
    };
    let [strides, spreads, dilations] =
        ["window_strides", "lhs_dilation", "rhs_dilation"].map(|name| call.steps(name, count));
    let (strides, spreads, dilations) = (strides?, spreads?, dilations?);
    let axis = |at: usize| Axis {
        stride: strides[at],
        edges: [edges[2 * at], edges[2 * at + 1]],
        spread: spreads[at],
        dilation: dilations[at],
    };
    Ok((0..count).map(axis).collect())
}

fn group_count(call: &Call, name: &str) -> Result<i64> {
    let count = call.op.int(name)?;
    ensure!(count > 0, "{name} is {count}");
    Ok(count)
}

/// Applies `convolve` to each of `count` parts of the images along `axis`, with its share of the
/// filter's outputs.
fn in_groups(
    t: &Terms,
    [images, filter]: [&Value; 2],
    axis: usize,
    count: i64,
    convolve: impl Fn(&Value, &Value) -> Result<Value>,
) -> Result<Value> {
    if count > MAX_GROUPS {
        bail!(Unimplemented, "this convolution may have {MAX_GROUPS} groups, but not {count}");
    }
    let last = filter.rank() - 1;
    let part = |x: &Value, axis: usize, at: i64| {
        let len = t.steps_in(x.dims[axis], Size::of(count))?;
        let start = if at == 0 { Size::ZERO } else { t.product(&[len, Size::of(at)])? };
        t.slice_axis(x, axis, start, len)
    };
    let sums = (0..count).map(|at| convolve(&part(images, axis, at)?, &part(filter, last, at)?));
    t.concatenate(&sums.collect::<Result<Vec<_>>>()?, last)
}

/// The images have their channels last. The filter has its taps, then its inputs and outputs.
fn convolve(
    t: &Terms,
    images: &Value,
    filter: &Value,
    axes: &[Axis],
    groups: i64,
) -> Result<Value> {
    let (mut images, mut axes, mut dims) = (images.clone(), axes.to_vec(), images.dims.clone());
    let zero = t.int(t.dtype(images.core), 0)?;
    dims[axes.len() + 1] = filter.dims[axes.len() + 1];
    for (at, axis) in axes.iter_mut().enumerate() {
        let len = t.sum(
            t.span(dims[at + 1], Size::of(axis.spread))?,
            t.sum(axis.edges[0], axis.edges[1])?,
        )?;
        let reach = t.span(filter.dims[at], Size::of(axis.dilation))?;
        let (starts, lacking) = t.window_starts(t.difference(len, reach)?.plus(1))?;
        dims[at + 1] = t.steps_in(starts, Size::of(axis.stride))?;
        match (lacking, axis.spread) {
            (Size::ZERO, _) => {}
            // Edges that stay known need no copy of the images.
            (_, 1) => images = t.pad_axis(&images, zero, at + 1, [Size::ZERO, lacking])?,
            _ => axis.edges[1] = t.sum(axis.edges[1], lacking)?,
        }
    }
    if dims.contains(&Size::ZERO) {
        return Ok(Value::splat(zero, dims));
    }
    fitting(t, &images, filter, &axes, groups, dims)
}

/// Like [`convolve`], where the images are large enough to give `dims`.
fn fitting(
    t: &Terms,
    images: &Value,
    filter: &Value,
    axes: &[Axis],
    groups: i64,
    dims: Vec<Size>,
) -> Result<Value> {
    if axes.len() < 2 {
        let lifted =
            |x: &Value, at| t.reshaped(x, [&x.dims[..at], &[Size::ONE], &x.dims[at..]].concat());
        let axes = [&[FLAT], axes].concat();
        let taller = [&dims[..1], &[Size::ONE], &dims[1..]].concat();
        let sums = fitting(t, &lifted(images, 1)?, &lifted(filter, 0)?, &axes, groups, taller)?;
        return t.reshaped(&sums, dims);
    }
    let core = if let &[rows, columns] = axes {
        let transposed =
            transposed(t, images, filter, [rows, columns], &dims).filter(|_| groups == 1);
        transposed.unwrap_or_else(|| planar(t, images, filter, axes, groups))?
    } else if groups > 1 {
        return in_groups(t, [images, filter], 4, groups, |x, w| convolve(t, x, w, axes, 1));
    } else {
        let dilations = Vec::from_iter(axes.iter().map(|axis| Size::of(axis.dilation)));
        let filter = t.dilate(filter, t.int(t.dtype(filter.core), 0)?, &dilations)?;
        let inputs = [t.dense(&padded(t, images, axes, true)?)?, t.dense(&filter)?];
        let attrs = [
            ("strides", list(axes, |axis| axis.stride)),
            ("padding", Attr::String("VALID".into())),
        ];
        t.apply_with("Conv3D", &inputs, attrs)?
    };
    Ok(Value::whole(core, dims))
}

/// The images with the zeros between their pixels, and perhaps those around them.
fn padded(t: &Terms, images: &Value, axes: &[Axis], has_edges: bool) -> Result<Value> {
    let (zero, all) = (t.int(t.dtype(images.core), 0)?, [&[FLAT], axes, &[FLAT]].concat());
    let spread =
        t.dilate(images, zero, &Vec::from_iter(all.iter().map(|axis| Size::of(axis.spread))))?;
    if has_edges {
        t.pad(&spread, zero, &Vec::from_iter(all.iter().map(|axis| axis.edges)))
    } else {
        Ok(spread)
    }
}

fn planar(t: &Terms, images: &Value, filter: &Value, axes: &[Axis], groups: i64) -> Result<Edge> {
    let edges =
        axes.iter().flat_map(|axis| axis.edges).map(|edge| edge.known().filter(|&it| it >= 0));
    let edges: Option<Vec<_>> = edges.collect();
    let source = t.dense(&padded(t, images, axes, edges.is_none())?)?;
    let attrs = attributes(list(axes, |axis| axis.stride), axes, &edges.unwrap_or(vec![0; 4]));
    let is_depthwise = groups > 1
        && filter.dims[2] == Size::ONE
        && axes[0].stride == axes[1].stride
        && !t.dtype(source).is_integer();
    if !is_depthwise {
        return t.apply_with("Conv2D", &[source, t.dense(filter)?], attrs);
    }
    let channels = [Size::of(groups), t.steps_in(filter.dims[3], Size::of(groups))?];
    let filter = t.reshaped(filter, [&filter.dims[..2], &channels].concat())?;
    t.apply_with("DepthwiseConv2dNative", &[source, t.dense(&filter)?], attrs)
}

/// Pixels that lie apart make a convolution the gradient of a strided one, which skips the zeros.
fn transposed(
    t: &Terms,
    images: &Value,
    filter: &Value,
    axes: [Axis; 2],
    dims: &[Size],
) -> Option<Result<Edge>> {
    let is_plain = |axis: &Axis| axis.stride == 1 && axis.dilation == 1;
    if !axes.iter().all(is_plain) || axes.iter().all(|axis| axis.spread == 1) {
        return None;
    }
    let mut edges = Vec::new();
    for (axis, taps) in axes.iter().zip(&filter.dims) {
        let [before, after] =
            [taps.plus(-1).excess(axis.edges[0])?, taps.plus(-1).excess(axis.edges[1])?];
        // A strided convolution may leave out pixels at the end.
        (before >= 0 && after > -axis.spread).then(|| edges.extend([before, after.max(0)]))?;
    }
    let apply = || {
        let filter = t.reverse(filter, &[0, 1])?.transposed(&[0, 1, 3, 2]);
        let inputs = [t.vector(dims)?, t.dense(&filter)?, t.dense(images)?];
        let attrs = attributes(list(&axes, |axis| axis.spread), &axes, &edges);
        t.apply_with("Conv2DBackpropInput", &inputs, attrs)
    };
    Some(apply())
}

fn attributes(strides: Attr, axes: &[Axis], edges: &[i64]) -> [(&'static str, Attr); 4] {
    let [kind, explicit] = padding(edges);
    [("strides", strides), ("dilations", list(axes, |axis| axis.dilation)), kind, explicit]
}

/// The attributes for these counts of pixels above, below, left and right.
pub fn padding(edges: &[i64]) -> [(&'static str, Attr); 2] {
    let (kind, all) = match edges.iter().all(|&edge| edge == 0) {
        true => ("VALID", Vec::new()),
        false => ("EXPLICIT", [&[0, 0], edges, &[0, 0]].concat()),
    };
    let all = Attr::List(all.into_iter().map(Attr::Int).collect());
    [("padding", Attr::String(kind.into())), ("explicit_paddings", all)]
}

/// An attribute with a number for each axis of the images.
fn list(axes: &[Axis], number: impl Fn(&Axis) -> i64) -> Attr {
    Attr::List([&[FLAT], axes, &[FLAT]].concat().iter().map(number).map(Attr::Int).collect())
}
