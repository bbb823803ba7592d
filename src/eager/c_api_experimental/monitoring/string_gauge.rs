//! Gauges of strings.

use parking_lot::Mutex;
use weir_metrics::Metric;

use super::{cell_of, create};
use crate::ffi::{Required, Shared, Text, barrier};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// A string, which starts empty.
#[derive(Default)]
pub struct TFE_MonitoringStringGaugeCell(Mutex<Vec<u8>>);

/// Replaces the value with a copy of this one.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringStringGaugeCellSet(
    cell: Shared<TFE_MonitoringStringGaugeCell>,
    value: Text,
) {
    barrier(None, (), || {
        *cell.required("cell")?.0.lock() = value.get().required("value")?.to_bytes().into();
        Ok(())
    });
}

/// Puts a copy of the value in `buf`, without freeing what that held.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringStringGaugeCellValue(
    cell: Shared<TFE_MonitoringStringGaugeCell>,
    buf: Option<&mut TF_Buffer>,
) {
    barrier(None, (), || buf.required("buf")?.overwrite(&cell.required("cell")?.0.lock()));
}

/// A gauge of strings with no labels.
pub struct TFE_MonitoringStringGauge0(Metric<TFE_MonitoringStringGaugeCell>);

/// Returns a gauge of strings with no labels, or null on failure. Free it with
/// TFE_MonitoringDeleteStringGauge0.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewStringGauge0(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
) -> Option<Box<TFE_MonitoringStringGauge0>> {
    create(&name, status, || Ok(TFE_MonitoringStringGauge0(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteStringGauge0(gauge: Option<Box<TFE_MonitoringStringGauge0>>) {
    drop(gauge);
}

/// Returns its only cell, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellStringGauge0(
    gauge: Shared<TFE_MonitoringStringGauge0>,
) -> Shared<TFE_MonitoringStringGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[])
}

/// A gauge of strings with one label.
pub struct TFE_MonitoringStringGauge1(Metric<TFE_MonitoringStringGaugeCell>);

/// Returns a gauge of strings with one label, or null on failure. Free it with
/// TFE_MonitoringDeleteStringGauge1.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewStringGauge1(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
) -> Option<Box<TFE_MonitoringStringGauge1>> {
    create(&name, status, || Ok(TFE_MonitoringStringGauge1(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteStringGauge1(gauge: Option<Box<TFE_MonitoringStringGauge1>>) {
    drop(gauge);
}

/// Returns the cell for this value of its label, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellStringGauge1(
    gauge: Shared<TFE_MonitoringStringGauge1>,
    label1: Text,
) -> Shared<TFE_MonitoringStringGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[label1])
}

/// A gauge of strings with two labels.
pub struct TFE_MonitoringStringGauge2(Metric<TFE_MonitoringStringGaugeCell>);

/// Returns a gauge of strings with two labels, or null on failure. Free it with
/// TFE_MonitoringDeleteStringGauge2.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewStringGauge2(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
    _label2: Text,
) -> Option<Box<TFE_MonitoringStringGauge2>> {
    create(&name, status, || Ok(TFE_MonitoringStringGauge2(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteStringGauge2(gauge: Option<Box<TFE_MonitoringStringGauge2>>) {
    drop(gauge);
}

/// Returns the cell for these values of its labels, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellStringGauge2(
    gauge: Shared<TFE_MonitoringStringGauge2>,
    label1: Text,
    label2: Text,
) -> Shared<TFE_MonitoringStringGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[label1, label2])
}

/// A gauge of strings with three labels.
pub struct TFE_MonitoringStringGauge3(Metric<TFE_MonitoringStringGaugeCell>);

/// Returns a gauge of strings with three labels, or null on failure. Free it with
/// TFE_MonitoringDeleteStringGauge3.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewStringGauge3(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
    _label2: Text,
    _label3: Text,
) -> Option<Box<TFE_MonitoringStringGauge3>> {
    create(&name, status, || Ok(TFE_MonitoringStringGauge3(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteStringGauge3(gauge: Option<Box<TFE_MonitoringStringGauge3>>) {
    drop(gauge);
}

/// Returns the cell for these values of its labels, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellStringGauge3(
    gauge: Shared<TFE_MonitoringStringGauge3>,
    label1: Text,
    label2: Text,
    label3: Text,
) -> Shared<TFE_MonitoringStringGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[label1, label2, label3])
}

/// A gauge of strings with four labels.
pub struct TFE_MonitoringStringGauge4(Metric<TFE_MonitoringStringGaugeCell>);

/// Returns a gauge of strings with four labels, or null on failure. Free it with
/// TFE_MonitoringDeleteStringGauge4.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewStringGauge4(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
    _label2: Text,
    _label3: Text,
    _label4: Text,
) -> Option<Box<TFE_MonitoringStringGauge4>> {
    create(&name, status, || Ok(TFE_MonitoringStringGauge4(Metric::default())))
}

/// Frees the gauge and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteStringGauge4(gauge: Option<Box<TFE_MonitoringStringGauge4>>) {
    drop(gauge);
}

/// Returns the cell for these values of its labels, which the gauge owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellStringGauge4(
    gauge: Shared<TFE_MonitoringStringGauge4>,
    label1: Text,
    label2: Text,
    label3: Text,
    label4: Text,
) -> Shared<TFE_MonitoringStringGaugeCell> {
    cell_of(gauge.get().map(|gauge| &gauge.0), &[label1, label2, label3, label4])
}
