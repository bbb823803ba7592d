//! `weir bench`: how long a run takes, and where the time goes.

mod made_up;
mod steps;

use std::time::{Duration, Instant};

use serde_json::{Map, json};
use weir::Call;
use weir_core::{Result, ResultExt, Tensor};
use weir_io::files;
use weir_kernels::{Isa, available_cores};

use crate::arguments::Bench;
use crate::failure::{Blame, Exit, Outcome};
use crate::inputs;
use crate::progress::Progress;
use crate::report::{Report, counted, dtype_name, table};

/// However slow the model is.
const MIN_RUNS: usize = 5;
const MAX_TRACES: usize = 25;
const PERCENTILES: [(&str, usize); 5] =
    [("min", 0), ("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)];

pub fn bench(options: &Bench, progress: &Progress) -> Outcome<Report> {
    let (calling, start) = (&options.calling, Instant::now());
    let model = calling.source.load(calling.threads, progress)?;
    let loading = start.elapsed();
    let call = model.call(calling.signature.as_deref()).blame(Exit::Usage)?;
    let signature = call.signature;
    let mut given = inputs::read(calling, signature, progress).blame(Exit::Input)?;
    let made_up = made_up::others(signature, &given, &options.shape).blame(Exit::Usage)?;
    let has_made_up = !made_up.is_empty();
    given.extend(made_up);
    let arguments = call.arguments(given).blame(Exit::Input)?;
    let outputs = Vec::from_iter(0..signature.outputs.len());

    progress.say("Planning the first run");
    let mut first = timed(&call, &arguments, &outputs);
    if has_made_up {
        first = first.within(|| "a run on made-up inputs: pass real ones, or --shape");
    }
    let first = first.blame(Exit::Run)?;
    let times =
        measure(options, progress, || timed(&call, &arguments, &outputs)).blame(Exit::Run)?;
    progress.say("Timing each step");
    let traces =
        (0..(times.len() / 5).clamp(1, MAX_TRACES)).map(|_| call.trace(&arguments, &outputs));
    let traces = traces.collect::<Result<Vec<_>>>().blame(Exit::Run)?;

    let threads = match weir::SessionOptions::with_threads(calling.threads).threads {
        0 => available_cores(),
        threads => threads,
    };
    let (isa, mut shapes, mut rows) = (Isa::current().name(), Map::new(), Vec::new());
    for (input, tensor) in signature.inputs.iter().zip(&arguments) {
        shapes.insert(input.key.clone(), json!(tensor.dims()));
        rows.push(vec![
            input.key.clone(),
            dtype_name(input.dtype).into(),
            format!("{:?}", tensor.dims()),
        ]);
    }
    let mut text = format!("{} on {} with {isa}\n", signature.key, counted(threads, "thread"));
    text += &table("  ", &rows, usize::MAX);
    text += &format!(
        "\nLoad {loading:.1?}, first run {first:.1?}, then {}:\n",
        counted(times.len(), "run")
    );
    let latencies = PERCENTILES
        .map(|(name, percent)| (name, times[(times.len() * percent).div_ceil(100).max(1) - 1]));
    let cells = latencies.map(|(name, time)| format!("{name} {time:.2?}"));
    text += &format!("  {}\n", cells.join("   "));
    let (costliest, steps) = steps::costliest(&traces, options.top);
    text += &costliest;
    if let Some((path, trace)) = options.trace.as_deref().zip(traces.last()) {
        files::replace(path, steps::timeline(trace).to_string().as_bytes()).blame(Exit::Output)?;
        text += &format!("\nWrote {}, which ui.perfetto.dev opens\n", path.display());
    }
    let json = json!({
        "signature": signature.key,
        "threads": threads,
        "instruction_set": isa,
        "inputs": shapes,
        "load_ms": milliseconds(loading),
        "first_run_ms": milliseconds(first),
        "runs": times.len(),
        "latency_ms": Map::from_iter(latencies.map(|(name, time)| (name.into(), json!(milliseconds(time))))),
        "steps": steps,
    });
    Ok(Report::success(text, json))
}

fn timed(call: &Call<'_>, arguments: &[Tensor], outputs: &[usize]) -> Result<Duration> {
    let start = Instant::now();
    call.run(arguments, outputs).map(|_| start.elapsed())
}

/// The times of as many runs as `options` ask for, in order of length.
fn measure(
    options: &Bench,
    progress: &Progress,
    run: impl Fn() -> Result<Duration>,
) -> Result<Vec<Duration>> {
    // The second run still finds its memory cold.
    run()?;
    let (start, mut times, mut told) = (Instant::now(), Vec::new(), None);
    loop {
        let elapsed = start.elapsed();
        let is_done = match options.runs {
            Some(runs) => times.len() >= runs as usize,
            None => times.len() >= MIN_RUNS && elapsed.as_secs_f64() >= options.seconds,
        };
        if is_done {
            times.sort();
            return Ok(times);
        }
        if told.replace(elapsed.as_secs()) != Some(elapsed.as_secs()) {
            progress.say(format!("Timing run {}", times.len() + 1));
        }
        times.push(run()?);
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
