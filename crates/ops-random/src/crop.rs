//! Draws a crop of an image that shows enough of one of its objects.

use smallvec::smallvec;
use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::philox::{Words, unit_f32};
use weir_op::{Effects, Kernel, Op};

use crate::stream::{Stream, requested_shape};

pub const OPS: &[Op] = &[
    Op::new("SampleDistortedBoundingBox", shape, kernel)
        .with_effects(Effects::Volatile)
        .stopping_gradients(),
    Op::new("SampleDistortedBoundingBoxV2", shape, kernel)
        .with_effects(Effects::Volatile)
        .stopping_gradients(),
    Op::new("StatelessSampleDistortedBoundingBox", shape, kernel),
];

/// Heights come before widths.
type Size = [i64; 2];

#[derive(Clone, Copy)]
struct Rectangle {
    start: Size,
    end: Size,
}

fn area([height, width]: Size) -> f32 {
    height.saturating_mul(width) as f32
}

impl Rectangle {
    fn size(self) -> Size {
        [0, 1].map(|axis| self.end[axis] - self.start[axis])
    }

    /// Whether at least this `fraction` of `object` is inside.
    fn shows(self, object: Self, fraction: f32) -> bool {
        let shared = [0, 1].map(|axis| {
            (self.end[axis].min(object.end[axis]) - self.start[axis].max(object.start[axis])).max(0)
        });
        area(object.size()) >= 1.0 && area(shared) / area(object.size()) >= fraction
    }
}

#[derive(Clone, Copy)]
struct Limits {
    aspects: [f32; 2],
    /// As fractions of the image's.
    areas: [f32; 2],
}

impl Limits {
    fn new(node: &Node) -> Result<Self> {
        let range = |name, most: f32| match node.attr::<Vec<f32>>(name)?[..] {
            [a, b] if [a, b].iter().all(|&end| end > 0.0 && end <= most) => Ok([a, b]),
            ref given => {
                bail!(InvalidArgument, "{name} {given:?} must be two numbers in (0, {most}]")
            }
        };
        let aspects = range("aspect_ratio_range", f32::INFINITY)?;
        Ok(Self { aspects, areas: range("area_range", 1.0)? })
    }

    /// One attempt. It fails if whole pixels cannot meet the limits.
    fn draw(self, image @ [rows, columns]: Size, words: &mut Words) -> Option<Rectangle> {
        let aspect = unit_f32(words.word()) * (self.aspects[1] - self.aspects[0]) + self.aspects[0];
        if aspect <= 0.0 || image.contains(&0) || self.areas[0] > self.areas[1] {
            return None;
        }
        let [least, most] = self.areas.map(|fraction| fraction * columns as f32 * rows as f32);
        let sized = |height: i64| [height, (height as f32 * aspect).round_ties_even() as i64];
        let [shortest, mut tallest] =
            [least, most].map(|area| (area / aspect).sqrt().round_ties_even() as i64);
        if sized(tallest)[1] > columns {
            tallest = ((columns as f64 + 0.5 - f64::from(1e-7f32)) / f64::from(aspect)) as i64;
            tallest -= i64::from(sized(tallest)[1] > columns);
        }
        let tallest = tallest.min(rows);
        let mut height = shortest.min(tallest);
        if height < tallest {
            height += words.below((tallest - height + 1) as usize) as i64;
        }
        height += i64::from(area(sized(height)) < least);
        height -= i64::from(area(sized(height)) > most);
        let size = sized(height);
        let fits = (least..=most).contains(&area(size))
            && [0, 1].iter().all(|&axis| (1..=image[axis]).contains(&size[axis]));
        fits.then(|| {
            let slack = [0, 1].map(|axis| (image[axis] - size[axis]) as usize);
            let start = slack.map(|slack| if slack > 0 { words.below(slack) as i64 } else { 0 });
            Rectangle { start, end: [0, 1].map(|axis| start[axis] + size[axis]) }
        })
    }
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[0].shape.merge(&PartialShape::known(&[3]))?;
    inputs[1].shape.merge(&PartialShape::new([None, None, Some(4)]))?;
    inputs.get(2).map(|fraction| fraction.shape.with_rank::<0>()).transpose()?;
    requested_shape(node, inputs)?;
    Ok([&[3][..], &[3], &[1, 1, 4]].map(|dims| PartialShape::known(dims).into()).into())
}

