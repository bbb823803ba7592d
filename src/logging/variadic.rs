//! C's `va_start` for a function of the form `(int, const char*, ...)`, which stable Rust lacks.
//!
//! `enter!(body)` is all of a naked function. It saves the registers that may hold further
//! arguments, and calls `body` with the first two and the fields of [`Arguments`].

use std::ffi::{CStr, c_char, c_int, c_void};

use weir_core::{Result, error, try_filled};

/// cbindgen:ignore
#[allow(unused_doc_comments)]
#[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
unsafe extern "C" {
    /// Each of these conventions passes a `va_list` as one pointer.
    fn vsnprintf(out: *mut c_char, room: usize, format: *const c_char, list: *mut c_void) -> c_int;
}

pub(super) struct Arguments {
    /// The saved registers, where the convention has any.
    pub saved: *mut u8,
    /// The first of the arguments that are on the stack.
    pub stack: *mut u8,
}

impl Arguments {
    /// # Safety
    /// The fields come from `enter!`, and the arguments match `format`.
    pub unsafe fn format(&self, format: &CStr) -> Result<String> {
        let print = |out: &mut [u8]| {
            // SAFETY: The caller promises the arguments, and each call gets a fresh list of them.
            self.with_list(|list| unsafe {
                vsnprintf(out.as_mut_ptr().cast(), out.len(), format.as_ptr(), list)
            })
        };
        let len = usize::try_from(print(&mut [0]))
            .map_err(|_| error!(InvalidArgument, "cannot format {format:?}"))?;
        let mut text = try_filled(0, len + 1)?;
        print(&mut text);
        Ok(String::from_utf8_lossy(&text[..len]).into())
    }

    fn with_list(&self, read: impl FnOnce(*mut c_void) -> c_int) -> c_int {
        /// Offsets of the next integer and vector registers, the stack, and the registers.
        #[repr(C)]
        struct SystemV(u32, u32, *mut u8, *mut u8);
        /// The stack, the ends of the integer and vector registers, and offsets back from those.
        #[repr(C)]
        struct Aapcs(*mut u8, *mut u8, *mut u8, i32, i32);

        let Self { saved, stack } = *self;
        if cfg!(any(windows, all(target_arch = "aarch64", target_vendor = "apple"))) {
            read(stack.cast())
        } else if cfg!(target_arch = "x86_64") {
            read(std::ptr::from_mut(&mut SystemV(16, 48, stack, saved)).cast())
        } else {
            read(std::ptr::from_mut(&mut Aapcs(stack, saved, stack, -48, -128)).cast())
        }
    }
}

/// Six integer registers, of which the first two are not saved, and then eight vector registers.
#[cfg(all(target_arch = "x86_64", not(windows)))]
macro_rules! enter {
    ($body:path) => {
        std::arch::naked_asm!(
            "sub rsp, 184",
            "mov [rsp + 16], rdx; mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
            "movaps [rsp + 48], xmm0; movaps [rsp + 64], xmm1",
            "movaps [rsp + 80], xmm2; movaps [rsp + 96], xmm3",
            "movaps [rsp + 112], xmm4; movaps [rsp + 128], xmm5",
            "movaps [rsp + 144], xmm6; movaps [rsp + 160], xmm7",
            "mov rdx, rsp",
            "lea rcx, [rsp + 192]",
            "call {}",
            "add rsp, 184",
            "ret",
            sym $body,
        )
    };
}

/// The caller leaves room for the registers just below the other arguments.
#[cfg(all(target_arch = "x86_64", windows))]
macro_rules! enter {
    ($body:path) => {
        std::arch::naked_asm!(
            "mov [rsp + 24], r8; mov [rsp + 32], r9",
            "lea r9, [rsp + 24]",
            "sub rsp, 40",
            "call {}",
            "add rsp, 40",
            "ret",
            sym $body,
        )
    };
}

/// Six integer registers that end at `saved`, and eight vector registers that end at `stack`.
#[cfg(all(target_arch = "aarch64", not(target_vendor = "apple")))]
macro_rules! enter {
    ($body:path) => {
        std::arch::naked_asm!(
            "stp x29, x30, [sp, #-192]!",
            "mov x29, sp",
            "stp x2, x3, [sp, #16]; stp x4, x5, [sp, #32]; stp x6, x7, [sp, #48]",
            "stp q0, q1, [sp, #64]; stp q2, q3, [sp, #96]",
            "stp q4, q5, [sp, #128]; stp q6, q7, [sp, #160]",
            "add x2, sp, #64",
            "add x3, sp, #192",
            "bl {}",
            "ldp x29, x30, [sp], #192",
            "ret",
            sym $body,
        )
    };
}

/// Every further argument is on the stack.
#[cfg(all(target_arch = "aarch64", target_vendor = "apple"))]
macro_rules! enter {
    ($body:path) => {
        std::arch::naked_asm!("mov x3, sp", "b {}", sym $body)
    };
}

pub(super) use enter;
