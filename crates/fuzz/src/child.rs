//! The process that makes the attempts.

use std::fmt::Display;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{process, thread};

use cpu_time::ProcessTime;

use crate::{Fuzzer, MARK, SECONDS, setting};

/// The stack that the library promises to work on. Unoptimized frames are several times as large.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 1 << 20 } else { 256 << 10 };
#[cfg(target_os = "linux")]
const MEMORY_BYTES: u64 = 1 << 30;
/// What one attempt may take: in CPU time, and in time that passes while it waits.
const BUSY_LIMIT: Duration = Duration::from_secs(20);
const WAITING_LIMIT: Duration = Duration::from_secs(120);

static ATTEMPTS: AtomicU64 = AtomicU64::new(0);

/// Says what the attempt is about to try, for the report if it goes wrong.
pub fn describe(input: impl Display) {
    tell("input", input);
}

/// Counts whether a parser took a mutant. The test fails if nearly all fare alike, since they then
/// reach little of it.
pub fn tally(is_accepted: bool) {
    tell("accepted", is_accepted);
}

fn tell(kind: &str, text: impl Display) {
    println!("\n{MARK}{kind} {}", text.to_string().replace('\n', " "));
}

pub(crate) fn attempt_all<A: FnMut(&mut Fuzzer)>(
    seeds: Range<u64>,
    prepare: impl FnOnce() -> A + Send,
) {
    #[cfg(target_os = "linux")]
    rlimit::Resource::DATA.set(MEMORY_BYTES, MEMORY_BYTES).unwrap();
    // A hook also sees the panics that are caught and become a status.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        tell("finding", panic);
        report(panic);
    }));
    let seconds = setting(SECONDS).map_or(Duration::MAX, Duration::from_secs);
    let work = || {
        let mut attempt = prepare();
        thread::spawn(watch);
        let start = ProcessTime::now();
        for seed in seeds.take_while(|_| start.elapsed() < seconds) {
            tell("seed", format_args!("{seed} {}", start.elapsed().as_secs()));
            ATTEMPTS.fetch_add(1, Relaxed);
            _ = panic::catch_unwind(AssertUnwindSafe(|| attempt(&mut Fuzzer::new(seed))));
        }
        tell("done", start.elapsed().as_secs());
    };
    thread::scope(|scope| {
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).unwrap();
    });
}

/// Ends the process once an attempt has taken too long.
fn watch() {
    const PAUSE: Duration = Duration::from_millis(250);
    loop {
        let (attempt, start, mut waited) = (ATTEMPTS.load(Relaxed), ProcessTime::now(), PAUSE);
        while attempt == ATTEMPTS.load(Relaxed) {
            if start.elapsed() > BUSY_LIMIT || waited > WAITING_LIMIT {
                tell("finding", if waited > WAITING_LIMIT { "it hangs" } else { "it is too slow" });
                process::exit(1);
            }
            thread::sleep(PAUSE);
            waited += PAUSE;
        }
    }
}