fn image_size(given: &Tensor) -> Result<Size> {
    let is_size = |size: &i64| (0..i32::MAX.into()).contains(size);
    match *given.elements::<i64>()? {
        [rows, columns, _] if given.rank() == 1 && [rows, columns].iter().all(is_size) => {
            Ok([rows, columns])
        }
        _ => bail!(InvalidArgument, "image_size must be three int32 sizes, not {given:?}"),
    }
}

/// The `boxes`, whose corners are fractions of the image, in pixels.
fn objects(boxes: &Tensor, image: Size) -> Result<impl Iterator<Item = Rectangle> + Clone> {
    let (given, corners) = (boxes.dims(), boxes.elements::<f32>()?);
    ensure!(matches!(given, [_, _, 4]), "boxes must have shape [batch, n, 4], not {given:?}");
    if let Some(stray) = corners.iter().find(|x| !(0.0..=1.0).contains(*x)) {
        bail!(InvalidArgument, "the box coordinate {stray} is not in [0, 1]");
    }
    let pixel = move |corner: &[f32]| [0, 1].map(|axis| (corner[axis] * image[axis] as f32) as i64);
    Ok(corners.chunks(4).map(move |all| Rectangle { start: pixel(all), end: pixel(&all[2..]) }))
}

fn kernel(node: &Node) -> Result<Kernel> {
    let (stream, limits, dtype) = (Stream::new(node)?, Limits::new(node)?, node.inputs()[0].dtype);
    let fraction: Option<f32> = node.attr("min_object_covered").ok();
    let needs_no_box: bool = node.attr("use_image_if_no_bounding_boxes")?;
    let attempts: i64 = node.attr("max_attempts")?;
    ensure!((1..=i32::MAX.into()).contains(&attempts), "max_attempts cannot be {attempts}");
    Ok(Kernel::multiple(move |context, inputs| {
        let mut words = Words::new(stream.reserve(context, inputs, attempts as u64)?);
        let image = image_size(&cast(context, inputs.take(0), DType::I64)?)?;
        let fraction = match fraction {
            Some(fraction) => fraction,
            None => *inputs[2].with_rank::<0>().and(inputs[2].item())?,
        };
        ensure!(fraction >= 0.0, "min_object_covered cannot be {fraction}");
        let (whole, has_none) = (Rectangle { start: [0; 2], end: image }, inputs[1].is_empty());
        let objects = objects(&inputs[1], image)?.chain(has_none.then_some(whole));
        ensure!(needs_no_box || !has_none, "there is no box, nor use_image_if_no_bounding_boxes");
        let (mut crop, mut pace) = (whole, context.interruptions.pace());
        for _ in 0..attempts {
            pace.step(inputs[1].len())?;
            let shows_one = |drawn: &Rectangle| objects.clone().any(|it| drawn.shows(it, fraction));
            if let Some(drawn) = limits.draw(image, &mut words).filter(shows_one) {
                crop = drawn;
                break;
            }
        }
        let vector = |[y, x]: Size, channels: i64| {
            cast(context, Tensor::new(&[3], &[y, x, channels])?, dtype)
        };
        let corners = [crop.start, crop.end]
            .map(|corner| [0, 1].map(|axis| corner[axis] as f32 / image[axis] as f32));
        let corners = Tensor::new(&[1, 1, 4], corners.as_flattened())?;
        Ok(smallvec![vector(crop.start, 0)?, vector(crop.size(), -1)?, corners])
    }))
}
