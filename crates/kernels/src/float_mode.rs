//! The floating-point environment that kernels run in.

use std::marker::PhantomData;

/// While this lives, the thread flushes denormals to zero, rounds to nearest and traps on nothing.
///
/// Dropping it restores the thread's control flags and its status flags.
#[must_use]
pub struct FloatMode {
    saved: arch::Saved,
    same_thread: PhantomData<*const ()>,
}

impl FloatMode {
    /// Switches the current thread. Guards may nest.
    #[inline]
    pub fn enter() -> FloatMode {
        FloatMode { saved: arch::enter(), same_thread: PhantomData }
    }
}

impl Drop for FloatMode {
    #[inline]
    fn drop(&mut self) {
        arch::restore(&self.saved);
    }
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::asm;

    /// Flush to zero, all traps masked, denormals are zero.
    const KERNEL_MXCSR: u32 = 0x9fc0;
    const STATUS_FLAGS: u32 = 0x3f;
    const DEFAULT_X87_CONTROL: u16 = 0x037f;

    pub struct Saved {
        mxcsr: u32,
        /// The C library's math uses the x87 unit here and there. Saving that is slow, so it is
        /// done only when the host has left it in other than its initial state.
        x87: Option<[u32; 7]>,
    }

    #[inline]
    pub fn enter() -> Saved {
        let mxcsr = mxcsr();
        if mxcsr & !STATUS_FLAGS != KERNEL_MXCSR {
            set_mxcsr(KERNEL_MXCSR | mxcsr & STATUS_FLAGS);
        }
        let mut control = 0u16;
        // SAFETY: Stores two bytes into `control`.
        unsafe { asm!("fnstcw [{}]", in(reg) &mut control, options(nostack)) };
        let x87 = (control != DEFAULT_X87_CONTROL || x87_has_flags()).then(|| {
            let mut state = [0u32; 7];
            // SAFETY: Stores 28 bytes into `state`, then selects the mode that Rust expects.
            unsafe {
                asm!("fnstenv [{}]", "fldcw [{}]", in(reg) &mut state, in(reg) &DEFAULT_X87_CONTROL);
            }
            state
        });
        Saved { mxcsr, x87 }
    }

    #[inline]
    pub fn restore(saved: &Saved) {
        if mxcsr() != saved.mxcsr {
            set_mxcsr(saved.mxcsr);
        }
        match &saved.x87 {
            // SAFETY: Loads the state that `enter` stored on this thread.
            Some(state) => unsafe { asm!("fldenv [{}]", in(reg) state, options(nostack)) },
            // SAFETY: Only clears status flags.
            None if x87_has_flags() => unsafe { asm!("fnclex", options(nostack)) },
            None => {}
        }
    }

    #[inline]
    fn x87_has_flags() -> bool {
        let status: u16;
        // SAFETY: Only reads the status word.
        unsafe { asm!("fnstsw ax", out("ax") status, options(nostack, nomem)) };
        u32::from(status) & STATUS_FLAGS != 0
    }

    #[inline]
    pub fn mxcsr() -> u32 {
        let mut value = 0u32;
        // SAFETY: Stores four bytes into `value`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut value, options(nostack)) };
        value
    }

    #[inline]
    pub fn set_mxcsr(value: u32) {
        // SAFETY: Callers pass no reserved bit, and no memory access depends on the mode.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &value, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::asm;

    const FLUSH_TO_ZERO: u64 = 1 << 24;

    /// The control register and the status register.
    pub type Saved = (u64, u64);

    pub fn enter() -> Saved {
        let (control, status): Saved;
        // SAFETY: Only reads the two registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status) };
        restore(&(FLUSH_TO_ZERO, status));
        (control, status)
    }

    pub fn restore(&(control, status): &Saved) {
        // SAFETY: Callers pass no reserved bit, and no memory access depends on the mode.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status) };
    }
}

/// Other architectures keep the host's mode.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arch {
    pub struct Saved;

    pub fn enter() -> Saved {
        Saved
    }

    pub fn restore(_: &Saved) {}
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn flushes_and_masks_inside_and_restores_after() {
        const TRAP_ON_DIVISION_AND_ROUND_DOWN: u32 = 0x3d80;
        let before = arch::mxcsr();
        arch::set_mxcsr(TRAP_ON_DIVISION_AND_ROUND_DOWN);
        let mode = FloatMode::enter();
        let results = black_box([black_box(f32::MIN_POSITIVE) / 2.0, 1.0 / black_box(0.0f32)]);
        drop(mode);
        let after = arch::mxcsr();
        arch::set_mxcsr(before);
        assert_eq!(results, [0.0, f32::INFINITY]);
        assert_eq!(after, TRAP_ON_DIVISION_AND_ROUND_DOWN);
    }
}
