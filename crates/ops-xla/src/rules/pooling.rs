//! The windows that TensorFlow's pooling ops can take.

use weir_core::{DType, Result};
use weir_graph::{Attr, Edge};

use super::convolution::padding;
use super::reduction::Reducer;
use super::window::{FLAT, Window};
use crate::terms::{Size, Terms};
use crate::value::Value;

/// A tensor as a batch of images, whose rows and columns are the axes that windows slide along.
struct Images {
    order: Vec<usize>,
    /// How many axes of that order make the batch, the rows, the columns and the channels.
    counts: [usize; 4],
    windows: [Window; 2],
    lens: [i64; 2],
}

impl Images {
    /// The channels are the axes that the core of `x` has after the first of `axes`.
    fn new(x: &Value, windows: &[Window], axes: &[usize]) -> Option<Self> {
        let (first, pair) = match *axes {
            [row, column] => (row, [windows[row], windows[column]]),
            [column] => (column, [FLAT, windows[column]]),
            _ => return None,
        };
        pair.iter().all(|window| window.spread == 1 && window.dilation == 1).then_some(())?;
        let is_outer = |&axis: &usize| x.places(&[axis]) < x.places(&[first]);
        let (outer, inner): (Vec<_>, Vec<_>) = x.other_axes(axes).into_iter().partition(is_outer);
        let (counts, order) =
            ([outer.len(), axes.len() - 1, 1, inner.len()], [&outer, axes, &inner].concat());
        Some(Self {
            order,
            counts,
            windows: pair,
            lens: [pair[0].len.known()?, pair[1].len.known()?],
        })
    }

    fn of(&self, t: &Terms, x: &Value) -> Result<Value> {
        let (x, mut next) = (x.transposed(&self.order), 0..);
        let dims = self
            .counts
            .map(|count| t.product(&x.dims_at(&Vec::from_iter(next.by_ref().take(count)))));
        t.reshaped(&x, dims.into_iter().collect::<Result<_>>()?)
    }

    /// The value of `dims` that `images` hold.
    fn restore(&self, t: &Terms, images: Edge, dims: Vec<Size>) -> Result<Value> {
        let like = Value::splat(images, dims);
        let images = Value::whole(images, self.of(t, &like)?.dims);
        Ok(t.reshaped(&images, like.dims_at(&self.order))?.restored(&self.order))
    }

    /// The padding, if pooling ops take it as an attribute.
    fn edges(&self) -> Option<Vec<i64>> {
        let sides = self
            .windows
            .iter()
            .zip(self.lens)
            .flat_map(|(it, len)| it.edges.map(|edge| (edge, len)));
        sides.map(|(edge, len)| edge.known().filter(|edge| (0..len).contains(edge))).collect()
    }

    fn attributes(&self, edges: &[i64]) -> [(&'static str, Attr); 4] {
        let list =
            |[rows, columns]: [i64; 2]| Attr::List([1, rows, columns, 1].map(Attr::Int).into());
        let [kind, explicit] = padding(edges);
        [
            ("ksize", list(self.lens)),
            ("strides", list(self.windows.map(|it| it.stride))),
            kind,
            explicit,
        ]
    }
}

/// The result, if the reduction is a sum or a maximum of floats along one or two `axes`.
pub fn pool(
    reducer: &Reducer,
    x: &Value,
    windows: &[Window],
    axes: &[usize],
) -> Result<Option<Value>> {
    let (t, filler) = (reducer.call.t, reducer.initial[0]);
    let counts = windows.iter().zip(&x.dims).map(|(window, &len)| window.count(t, len));
    let dims = counts.collect::<Result<Vec<_>>>()?;
    let suits = t.dtype(x.core) == DType::F32 && !dims.contains(&Size::ZERO);
    let Some(images) = Images::new(x, windows, axes).filter(|_| suits) else { return Ok(None) };
    let x = &grown(t, x, filler, windows, axes)?;
    let padded = || {
        t.dense(
            &images
                .of(t, &t.pad(x, filler, &Vec::from_iter(windows.iter().map(|it| it.edges)))?)?,
        )
    };
    let pooled = match (reducer.ordinary_op(), images.edges()) {
        (Some("Max"), Some(edges)) => {
            t.apply_with("MaxPool", &[t.dense(&images.of(t, x)?)?], images.attributes(&edges))?
        }
        (Some("Sum"), _) => {
            let [lens, strides, kind, _] = images.attributes(&[]);
            let means = t.apply_with("AvgPool", &[padded()?], [lens, strides, kind])?;
            t.with_number("Mul", means, images.lens[0] as f64 * images.lens[1] as f64)?
        }
        _ => return Ok(None),
    };
    Ok(reducer.begin(vec![images.restore(t, pooled, dims)?])?.pop())
}

/// `x`, padded where a window may overhang it by more than pooling ops allow.
fn grown(t: &Terms, x: &Value, filler: Edge, windows: &[Window], axes: &[usize]) -> Result<Value> {
    axes.iter().try_fold(x.clone(), |x, &axis| match windows[axis].starts(t, x.dims[axis])?.1 {
        Size::ZERO => Ok(x),
        lacking => t.pad_axis(&x, filler, axis, [Size::ZERO, lacking]),
    })
}

/// The gradient of max pooling, if `x` has floats and the windows slide along one or two axes.
pub fn max_pool_gradient(
    t: &Terms,
    x: &Value,
    upstream: &Value,
    windows: &[Window],
) -> Result<Option<Value>> {
    let axes = Vec::from_iter((0..x.rank()).filter(|&axis| windows[axis] != FLAT));
    let images = Images::new(x, windows, &axes).filter(|_| t.dtype(x.core) == DType::F32);
    let Some((edges, images)) = images.and_then(|images| Some((images.edges()?, images))) else {
        return Ok(None);
    };
    let larger = grown(t, x, t.int(DType::F32, 0)?, windows, &axes)?;
    let source = t.dense(&images.of(t, &larger)?)?;
    let pooled = t.apply_with("MaxPool", &[source], images.attributes(&edges))?;
    let inputs = [source, pooled, t.dense(&images.of(t, upstream)?)?];
    let slopes = t.apply_with("MaxPoolGrad", &inputs, images.attributes(&edges))?;
    let slopes = images.restore(t, slopes, larger.dims)?;
    t.slice(&slopes, &vec![Size::ZERO; x.rank()], x.dims.clone()).map(Some)
}
