//! The wall clock.

use std::time::{Duration, SystemTime};

/// Returns the nanoseconds since 1970.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NowNanos() -> u64 {
    now().as_nanos() as u64
}

/// Returns the microseconds since 1970.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NowMicros() -> u64 {
    now().as_micros() as u64
}

/// Returns the seconds since 1970.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NowSeconds() -> u64 {
    now().as_secs()
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
