//! Samplers, whose cells are histograms.

use std::ffi::c_int;

use weir_core::Result;
use weir_metrics::{Buckets, Histogram, Metric};

use super::{cell_of, create};
use crate::ffi::{Required, Shared, Text, barrier};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// A histogram, which starts empty.
pub struct TFE_MonitoringSamplerCell(Histogram);

/// The limits of a histogram's buckets. Making a sampler reports what is wrong with them.
pub struct TFE_MonitoringBuckets(Result<Buckets>);

fn histograms(
    buckets: &Shared<TFE_MonitoringBuckets>,
) -> Result<Metric<TFE_MonitoringSamplerCell>> {
    let buckets = buckets.required("buckets")?.0.clone()?;
    Ok(Metric::new(move || TFE_MonitoringSamplerCell(Histogram::new(&buckets))))
}

/// Counts one sample.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringSamplerCellAdd(
    cell: Shared<TFE_MonitoringSamplerCell>,
    value: f64,
) {
    barrier(None, (), || cell.required("cell").map(|cell| cell.0.add(value)));
}

/// Puts an encoded HistogramProto in `buf`, without freeing what that held.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringSamplerCellValue(
    cell: Shared<TFE_MonitoringSamplerCell>,
    buf: Option<&mut TF_Buffer>,
) {
    barrier(None, (), || buf.required("buf")?.overwrite(&cell.required("cell")?.0.encode()));
}

/// Returns `bucket_count` upper limits from `scale` on, each `growth_factor` times the one before,
/// and one more for all larger samples. Free them with TFE_MonitoringDeleteBuckets.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewExponentialBuckets(
    scale: f64,
    growth_factor: f64,
    bucket_count: c_int,
) -> Option<Box<TFE_MonitoringBuckets>> {
    barrier(None, None, || {
        let buckets = Buckets::exponential(scale, growth_factor, bucket_count);
        Ok(Some(Box::new(TFE_MonitoringBuckets(buckets))))
    })
}

/// Frees the limits. Samplers have their own copy.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteBuckets(buckets: Option<Box<TFE_MonitoringBuckets>>) {
    drop(buckets);
}

/// A sampler with no labels.
pub struct TFE_MonitoringSampler0(Metric<TFE_MonitoringSamplerCell>);

/// Returns a sampler with no labels, or null on failure. Free it with TFE_MonitoringDeleteSampler0.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewSampler0(
    name: Text,
    buckets: Shared<TFE_MonitoringBuckets>,
    status: Option<&mut TF_Status>,
    _description: Text,
) -> Option<Box<TFE_MonitoringSampler0>> {
    create(&name, status, || histograms(&buckets).map(TFE_MonitoringSampler0))
}

/// Frees the sampler and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteSampler0(sampler: Option<Box<TFE_MonitoringSampler0>>) {
    drop(sampler);
}

/// Returns its only cell, which the sampler owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellSampler0(
    sampler: Shared<TFE_MonitoringSampler0>,
) -> Shared<TFE_MonitoringSamplerCell> {
    cell_of(sampler.get().map(|sampler| &sampler.0), &[])
}

/// A sampler with one label.
pub struct TFE_MonitoringSampler1(Metric<TFE_MonitoringSamplerCell>);

/// Returns a sampler with one label, or null on failure. Free it with TFE_MonitoringDeleteSampler1.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewSampler1(
    name: Text,
    buckets: Shared<TFE_MonitoringBuckets>,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
) -> Option<Box<TFE_MonitoringSampler1>> {
    create(&name, status, || histograms(&buckets).map(TFE_MonitoringSampler1))
}

/// Frees the sampler and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteSampler1(sampler: Option<Box<TFE_MonitoringSampler1>>) {
    drop(sampler);
}

/// Returns the cell for this value of its label, which the sampler owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellSampler1(
    sampler: Shared<TFE_MonitoringSampler1>,
    label1: Text,
) -> Shared<TFE_MonitoringSamplerCell> {
    cell_of(sampler.get().map(|sampler| &sampler.0), &[label1])
}

/// A sampler with two labels.
pub struct TFE_MonitoringSampler2(Metric<TFE_MonitoringSamplerCell>);

/// Returns a sampler with two labels, or null on failure. Free it with
/// TFE_MonitoringDeleteSampler2.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewSampler2(
    name: Text,
    buckets: Shared<TFE_MonitoringBuckets>,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
    _label2: Text,
) -> Option<Box<TFE_MonitoringSampler2>> {
    create(&name, status, || histograms(&buckets).map(TFE_MonitoringSampler2))
}

/// Frees the sampler and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteSampler2(sampler: Option<Box<TFE_MonitoringSampler2>>) {
    drop(sampler);
}

/// Returns the cell for these values of its labels, which the sampler owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellSampler2(
    sampler: Shared<TFE_MonitoringSampler2>,
    label1: Text,
    label2: Text,
) -> Shared<TFE_MonitoringSamplerCell> {
    cell_of(sampler.get().map(|sampler| &sampler.0), &[label1, label2])
}
