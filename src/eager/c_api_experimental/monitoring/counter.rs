//! Counters.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use weir_metrics::Metric;

use super::{cell_of, create};
use crate::ffi::{Shared, Text};
use crate::tf_status::TF_Status;

/// A count, which starts at 0.
#[derive(Default)]
pub struct TFE_MonitoringCounterCell(AtomicI64);

/// Adds to the count.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringCounterCellIncrementBy(
    cell: Shared<TFE_MonitoringCounterCell>,
    value: i64,
) {
    if let Some(cell) = cell.get() {
        cell.0.fetch_add(value, Relaxed);
    }
}

/// Returns the value.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringCounterCellValue(cell: Shared<TFE_MonitoringCounterCell>) -> i64 {
    cell.get().map_or(0, |cell| cell.0.load(Relaxed))
}

/// A counter with no labels.
pub struct TFE_MonitoringCounter0(Metric<TFE_MonitoringCounterCell>);

/// Returns a counter with no labels, or null on failure. Free it with TFE_MonitoringDeleteCounter0.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewCounter0(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
) -> Option<Box<TFE_MonitoringCounter0>> {
    create(&name, status, || Ok(TFE_MonitoringCounter0(Metric::default())))
}

/// Frees the counter and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteCounter0(counter: Option<Box<TFE_MonitoringCounter0>>) {
    drop(counter);
}

/// Returns its only cell, which the counter owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellCounter0(
    counter: Shared<TFE_MonitoringCounter0>,
) -> Shared<TFE_MonitoringCounterCell> {
    cell_of(counter.get().map(|counter| &counter.0), &[])
}

/// A counter with one label.
pub struct TFE_MonitoringCounter1(Metric<TFE_MonitoringCounterCell>);

/// Returns a counter with one label, or null on failure. Free it with TFE_MonitoringDeleteCounter1.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewCounter1(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
) -> Option<Box<TFE_MonitoringCounter1>> {
    create(&name, status, || Ok(TFE_MonitoringCounter1(Metric::default())))
}

/// Frees the counter and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteCounter1(counter: Option<Box<TFE_MonitoringCounter1>>) {
    drop(counter);
}

/// Returns the cell for this value of its label, which the counter owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellCounter1(
    counter: Shared<TFE_MonitoringCounter1>,
    label1: Text,
) -> Shared<TFE_MonitoringCounterCell> {
    cell_of(counter.get().map(|counter| &counter.0), &[label1])
}

/// A counter with two labels.
pub struct TFE_MonitoringCounter2(Metric<TFE_MonitoringCounterCell>);

/// Returns a counter with two labels, or null on failure. Free it with
/// TFE_MonitoringDeleteCounter2.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringNewCounter2(
    name: Text,
    status: Option<&mut TF_Status>,
    _description: Text,
    _label1: Text,
    _label2: Text,
) -> Option<Box<TFE_MonitoringCounter2>> {
    create(&name, status, || Ok(TFE_MonitoringCounter2(Metric::default())))
}

/// Frees the counter and its cells.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringDeleteCounter2(counter: Option<Box<TFE_MonitoringCounter2>>) {
    drop(counter);
}

/// Returns the cell for these values of its labels, which the counter owns.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_MonitoringGetCellCounter2(
    counter: Shared<TFE_MonitoringCounter2>,
    label1: Text,
    label2: Text,
) -> Shared<TFE_MonitoringCounterCell> {
    cell_of(counter.get().map(|counter| &counter.0), &[label1, label2])
}
