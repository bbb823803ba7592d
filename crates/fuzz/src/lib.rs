//! Seeded damage for the tests of parsers. It is no part of the library.

#![forbid(unsafe_code)]

mod damage;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

pub use damage::Fuzzer;

/// From any thread, also those that were caught and became a status.
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

thread_local!(static IS_TESTING: Cell<bool> = const { Cell::new(false) });

/// Calls `attempt` for `rounds` seeds, or for as many as `WEIR_FUZZ_SECONDS` allow. They start at
/// `WEIR_FUZZ_SEED`, or 0. Fails if anything panics.
pub fn run(rounds: usize, mut attempt: impl FnMut(&mut Fuzzer)) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // A test that fails beside this one has a named thread of its own.
            let is_other_test = std::thread::current().name().is_some_and(|it| it.contains("::"))
                && !IS_TESTING.get();
            if !is_other_test {
                PANICS.lock().unwrap().push(panic.to_string());
            }
            report(panic);
        }));
    });
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let (first, start) = (setting("WEIR_FUZZ_SEED").unwrap_or(0), Instant::now());
    let limit = setting("WEIR_FUZZ_SECONDS").map(Duration::from_secs);
    let mut findings = Vec::new();
    IS_TESTING.set(true);
    for (round, seed) in (first..).enumerate() {
        if limit.map_or(round == rounds, |limit| start.elapsed() > limit) || findings.len() >= 20 {
            println!("{round} seeds in {:.0?}", start.elapsed());
            break;
        }
        _ = panic::catch_unwind(AssertUnwindSafe(|| attempt(&mut Fuzzer::new(seed))));
        findings
            .extend(PANICS.lock().unwrap().drain(..).map(|panic| format!("seed {seed}: {panic}")));
    }
    IS_TESTING.set(false);
    assert!(findings.is_empty(), "{}", findings.join("\n"));
}
