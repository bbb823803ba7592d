//! Pictures, decoded and resized by the ops that a model would use.

use std::io::Cursor;

use exif::{In, Tag};
use weir::Parameter;
use weir_core::{Bool, Bytes, DType, Result, Tensor, bail};
use weir_graph::Attr;

use super::{cast, transpose, with_context};

pub fn is_image(bytes: &[u8]) -> bool {
    let starts: [&[u8]; 4] = [b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"BM"];
    starts.iter().any(|start| bytes.starts_with(start)) || bytes.get(8..12) == Some(b"WEBP")
}

/// How an input wants one picture. Open sizes are the picture's own.
struct Layout {
    size: [Option<usize>; 2],
    channels: usize,
    /// The picture's rows, columns and channels in the input's order, with those left out last.
    order: [usize; 3],
    rank: usize,
}

impl Layout {
    fn of(input: &Parameter) -> Result<Self> {
        let is_depth = |size: Option<usize>| matches!(size, Some(1 | 3 | 4));
        let last = |size, channels: Option<usize>, rank| Self {
            size,
            channels: channels.unwrap_or(3),
            order: [0, 1, 2],
            rank,
        };
        let item = match input.shape.dims() {
            None => &[None; 3],
            Some([_, item @ ..]) if item.len() == 3 => item,
            Some(item @ [_, _, depth]) if is_depth(*depth) => item,
            Some([_, item @ ..]) if item.len() == 2 => item,
            Some(_) => &[],
        };
        Ok(match *item {
            [height, width, depth] if is_depth(depth) => last([height, width], depth, 3),
            [depth, height, width] if is_depth(depth) => {
                Self { order: [2, 0, 1], ..last([height, width], depth, 3) }
            }
            [height, width, None] => last([height, width], None, 3),
            [height, width] => last([height, width], Some(1), 2),
            _ => bail!(
                InvalidArgument,
                "input '{}' of shape {} takes no picture",
                input.key,
                input.shape
            ),
        })
    }
}

/// The picture in `file`, upright, with the size and the channels of `input`.
pub fn read(file: Bytes, input: &Parameter, [low, high]: [f32; 2]) -> Result<Tensor> {
    let Layout { size, channels, order, rank } = Layout::of(input)?;
    let orientation = orientation(&file);
    // Not every format decodes to grey.
    let depth = ("channels", Attr::Int(channels.max(3) as i64));
    let attrs = [depth, ("expand_animations", Attr::Bool(false))];
    let picture = op("DecodeImage", attrs, [Tensor::scalar(file)?])?;
    let mut picture = cast(upright(picture, orientation)?, DType::F32)?;
    let [height, width, _] = picture.with_rank()?;
    if channels == 1 {
        picture = grey(&picture)?.reshaped(&[height, width, 1])?;
    }
    let size = [size[0].unwrap_or(height), size[1].unwrap_or(width)];
    if size != [height, width] {
        let attrs = [("T", Attr::Type(DType::F32)), ("half_pixel_centers", Attr::Bool(true))];
        let sizes = Tensor::from_ints(DType::I32, &[2], &size.map(|size| size as i64))?;
        let batch =
            op("ResizeBilinear", attrs, [picture.reshaped(&[1, height, width, channels])?, sizes])?;
        picture = batch.reshaped(&[size[0], size[1], channels])?;
    }
    let (scale, rounds) = ((high - low) / 255.0, !input.dtype.is_float());
    for value in picture.elements_mut::<f32>()? {
        let scaled = low + *value * scale;
        *value = if rounds { scaled.round() } else { scaled };
    }
    let picture = transpose(&picture, &order)?;
    // An input of any rank most likely takes a batch.
    let batch = input.shape.rank().is_none().then_some(1);
    let dims = Vec::from_iter(batch.into_iter().chain(picture.dims()[..rank].iter().copied()));
    picture.reshaped(&dims)
}

/// With TensorFlow's weights. A pixel that is grey already keeps its value.
fn grey(picture: &Tensor) -> Result<Tensor> {
    let shade = |&[red, green, blue]: &[f32; 3]| match red == green && green == blue {
        true => red,
        false => 0.2989 * red + 0.587 * green + 0.114 * blue,
    };
    let shades = Vec::from_iter(picture.elements()?.as_chunks().0.iter().map(shade));
    Tensor::new(&[shades.len()], &shades)
}

/// A camera stores its sensor's rows, and this number from 1 to 8 for how it was held.
fn orientation(file: &[u8]) -> u32 {
    let tags = exif::Reader::new().read_from_container(&mut Cursor::new(file)).ok();
    tags.and_then(|tags| tags.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0))
        .unwrap_or(1)
}

fn upright(picture: Tensor, orientation: u32) -> Result<Tensor> {
    let is_sideways = (5..=8).contains(&orientation);
    let picture = if is_sideways { transpose(&picture, &[1, 0, 2])? } else { picture };
    let flips = [matches!(orientation, 3 | 4 | 7 | 8), matches!(orientation, 2 | 3 | 6 | 7), false];
    op(
        "Reverse",
        [("T", Attr::Type(DType::U8))],
        [picture, Tensor::new(&[3], &flips.map(Bool::from))?],
    )
}

fn op<const N: usize>(
    name: &str,
    attrs: [(&str, Attr); N],
    inputs: impl IntoIterator<Item = Tensor>,
) -> Result<Tensor> {
    let kernel = weir::registry().kernel_of(name, attrs.into_iter().collect())?;
    Ok(with_context(|context| kernel.call(context, inputs))?.remove(0))
}
