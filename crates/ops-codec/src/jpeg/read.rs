//! Decodes a JPEG file, or a window of it.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use mozjpeg::decompress::DecompressStarted;
use mozjpeg::{ColorSpace, ColorSpaceExt, DctMethod, Decompress, Marker};
use weir_core::{DType, Result, Tensor, bail, ensure, try_filled};
use weir_graph::Node;
use weir_op::Context;

use super::chroma::Smoother;
use crate::bounds::{caught, check_claim, corrupt};

/// Each takes a few bytes, and a pass over the whole image. Encoders write about ten.
const MAX_SCANS: usize = 500;

pub struct Options {
    /// How many times smaller each side becomes.
    ratio: usize,
    smooths_chroma: bool,
    is_accurate: bool,
    /// Whether a file that ends early is read as if the rest were blank.
    recovers: bool,
    /// The share of the rows that such a file must hold otherwise. The others become black.
    acceptable_fraction: f32,
}

impl Default for Options {
    fn default() -> Self {
        let (is_accurate, recovers) = (false, false);
        Self { ratio: 1, smooths_chroma: true, is_accurate, recovers, acceptable_fraction: 1.0 }
    }
}

impl Options {
    /// The defaults, for an op that lacks the attributes.
    pub fn of(node: &Node) -> Result<Self> {
        let Ok(ratio) = node.attr::<i64>("ratio") else { return Ok(Self::default()) };
        ensure!(matches!(ratio, 1 | 2 | 4 | 8), "ratio must be 1, 2, 4 or 8, not {ratio}");
        let is_accurate = match node.attr("dct_method")? {
            "" | "INTEGER_FAST" => false,
            "INTEGER_ACCURATE" => true,
            other => bail!(InvalidArgument, "'{other}' is not INTEGER_FAST or INTEGER_ACCURATE"),
        };
        Ok(Self {
            ratio: ratio as usize,
            smooths_chroma: node.attr("fancy_upscaling")?,
            is_accurate,
            recovers: node.attr("try_recover_truncated")?,
            acceptable_fraction: node.attr("acceptable_fraction")?,
        })
    }
}

/// A file's bytes. The library makes up an ending for one that lacks it, unless reading fails.
struct Source<'a> {
    rest: &'a [u8],
    may_end_early: bool,
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.rest.read(buffer)
    }
}

impl BufRead for Source<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let fails = self.rest.is_empty() && !self.may_end_early;
        if fails { Err(io::Error::other("the file is empty")) } else { Ok(self.rest) }
    }

    fn consume(&mut self, count: usize) {
        self.rest.consume(count);
    }
}

fn open(file: &[u8], may_end_early: bool) -> Result<Decompress<Source<'_>>> {
    let source = Source { rest: file, may_end_early };
    Decompress::builder().with_markers(&[Marker::APP(14)]).from_reader(source).map_err(corrupt)
}

/// The height, width and stored channels.
pub fn measure(file: &[u8]) -> Result<[usize; 3]> {
    let header = open(file, false)?;
    Ok([header.height(), header.width(), header.components().len()])
}

fn count_scans(mut file: &[u8]) -> usize {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: u8 = 0xd9;
    let mut scans = 0;
    while let Some(at) = file.iter().position(|&byte| byte == 0xff) {
        file = match &file[at + 1..] {
            [END_OF_IMAGE, ..] => break,
            // These markers begin a segment, which states its length.
            &[marker @ (0xc0..=0xcf | 0xda..=0xfe), high, low, ..] => {
                scans += usize::from(marker == START_OF_SCAN);
                file.get(at + 2 + usize::from(u16::from_be_bytes([high, low]))..)
                    .unwrap_or_default()
            }
            rest => rest,
        };
    }
    scans
}

/// The rows and columns that `[top, left, height, width]` selects.
fn ranges(window: &Tensor, [height, width]: [usize; 2]) -> Result<[Range<usize>; 2]> {
    ensure!(window.dims() == [4], "crop_window must have shape [4], not {:?}", window.dims());
    let ints = window.to_ints()?;
    let range = |axis: usize, len: usize| {
        let (start, end) = (ints[axis], ints[axis] + ints[axis + 2]);
        let fits = 0 <= start && start < end && end <= len as i64;
        ensure!(fits, "crop_window {ints:?} is empty or outside {height} x {width} pixels");
        Ok(start as usize..end as usize)
    };
    Ok([range(0, height)?, range(1, width)?])
}

