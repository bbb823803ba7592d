//! The random numbers that name steps, requests and sessions.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use weir_core::{Result, bail};

const REMEMBERED: usize = 1 << 16;

/// Positive, and never 0, which means "none" on the wire.
pub fn fresh_id() -> i64 {
    (RandomState::new().hash_one(0) >> 1).max(1) as i64
}

pub fn fresh_handle() -> String {
    format!("{:016x}", fresh_id())
}

/// The ids of the latest requests. A repeated one would run a step twice, or wait for ever.
#[derive(Default)]
pub struct RecentRequests(Mutex<(FxHashSet<i64>, VecDeque<i64>)>);

impl RecentRequests {
    pub fn admit(&self, id: i64) -> Result<()> {
        let (known, order) = &mut *self.0.lock();
        if id == 0 {
            return Ok(());
        }
        if !known.insert(id) {
            bail!(Aborted, "request {id} has been received twice");
        }
        order.push_back(id);
        if order.len() > REMEMBERED {
            order.pop_front().map(|oldest| known.remove(&oldest));
        }
        Ok(())
    }
}
