//! Seeded damage for tests, and a process in which it may do its worst. It is no part of the library.

#![forbid(unsafe_code)]

mod child;
mod damage;
mod parent;
#[cfg(test)]
mod tests;

pub use child::{describe, tally};
pub use damage::Fuzzer;

/// Starts each line by which the child tells its parent how it fares.
const MARK: &str = "\u{1}fuzz ";
/// Set for the child, to the seeds that are left: `FIRST..END`.
const SEEDS: &str = "WEIR_FUZZ_CHILD";
const SECONDS: &str = "WEIR_FUZZ_SECONDS";

/// Tries `rounds` seeds, or as many as fit in `WEIR_FUZZ_SECONDS` of CPU time. They start at
/// `WEIR_FUZZ_SEED`, or 0, and `WEIR_FUZZ_ROUNDS` overrides their count.
///
/// The calling test is run again in a child process, where `prepare` makes the attempt. The test
/// fails if an attempt panics on any thread, aborts, overflows a small stack, or takes too much
/// memory or time.
pub fn run<A: FnMut(&mut Fuzzer)>(rounds: u64, prepare: impl FnOnce() -> A + Send) {
    match std::env::var(SEEDS) {
        Ok(seeds) => {
            let (first, end) = seeds.split_once("..").expect(SEEDS);
            child::attempt_all(first.parse().expect(SEEDS)..end.parse().expect(SEEDS), prepare)
        }
        Err(_) => {
            let (first, limit) = (setting("WEIR_FUZZ_SEED").unwrap_or(0), setting(SECONDS));
            let rounds = setting("WEIR_FUZZ_ROUNDS").or(limit.map(|_| u64::MAX)).unwrap_or(rounds);
            parent::supervise(first..first.saturating_add(rounds), limit)
        }
    }
}

/// Does `work` once, as [`run`] makes an attempt.
pub fn confine(work: impl Fn() + Send) {
    match std::env::var_os(SEEDS) {
        Some(_) => run(1, || move |_: &mut Fuzzer| work()),
        None => parent::supervise(0..1, None),
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}
