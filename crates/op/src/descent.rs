//! Keeps the recursions of one thread within a small stack, all of them together.
//!
//! Inlining, differentiating, translating StableHLO and reading a dataset each have a limit that
//! fits. But a model can begin one at the bottom of another.

use std::cell::Cell;

use weir_core::{Result, bail};

/// What is left of 256 KB is for the host's frames above and a kernel's below. Unoptimized frames
/// are several times as large.
const MAX_BYTES: usize = if cfg!(debug_assertions) { 4 * (176 << 10) } else { 176 << 10 };

// Where on the stack the outermost descent began.
thread_local!(static TOP: Cell<Option<usize>> = const { Cell::new(None) });

/// One level of a recursion whose depth a model decides, for as long as it is held.
#[must_use]
pub struct Descent {
    is_outermost: bool,
}

impl Descent {
    #[inline]
    pub fn begin() -> Result<Self> {
        let local = 0u8;
        let here = (&raw const local).addr();
        let top = TOP.get();
        match top {
            None => TOP.set(Some(here)),
            Some(top) if top.abs_diff(here) <= MAX_BYTES => {}
            Some(_) => bail!(
                ResourceExhausted,
                "calls, loops, gradients and datasets nest too deeply in one another"
            ),
        }
        Ok(Self { is_outermost: top.is_none() })
    }
}

impl Drop for Descent {
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            TOP.set(None);
        }
    }
}
