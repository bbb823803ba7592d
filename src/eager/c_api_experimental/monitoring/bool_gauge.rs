//! Gauges of truth values.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use weir_metrics::Metric;

use super::{cell_of, create};
use crate::ffi::{Shared, Text};
use crate::tf_status::TF_Status;

/// A truth value, which starts as false.
#[derive(Default)]
pub struct TFE_MonitoringBoolGaugeCell(AtomicBool);

/// Replaces the value.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringBoolGaugeCellSet(
    cell: Shared<TFE_MonitoringBoolGaugeCell>,
    value: bool,
) {
    if let Some(cell) = cell.get() {
        cell.0.store(value, Relaxed);
    }
}

/// Returns the value.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringBoolGaugeCellValue(
    cell: Shared<TFE_MonitoringBoolGaugeCell>,
) -> bool {
    cell.get().is_some_and(|cell| cell.0.load(Relaxed))
}

/// A gauge of truth values with no labels.
pub struct TFE_MonitoringBoolGauge0(Metric<TFE_MonitoringBoolGaugeCell>);

/// Returns a gauge of truth values with no labels, or null on failure. Free it with
/// TFE_MonitoringDeleteBoolGauge0.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewBoolGauge0(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
) -> Option<Box<TFE_MonitoringBoolGauge0>> {
    create(&name, status, || Ok(TFE_MonitoringBoolGauge0(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteBoolGauge0(gauge: Option<Box<TFE_MonitoringBoolGauge0>>) {
    drop(gauge);
}

/// Returns its only cell, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellBoolGauge0(
    gauge: Shared<TFE_MonitoringBoolGauge0>,
) -> Shared<TFE_MonitoringBoolGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[])
}

/// A gauge of truth values with one label.
pub struct TFE_MonitoringBoolGauge1(Metric<TFE_MonitoringBoolGaugeCell>);

/// Returns a gauge of truth values with one label, or null on failure. Free it with
/// TFE_MonitoringDeleteBoolGauge1.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewBoolGauge1(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
) -> Option<Box<TFE_MonitoringBoolGauge1>> {
    create(&name, status, || Ok(TFE_MonitoringBoolGauge1(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteBoolGauge1(gauge: Option<Box<TFE_MonitoringBoolGauge1>>) {
    drop(gauge);
}

/// Returns the cell for this value of its label, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellBoolGauge1(
    gauge: Shared<TFE_MonitoringBoolGauge1>,
    label1: Text,
) -> Shared<TFE_MonitoringBoolGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[label1])
}

/// A gauge of truth values with two labels.
pub struct TFE_MonitoringBoolGauge2(Metric<TFE_MonitoringBoolGaugeCell>);

/// Returns a gauge of truth values with two labels, or null on failure. Free it with
/// TFE_MonitoringDeleteBoolGauge2.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewBoolGauge2(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
    _label2: Text,
) -> Option<Box<TFE_MonitoringBoolGauge2>> {
    create(&name, status, || Ok(TFE_MonitoringBoolGauge2(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteBoolGauge2(gauge: Option<Box<TFE_MonitoringBoolGauge2>>) {
    drop(gauge);
}

/// Returns the cell for these values of its labels, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellBoolGauge2(
    gauge: Shared<TFE_MonitoringBoolGauge2>,
    label1: Text,
    label2: Text,
) -> Shared<TFE_MonitoringBoolGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[label1, label2])
}
