//! Fourier transforms along the last one, two or three axes.

use weir_core::{Result, ensure};

use super::{Row, one};
use crate::hlo::{Array, Type, ints};
use crate::trace::Site;

pub const ROWS: &[Row] = &[
    one("FFT", |op| complex(op, "FFT", 1)),
    one("FFT2D", |op| complex(op, "FFT", 2)),
    one("FFT3D", |op| complex(op, "FFT", 3)),
    one("IFFT", |op| complex(op, "IFFT", 1)),
    one("IFFT2D", |op| complex(op, "IFFT", 2)),
    one("IFFT3D", |op| complex(op, "IFFT", 3)),
    one("RFFT", from_real).fixing(&[1]),
    one("RFFT2D", from_real).fixing(&[1]),
    one("RFFT3D", from_real).fixing(&[1]),
    one("IRFFT", to_real).fixing(&[1]),
    one("IRFFT2D", to_real).fixing(&[1]),
    one("IRFFT3D", to_real).fixing(&[1]),
];

/// `read` says how many elements of the input's last axes a transform of these `lengths` takes.
fn transform<'m>(
    op: &Site<'m>,
    kind: &str,
    lengths: &[usize],
    read: &[usize],
) -> Result<Array<'m>> {
    let (mut x, result) = (op.array(0)?, Type::new(op.output_type(0), &op.output_dims(0)?));
    if x.len() == 0 || lengths.contains(&0) {
        ensure!(result.dims.contains(&0), "there is nothing to transform");
        return Ok(op.module.zeros(result.dtype, &result.dims));
    }
    for (axis, &count) in (x.rank() - read.len()..).zip(read) {
        ensure!(x.dims()[axis] >= count, "the input is shorter than the transform");
        x = x.narrow(axis, 0..count);
    }
    let attributes =
        format!("fft_type = #stablehlo<fft_type {kind}>, {}", ints("fft_length", lengths));
    Ok(op.module.emit_one("fft", &[x], &attributes, result))
}

fn complex<'m>(op: &Site<'m>, kind: &str, axes: usize) -> Result<Array<'m>> {
    let dims = op.array(0)?.dims();
    let lengths = &dims[dims.len() - axes..];
    transform(op, kind, lengths, lengths)
}

fn from_real<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let lengths = op.sizes(1)?;
    transform(op, "RFFT", &lengths, &lengths)
}

fn to_real<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let lengths = op.sizes(1)?;
    let mut read = lengths.clone();
    if let Some(last) = read.last_mut() {
        *last = *last / 2 + 1;
    }
    transform(op, "IRFFT", &lengths, &read)
}
