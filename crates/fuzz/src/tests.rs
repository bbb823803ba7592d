//! The harness must notice each way in which an attempt can go wrong.

use std::hint::black_box;
use std::{env, panic, process, thread};

use super::*;

/// Calls `attempt` with the seeds 0 to 99, and expects a report with all these `words`.
fn assert_reports(words: &[&str], attempt: impl Fn(usize) + Sync) {
    let attempt = |fuzzer: &mut Fuzzer| attempt(fuzzer.turn(100));
    if env::var_os(SEEDS).is_some() {
        return run(100, || attempt);
    }
    let report = panic::catch_unwind(|| parent::supervise(0..100, None)).unwrap_err();
    let report = report.downcast::<String>().unwrap();
    assert!(words.iter().all(|word| report.contains(word)), "{report}");
}

fn recurse(depth: usize) -> usize {
    if black_box(depth) == 0 { 0 } else { black_box(recurse(depth - 1)) + 1 }
}

#[test]
fn every_kind_of_failure_is_reported_and_the_next_seed_is_tried() {
    let words = ["seed 1: panicked", "caught", "seed 2: ", "aborting", "seed 3: ", "overflowed"];
    assert_reports(&words, |seed| match seed {
        1 => _ = thread::spawn(|| panic!("caught")).join(),
        2 => {
            describe("aborting");
            process::abort()
        }
        3 => _ = recurse(1 << 20),
        _ => {}
    });
}

#[test]
#[cfg(target_os = "linux")]
fn memory_is_capped() {
    assert_reports(&["seed 5: memory allocation"], |seed| {
        black_box(vec![0u8; if seed == 5 { 2 << 30 } else { 1 }]);
    });
}

#[test]
fn mutants_that_all_fare_alike_are_reported() {
    assert_reports(&["1 mutants were accepted, and 99 refused"], |seed| tally(seed == 0));
}
