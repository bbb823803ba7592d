//! The elements of string tensors, for bindings that cannot call the inline code of ctstring.h.
//!
//! ```c
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_tensor.h"
//! #include "tensorflow/core/platform/ctstring.h"
//! ```

use std::ffi::{c_char, c_int};
use std::{ptr, slice};

use weir_core::{Result, bail};

use crate::ffi::{Out, Required, array, catch};

/// cbindgen:ignore
pub type TF_TString_Type = c_int;

const SMALL: TF_TString_Type = 0;
const LARGE: TF_TString_Type = 1;
const OFFSET: TF_TString_Type = 2;
const VIEW: TF_TString_Type = 3;
const WORD: usize = size_of::<usize>();
const SMALL_CAPACITY: usize = 22;

const _: () = assert!(cfg!(target_endian = "little") && WORD == 8, "TF_TString's layout");

/// One string. ctstring_internal.h describes the layout. Bytes, because a host's buffer of cells
/// need not be aligned.
/// cbindgen:ignore
#[derive(Default)]
#[repr(transparent)]
pub struct TF_TString([u8; 24]);

impl TF_TString {
    pub(crate) fn bytes(&self) -> &[u8] {
        match self.size() {
            0 => &[],
            // SAFETY: The host promises that a cell describes live bytes.
            size => unsafe { slice::from_raw_parts(self.data(), size) },
        }
    }

    /// A small or large string with a copy of `bytes`. Dropping it would leak: see [`Self::clear`].
    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Self> {
        let size = bytes.len();
        if size <= SMALL_CAPACITY {
            let mut cell = Self::default();
            cell.0[0] = (size << 2) as u8;
            cell.0[1..=size].copy_from_slice(bytes);
            return Ok(cell);
        }
        let capacity = size | 15;
        // SAFETY: Any size may be asked for.
        let data = unsafe { libc::malloc(capacity + 1) }.cast::<u8>();
        if data.is_null() {
            bail!(ResourceExhausted, "out of memory for a string of {size} bytes");
        }
        // SAFETY: The fresh allocation has room for the bytes and a terminator.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), data, size);
            data.add(size).write(0);
        }
        Ok(Self::of_words([size << 2 | LARGE as usize, capacity, data.expose_provenance()]))
    }

    /// Frees what the cell owns and leaves it empty. A view's owner is left alone: in programs
    /// built with older headers, that word holds stale bytes.
    pub(crate) fn clear(&mut self) {
        if self.kind() == LARGE {
            // SAFETY: A large string's bytes came from `malloc`, and this cell owns them.
            unsafe { libc::free(self.data().cast_mut().cast()) };
        }
        *self = Self::default();
    }

    fn replace(&mut self, new: Self) {
        self.clear();
        *self = new;
    }

    fn of_words(words: [usize; 3]) -> Self {
        Self(std::array::from_fn(|index| words[index / WORD].to_le_bytes()[index % WORD]))
    }

    fn word(&self, index: usize) -> usize {
        usize::from_le_bytes(self.0.as_chunks().0[index])
    }

    fn kind(&self) -> TF_TString_Type {
        (self.0[0] & 3).into()
    }

    fn size(&self) -> usize {
        match self.kind() {
            SMALL => usize::from(self.0[0] >> 2).min(SMALL_CAPACITY),
            OFFSET => self.word(0) as u32 as usize >> 2,
            _ => self.word(0) >> 2,
        }
    }

    fn data(&self) -> *const u8 {
        ptr::with_exposed_provenance(match self.kind() {
            SMALL => return self.0[1..].as_ptr(),
            LARGE => self.word(2),
            OFFSET => self.0.as_ptr().addr() + (self.word(0) >> 32),
            _ => self.word(1),
        })
    }
}

/// Makes uninitialized memory an empty string.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringInit(t: Out<TF_TString>) {
    catch(None, (), || t.set(TF_TString::default()));
}

/// Replaces the initialized string `dst` with a copy of the bytes. TF_StringDealloc frees the copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_StringCopy(dst: *mut TF_TString, src: *const c_char, size: usize) {
    catch(None, (), || {
        // SAFETY: The host promises `size` bytes. They may be in `dst`, so they are copied first.
        let mut copy = TF_TString::copy_of(unsafe { array(src.cast(), size, "src") }?)?;
        // SAFETY: The host promises null or an initialized string.
        match unsafe { dst.as_mut() } {
            Some(dst) => dst.replace(copy),
            None => copy.clear(),
        }
        Ok(())
    });
}

/// Makes the initialized string `dst` refer to the bytes, which must outlive it. Null or an
/// impossible size makes it empty.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringAssignView(
    dst: Option<&mut TF_TString>,
    src: *const c_char,
    size: usize,
) {
    catch(None, (), || {
        // The kind takes two bits of the size's word.
        let size = if src.is_null() || size > usize::MAX >> 2 { 0 } else { size };
        let view = TF_TString::of_words([size << 2 | VIEW as usize, src.expose_provenance(), 0]);
        dst.required("dst").map(|dst| dst.replace(view))
    });
}

/// Returns the string's bytes, which it still owns.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringGetDataPointer(tstr: Option<&TF_TString>) -> *const c_char {
    tstr.map_or(ptr::null(), |string| string.data().cast())
}

/// Returns how the string is stored.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringGetType(str: Option<&TF_TString>) -> TF_TString_Type {
    str.map_or(SMALL, TF_TString::kind)
}

/// Returns the string's length in bytes.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringGetSize(tstr: Option<&TF_TString>) -> usize {
    tstr.map_or(0, TF_TString::size)
}

/// Returns how many bytes fit without an allocation, or 0 if the string does not own its bytes.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringGetCapacity(str: Option<&TF_TString>) -> usize {
    str.map_or(0, |string| match string.kind() {
        SMALL => SMALL_CAPACITY,
        LARGE => string.word(1),
        _ => 0,
    })
}

/// Frees what the string owns and leaves it empty, so a second call is harmless.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringDealloc(tstr: Option<&mut TF_TString>) {
    if let Some(string) = tstr {
        string.clear();
    }
}
