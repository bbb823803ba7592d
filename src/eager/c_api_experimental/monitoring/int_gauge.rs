//! Gauges of integers.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use weir_metrics::Metric;

use super::{cell_of, create};
use crate::ffi::{Shared, Text};
use crate::tf_status::TF_Status;

/// An integer, which starts at 0.
#[derive(Default)]
pub struct TFE_MonitoringIntGaugeCell(AtomicI64);

/// Replaces the value.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringIntGaugeCellSet(
    cell: Shared<TFE_MonitoringIntGaugeCell>,
    value: i64,
) {
    if let Some(cell) = cell.get() {
        cell.0.store(value, Relaxed);
    }
}

/// Returns the value.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringIntGaugeCellValue(cell: Shared<TFE_MonitoringIntGaugeCell>) -> i64 {
    cell.get().map_or(0, |cell| cell.0.load(Relaxed))
}

/// A gauge of integers with no labels.
pub struct TFE_MonitoringIntGauge0(Metric<TFE_MonitoringIntGaugeCell>);

/// Returns a gauge of integers with no labels, or null on failure. Free it with
/// TFE_MonitoringDeleteIntGauge0.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewIntGauge0(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
) -> Option<Box<TFE_MonitoringIntGauge0>> {
    create(&name, status, || Ok(TFE_MonitoringIntGauge0(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteIntGauge0(gauge: Option<Box<TFE_MonitoringIntGauge0>>) {
    drop(gauge);
}

/// Returns its only cell, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellIntGauge0(
    gauge: Shared<TFE_MonitoringIntGauge0>,
) -> Shared<TFE_MonitoringIntGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[])
}

/// A gauge of integers with one label.
pub struct TFE_MonitoringIntGauge1(Metric<TFE_MonitoringIntGaugeCell>);

/// Returns a gauge of integers with one label, or null on failure. Free it with
/// TFE_MonitoringDeleteIntGauge1.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewIntGauge1(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
) -> Option<Box<TFE_MonitoringIntGauge1>> {
    create(&name, status, || Ok(TFE_MonitoringIntGauge1(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteIntGauge1(gauge: Option<Box<TFE_MonitoringIntGauge1>>) {
    drop(gauge);
}

/// Returns the cell for this value of its label, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellIntGauge1(
    gauge: Shared<TFE_MonitoringIntGauge1>,
    label1: Text,
) -> Shared<TFE_MonitoringIntGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[label1])
}

/// A gauge of integers with two labels.
pub struct TFE_MonitoringIntGauge2(Metric<TFE_MonitoringIntGaugeCell>);

/// Returns a gauge of integers with two labels, or null on failure. Free it with
/// TFE_MonitoringDeleteIntGauge2.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewIntGauge2(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
    _label2: Text,
) -> Option<Box<TFE_MonitoringIntGauge2>> {
    create(&name, status, || Ok(TFE_MonitoringIntGauge2(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteIntGauge2(gauge: Option<Box<TFE_MonitoringIntGauge2>>) {
    drop(gauge);
}

/// Returns the cell for these values of its labels, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellIntGauge2(
    gauge: Shared<TFE_MonitoringIntGauge2>,
    label1: Text,
    label2: Text,
) -> Shared<TFE_MonitoringIntGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[label1, label2])
}
