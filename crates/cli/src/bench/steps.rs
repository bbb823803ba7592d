//! What traces say of single steps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use weir::{Trace, TracedStep};

use super::milliseconds;
use crate::report::table;

/// A longer name keeps only its end, which tells layers apart.
const MAX_NAME: usize = 56;

/// Over all traces. A step in a loop runs many times in each.
#[derive(Default)]
struct Total {
    time: Duration,
    flops: f64,
    calls: usize,
}

fn kind(step: &TracedStep) -> &str {
    step.fusion.unwrap_or(step.node.op())
}

/// The `count` steps that take longest in a mean run, as a table and as JSON.
pub fn costliest(traces: &[Trace], count: usize) -> (String, Vec<Value>) {
    let mut totals = BTreeMap::<_, Total>::new();
    for step in traces.iter().flat_map(|trace| &trace.steps) {
        // Functions repeat names, so the node's address tells them apart.
        let total = totals
            .entry((&step.node.name, kind(step), std::sync::Arc::as_ptr(&step.node)))
            .or_default();
        total.time += step.duration;
        total.flops += step.flops as f64;
        total.calls += 1;
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, total)| Reverse(total.time));
    let whole =
        totals.iter().map(|(_, total)| total.time).sum::<Duration>().max(Duration::from_nanos(1));

    let mut rows =
        vec![["Step", "Op", "Calls", "Time", "Share", "GFLOP/s"].map(String::from).to_vec()];
    let mut entries = Vec::new();
    for ((name, op, _), Total { time, flops, calls }) in totals.iter().take(count) {
        let (share, speed) = (time.div_duration_f64(whole), flops / time.as_nanos().max(1) as f64);
        let (time, calls) = (*time / traces.len() as u32, calls / traces.len());
        let speed = (*flops > 0.0).then_some(speed);
        let excess = name.chars().count().saturating_sub(MAX_NAME);
        let short = if excess > 0 {
            "...".chars().chain(name.chars().skip(excess + 3)).collect()
        } else {
            name.to_string()
        };
        rows.push(vec![
            short,
            op.to_string(),
            calls.to_string(),
            format!("{time:.1?}"),
            format!("{:.1}%", 100.0 * share),
            speed.map_or("-".into(), |speed| format!("{speed:.1}")),
        ]);
        entries.push(json!({
            "name": name,
            "op": op,
            "calls": calls,
            "ms": milliseconds(time),
            "share": share,
            "gflops_per_second": speed,
        }));
    }
    let text = format!(
        "\nThe costliest {} of {} steps:\n{}",
        entries.len(),
        totals.len(),
        table("  ", &rows, 2)
    );
    (if entries.is_empty() { String::new() } else { text }, entries)
}

/// One run in the Trace Event format, whose times are microseconds.
pub fn timeline(trace: &Trace) -> Value {
    let event = |step: &TracedStep| {
        let [start, duration] =
            [step.offset, step.duration].map(|time| time.as_nanos() as f64 / 1e3);
        json!({
            "ph": "X",
            "pid": 1,
            "tid": 1,
            "name": kind(step),
            "cat": "step",
            "ts": start,
            "dur": duration,
            "args": { "node": step.node.name, "flops": step.flops },
        })
    };
    let title = json!({ "ph": "M", "pid": 1, "name": "process_name", "args": { "name": "weir" } });
    let events = Vec::from_iter([title].into_iter().chain(trace.steps.iter().map(event)));
    json!({ "traceEvents": events, "displayTimeUnit": "ns" })
}
