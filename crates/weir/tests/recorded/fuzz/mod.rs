//! Damaged input for every parser, in a process with little memory, stack and time. A test that is
//! named `damaged_*` tries seeds, and `cargo xtask fuzz` has it try many more.

mod checkpoints;
mod claims;
mod graphs;
mod nesting;
mod records;
mod saved_models;
mod strings;
mod texts;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use weir::{Request, RunOptions, Session, SessionOptions};
use weir_core::{Bytes, Result, Tensor};
use weir_fuzz::Fuzzer;
use weir_graph::Graph;

use crate::fixture::{self, Case};
use crate::replay::{self, Call};

/// One of the ways in which a [`Fuzzer`] spoils bytes.
type Damage = fn(&mut Fuzzer, &Bytes) -> Bytes;

const ANY_BYTES: Damage = |fuzzer, bytes| match fuzzer.below(2) {
    0 => fuzzer.nudge(bytes),
    _ => fuzzer.damage(bytes),
};
const TEXT: Damage = |fuzzer, text| fuzzer.damage_text(text);
const MESSAGE: Damage = |fuzzer, message| match fuzzer.below(4) {
    0 => ANY_BYTES(fuzzer, message),
    _ => fuzzer.damage_message(message),
};

/// A damaged model may loop for ever, ask for any amount of memory, and name any file.
fn untrusted() -> SessionOptions {
    SessionOptions {
        threads: 1,
        optimize: true,
        cpu_count: 4,
        timeout: Some(Duration::from_millis(200)),
        memory_budget: Some(64 << 20),
        ..Default::default()
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn stored(path: &str) -> Bytes {
    std::fs::read(in_repository(path)).unwrap().into()
}

/// The cases in which TensorFlow imported the graph and made some run.
fn sound_cases(selection: &str) -> Vec<Case> {
    let mut cases = fixture::load(selection);
    cases.retain(|case| case.has_success() && !case.forms[0].is_refused);
    cases
}

fn imported(graph_def: &Bytes) -> Result<Graph> {
    let mut graph = Graph::default();
    graph.import(graph_def, weir::shapes()).map(|()| graph)
}

fn session(graph: Graph, options: &SessionOptions) -> Session {
    weir::new_session(Arc::new(RwLock::new(graph)), options)
}

/// The runs of `case` that succeeded in TensorFlow, as far as `graph` still has their tensors.
fn sound_calls<'a>(graph: &'a Graph, case: &'a Case) -> impl Iterator<Item = Call> + 'a {
    let runs = case.runs.iter().filter(|run| run.outcomes[0].code == 0);
    runs.filter_map(|run| replay::prepare(graph, case, &case.forms[0], run).ok())
}

fn make(session: &Session, call: &Call) -> Result<Vec<Tensor>> {
    let Call { feeds, values, fetches, targets, .. } = call;
    session.run(&Request { feeds, fetches, targets }, values, &RunOptions::default())
}

/// Makes all the calls, also after one has failed, and says whether none did.
fn make_all(session: &Session, calls: &[Call]) -> bool {
    calls.iter().filter(|call| make(session, call).is_err()).count() == 0
}

/// How checkpoints and records store the CRC-32C of `bytes`.
fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}
