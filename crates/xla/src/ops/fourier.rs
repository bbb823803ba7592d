//! Fourier transforms along the last axis.

use weir_core::{Result, ensure};

use super::{Row, one};
use crate::hlo::{Array, Type, ints};
use crate::trace::Site;

pub const ROWS: &[Row] = &[
    one("FFT", |op| complex(op, "FFT")),
    one("IFFT", |op| complex(op, "IFFT")),
    one("RFFT", |op| real(op, "RFFT", |length| length)).fixing(&[1]),
    one("IRFFT", |op| real(op, "IRFFT", |length| length / 2 + 1)).fixing(&[1]),
];

fn transform<'m>(op: &Site<'m>, kind: &str, x: Array<'m>, length: usize) -> Result<Array<'m>> {
    let result = Type::new(op.output_type(0), &op.output_dims(0)?);
    if x.len() == 0 || length == 0 {
        return Ok(op.module.zeros(result.dtype, &result.dims));
    }
    let attributes =
        format!("fft_type = #stablehlo<fft_type {kind}>, {}", ints("fft_length", [length]));
    Ok(op.module.emit_one("fft", &[x], &attributes, result))
}

fn complex<'m>(op: &Site<'m>, kind: &str) -> Result<Array<'m>> {
    let x = op.array(0)?;
    transform(op, kind, x, x.dims()[x.rank() - 1])
}

/// `needed` gives how many elements of the input a transform of some length reads.
fn real<'m>(op: &Site<'m>, kind: &str, needed: fn(usize) -> usize) -> Result<Array<'m>> {
    let (x, length) = (op.array(0)?, op.sizes(1)?[0]);
    let last = x.rank() - 1;
    ensure!(
        x.dtype().width() != op.output_type(0).width() && x.dims()[last] >= needed(length),
        "the input does not fit"
    );
    transform(op, kind, x.narrow(last, 0..needed(length)), length)
}
