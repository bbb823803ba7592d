//! Waiting briefly without giving up the core.

use std::thread;
use std::time::{Duration, Instant};

/// Long enough to bridge the serial steps of a model, since waking a thread takes tens of microseconds.
const SPIN_TIME: Duration = Duration::from_micros(400);

/// Spins for at most [`SPIN_TIME`], and says whether `done` came true.
pub(super) fn spin_until(done: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..256 {
            if done() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN_TIME {
            return false;
        }
        // The thread that we wait for may need this very core.
        thread::yield_now();
    }
}
