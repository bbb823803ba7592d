//! Transforms along rows, and the plans that they keep between runs.

use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;
use realfft::{ComplexToReal, FftError, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::num_traits::{Float, Zero};
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};
use weir_core::{Error, Result, check_room, error, try_filled};
use weir_kernels::Pool;
use weir_op::engine::try_for_rows;

use crate::halved::Halved;

pub trait Sample: FftNum + Float + Pod {}

impl Sample for f32 {}
impl Sample for f64 {}

/// The plans of one node. No length may be zero, and inverse transforms divide by it.
#[derive(Default)]
pub struct Plans<T> {
    complex: Recent<(usize, FftDirection), dyn Fft<T>>,
    from_even_real: Recent<usize, Halved<T>>,
    from_real: Recent<usize, dyn RealToComplex<T>>,
    to_real: Recent<usize, dyn ComplexToReal<T>>,
}

/// How many frequencies a real signal of this length has.
pub fn bins(len: usize) -> usize {
    if len == 0 { 0 } else { len / 2 + 1 }
}

impl<T: Sample> Plans<T> {
    pub fn complex(
        &self,
        pool: &Pool,
        len: usize,
        direction: FftDirection,
        rows: &mut [Complex<T>],
    ) -> Result<()> {
        let plan = self.complex.get((len, direction), || {
            planned::<T, _>(len, || FftPlanner::new().plan_fft(len, direction))
        })?;
        let scale = reciprocal::<T>(len);
        try_for_rows(pool, rows, len, cycles(len), &|_, rows| {
            let mut scratch = try_filled(Complex::zero(), plan.get_inplace_scratch_len())?;
            plan.process_with_scratch(rows, &mut scratch);
            if direction == FftDirection::Inverse {
                rows.iter_mut().for_each(|z| *z = *z * scale);
            }
            Ok(())
        })
    }

    /// `load` writes all of the signal of the given row, and `store` turns its spectrum into output.
    pub fn real<O: Send>(
        &self,
        pool: &Pool,
        len: usize,
        out: &mut [O],
        load: impl Fn(usize, &mut [T]) + Sync,
        store: impl Fn(Complex<T>) -> O + Sync,
    ) -> Result<()> {
        if len.is_multiple_of(2) {
            let plan = self
                .from_even_real
                .get(len, || planned::<T, _>(len, || Arc::new(Halved::new(len))))?;
            return try_for_rows(pool, out, bins(len), cycles(len), &|first, out| {
                plan.run(first, out, &load, &store)
            });
        }
        let plan = self
            .from_real
            .get(len, || planned::<T, _>(len, || RealFftPlanner::new().plan_fft_forward(len)))?;
        try_for_rows(pool, out, bins(len), cycles(len), &|first, out| {
            let mut signal = try_filled(T::zero(), len)?;
            let mut buffer = try_filled(Complex::zero(), bins(len) + plan.get_scratch_len())?;
            let (spectrum, scratch) = buffer.split_at_mut(bins(len));
            for (row, out) in (first..).zip(out.chunks_mut(bins(len))) {
                load(row, &mut signal);
                plan.process_with_scratch(&mut signal, spectrum, scratch).map_err(misused)?;
                out.iter_mut().zip(&*spectrum).for_each(|(out, &z)| *out = store(z));
            }
            Ok(())
        })
    }

    /// Ignores the imaginary parts that no real signal has.
    pub fn inverse_real(
        &self,
        pool: &Pool,
        len: usize,
        spectra: &[Complex<T>],
        out: &mut [T],
    ) -> Result<()> {
        let plan = self
            .to_real
            .get(len, || planned::<T, _>(len, || RealFftPlanner::new().plan_fft_inverse(len)))?;
        let (bins, scale) = (bins(len), reciprocal::<T>(len));
        try_for_rows(pool, out, len, cycles(len), &|first, out| {
            let mut buffer = try_filled(Complex::zero(), bins + plan.get_scratch_len())?;
            let (spectrum, scratch) = buffer.split_at_mut(bins);
            for (given, out) in spectra[first * bins..].chunks(bins).zip(out.chunks_mut(len)) {
                spectrum.iter_mut().zip(given).for_each(|(scaled, &z)| *scaled = z * scale);
                spectrum[0].im = T::zero();
                if len.is_multiple_of(2) {
                    spectrum[bins - 1].im = T::zero();
                }
                plan.process_with_scratch(spectrum, out, scratch).map_err(misused)?;
            }
            Ok(())
        })
    }
}

/// What `plan` makes, if there is room for it: the planners allocate in ways that cannot fail.
fn planned<T, P>(len: usize, plan: impl FnOnce() -> P) -> Result<P> {
    /// About how many numbers a plan takes for each point. Lengths with large primes take the most.
    const NUMBERS_PER_POINT: usize = 4;
    check_room::<Complex<T>>(len.saturating_mul(NUMBERS_PER_POINT)).map(|()| plan())
}

fn reciprocal<T: Sample>(len: usize) -> T {
    T::from_usize(len).map_or(T::zero(), T::recip)
}

fn cycles(len: usize) -> usize {
    len * (len.ilog2() as usize + 2)
}

fn misused(cause: FftError) -> Error {
    error!(Internal, "a Fourier transform failed: {cause}")
}

/// The last few plans, so that memory does not grow with the lengths seen.
struct Recent<K, P: ?Sized>(Mutex<Vec<(K, Arc<P>)>>);

impl<K, P: ?Sized> Default for Recent<K, P> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, P: ?Sized> Recent<K, P> {
    const CAPACITY: usize = 8;

    fn get(&self, key: K, make: impl FnOnce() -> Result<Arc<P>>) -> Result<Arc<P>> {
        let mut plans = self.0.lock();
        let found = plans.iter().position(|(known, _)| *known == key);
        let plan = found.map_or_else(make, |index| Ok(plans.remove(index).1))?;
        plans.insert(0, (key, plan.clone()));
        plans.truncate(Self::CAPACITY);
        Ok(plan)
    }
}