pub fn decode(
    context: &Context,
    file: &[u8],
    channels: Option<usize>,
    options: &Options,
    window: Option<&Tensor>,
) -> Result<Tensor> {
    let mut header = open(file, options.recovers)?;
    let (stored, full) = (header.components().len(), [header.height(), header.width()]);
    let channels = channels.unwrap_or(stored.min(3));
    ensure!(matches!(channels, 1 | 3), "channels must be 1 or 3, not {channels}");
    check_claim(file, full[0], full[1])?;
    ensure!(count_scans(file) <= MAX_SCANS, "the file has more than {MAX_SCANS} scans");
    let size @ [height, width] = full.map(|side| side.div_ceil(options.ratio));
    ensure!(height * width * stored < 1 << 29, "{height} x {width} pixels are too many");
    let [rows, columns] = window.map_or(Ok([0..height, 0..width]), |it| ranges(it, size))?;

    let smoother = Smoother::new(&header, options.ratio, size, &columns)
        .filter(|_| options.smooths_chroma && channels == 3 && columns.len() < width);
    let space = match header.color_space() {
        _ if channels == 1 => ColorSpace::JCS_GRAYSCALE,
        _ if smoother.is_some() => ColorSpace::JCS_YCbCr,
        ColorSpace::JCS_CMYK | ColorSpace::JCS_YCCK => ColorSpace::JCS_CMYK,
        _ => ColorSpace::JCS_RGB,
    };
    let is_adobe = header.markers().any(|marker| marker.data.starts_with(b"Adobe"));
    header.scale((8 / options.ratio) as u8);
    header.do_fancy_upsampling(options.smooths_chroma && smoother.is_none());
    header.dct_method(match options.is_accurate {
        true => DctMethod::IntegerSlow,
        false => DctMethod::IntegerFast,
    });
    let mut decoder = header.to_colorspace(space).map_err(corrupt)?;

    let mut image = context.allocate(DType::U8, &[rows.len(), columns.len(), channels])?;
    let (pixels, line_len) = (image.elements_mut::<u8>()?, columns.len() * channels);
    let (depth, stride) = (space.num_components(), width * space.num_components());
    let end = if stride == line_len {
        read_rows(&mut decoder, rows.start, stride, pixels)
    } else {
        let needed = smoother.as_ref().map_or(rows.clone(), |smoother| smoother.needs(&rows));
        let mut band = try_filled(0, needed.len() * stride)?;
        let end = read_rows(&mut decoder, needed.start, stride, &mut band);
        let row = |y: usize| &band[(y - needed.start) * stride..][..stride];
        for (y, line) in rows.clone().zip(pixels.chunks_mut(line_len)) {
            let shown = &row(y)[columns.start * depth..columns.end * depth];
            match &smoother {
                Some(smoother) => smoother.convert(y, row, line),
                None if depth == 4 => from_inks(shown, is_adobe, line),
                None => line.copy_from_slice(shown),
            }
        }
        end
    };

    let good = end.clamp(rows.start, rows.end) - rows.start;
    let is_enough = good as f32 / rows.len() as f32 >= options.acceptable_fraction.min(1.0);
    ensure!(is_enough, "the file is truncated or corrupt after {good} of {} rows", rows.len());
    pixels[good * line_len..].fill(0);
    if good == height {
        decoder.finish().map_err(corrupt)?;
    }
    Ok(image)
}

/// Fills `out` with the rows from `first` on. Returns the row at which reading stopped.
fn read_rows(
    decoder: &mut DecompressStarted<Source>,
    first: usize,
    stride: usize,
    out: &mut [u8],
) -> usize {
    let end = first + out.len() / stride;
    let mut fails = |y: usize| {
        let row = &mut out[y.saturating_sub(first) * stride..][..stride];
        caught(|| decoder.read_scanlines_into(row).map(drop).map_err(corrupt)).is_err()
    };
    (0..end).find(|&y| fails(y)).unwrap_or(end)
}

/// Turns CMYK to RGB. Adobe's files store how much of each ink is missing.
fn from_inks(inks: &[u8], is_adobe: bool, line: &mut [u8]) {
    for (color, inks) in line.as_chunks_mut().0.iter_mut().zip(inks.as_chunks::<4>().0) {
        let [lights @ .., white] = inks.map(|ink| u16::from(if is_adobe { ink } else { !ink }));
        *color = lights.map(|light| (light * white / 255) as u8);
    }
}
