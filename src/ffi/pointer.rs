//! The pointers that C passes.
//!
//! A handle that is given or taken is an `Option<Box<T>>`, and one that the call has to itself an
//! `Option<&mut T>`. The types here cover the rest. The headers spell them all as plain pointers.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt::Display;
use std::path::Path;
use std::{iter, ptr, slice};

use weir_core::{Bytes, Result, ensure, error, try_copied};
use weir_io::files;

pub trait Required<T> {
    /// The value, or an error that says that argument `name` is null.
    fn required(self, name: &str) -> Result<T>;
}

impl<T> Required<T> for Option<T> {
    #[inline]
    fn required(self, name: &str) -> Result<T> {
        self.ok_or_else(|| error!(InvalidArgument, "{name} is null"))
    }
}

/// A `T*` that other threads may be using too, so it gives only shared access.
#[repr(transparent)]
pub struct Shared<T>(*const T);

impl<T> Shared<T> {
    pub const NULL: Self = Self(ptr::null());

    /// # Safety
    /// `pointer` stays valid for as long as the API lets the host use it.
    pub unsafe fn new(pointer: *const T) -> Self {
        Self(pointer)
    }

    pub fn as_ptr(&self) -> *const T {
        self.0
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: The pointer came from the host, or from `new`. Both promise null or a live value.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn required(&self, name: &str) -> Result<&T> {
        self.get().required(name)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

/// A `T*` for a result. What it points to may be uninitialized.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Result<()> {
        ensure!(!self.0.is_null(), "the pointer for the result is null");
        // SAFETY: Only the host makes an `Out`, and it promises room for one `T`.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// A `const char*` that ends with a zero.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub const NULL: Self = Self(ptr::null());

    pub fn get(&self) -> Option<&CStr> {
        // SAFETY: Any but the null default is the host's, who promises a terminated string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    #[inline]
    pub fn required(&self, name: &str) -> Result<&str> {
        let text = self.get().required(name)?;
        if text.to_bytes().is_ascii() {
            // SAFETY: ASCII is UTF-8, and for a short name far quicker to check.
            return Ok(unsafe { str::from_utf8_unchecked(text.to_bytes()) });
        }
        text.to_str().map_err(|_| error!(InvalidArgument, "{name} is not UTF-8: {text:?}"))
    }

    pub fn nullable(&self, name: &str) -> Result<Option<&str>> {
        self.get().map(|_| self.required(name)).transpose()
    }

    pub fn path(&self, name: &str) -> Result<&Path> {
        files::path_of(self.get().required(name)?.to_bytes())
    }

    /// Null counts as empty.
    pub fn optional(&self, name: &str) -> Result<&str> {
        if self.0.is_null() { Ok("") } else { self.required(name) }
    }
}

/// `text` with a terminator. A zero inside would cut it short, so it is spelled out.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// A count as C wants it.
pub fn count(count: usize) -> c_int {
    c_int::try_from(count).unwrap_or(c_int::MAX)
}

/// The item at an index that C gives, which may be negative.
#[inline]
pub fn nth<T>(items: &[T], index: c_int) -> Option<&T> {
    items.get(usize::try_from(index).ok()?)
}

/// The host's array called `name`. An empty one may be null.
///
/// # Safety
/// `start` is null or has `len` elements, which last for `'a`.
#[inline]
pub unsafe fn array<'a, T>(
    start: *const T,
    len: impl TryInto<usize> + Copy + Display,
    name: &str,
) -> Result<&'a [T]> {
    let fits = |len: &usize| *len <= isize::MAX as usize / size_of::<T>();
    match len.try_into().ok().filter(fits) {
        None => Err(error!(InvalidArgument, "{name} cannot have length {len}")),
        Some(0) => Ok(&[]),
        Some(_) if start.is_null() => None.required(name),
        // SAFETY: The caller promises the elements.
        Some(len) => Ok(unsafe { slice::from_raw_parts(start, len) }),
    }
}

/// The host's array of strings called `name`.
///
/// # Safety
/// `start` is null or has `len` elements, which last for `'a`.
pub unsafe fn texts<'a>(start: *const Text, len: c_int, name: &str) -> Result<Vec<&'a str>> {
    // SAFETY: The caller promises the elements.
    let all = unsafe { array(start, len, name) }?.iter().enumerate();
    all.map(|(index, text)| text.required(&format!("{name}[{index}]"))).collect()
}

/// A copy of the host's bytes.
///
/// # Safety
/// `start` is null or has `len` bytes.
pub unsafe fn bytes(start: *const c_void, len: usize, name: &str) -> Result<Bytes> {
    // SAFETY: The caller promises the bytes.
    let bytes = unsafe { array(start.cast::<u8>(), len, name) }?;
    Ok(try_copied(bytes)?.into())
}

/// The host's text called `name`, which has a length and no terminator.
///
/// # Safety
/// `start` is null or has `len` bytes, which last for `'a`.
pub unsafe fn utf8<'a>(
    start: *const c_char,
    len: impl TryInto<usize> + Copy + Display,
    name: &str,
) -> Result<&'a str> {
    // SAFETY: The caller promises the bytes.
    let bytes = unsafe { array(start.cast::<u8>(), len, name) }?;
    str::from_utf8(bytes).map_err(|_| error!(InvalidArgument, "{name} is not UTF-8"))
}

/// Writes as many of `values` as fit into the host's array, and says how many that was.
///
/// # Safety
/// `start` is null or has room for `room` elements.
#[inline]
pub unsafe fn fill<T>(
    start: *mut T,
    room: impl TryInto<usize>,
    values: impl IntoIterator<Item = T>,
) -> Result<usize> {
    let mut written = 0;
    for value in values.into_iter().take(room.try_into().unwrap_or(0)) {
        ensure!(!start.is_null(), "the array for the results is null");
        // SAFETY: `written` is below `room`.
        unsafe { start.add(written).write(value) };
        written += 1;
    }
    Ok(written)
}

/// The host's array for new handles, with every element set to null.
///
/// # Safety
/// `start` is null or has room for `room` elements, which nothing else uses for `'a`.
#[inline]
pub unsafe fn cleared<'a, T>(
    start: *mut Option<Box<T>>,
    room: c_int,
) -> Result<&'a mut [Option<Box<T>>]> {
    // SAFETY: The caller promises the room, and `fill` says how much of it is now initialized.
    unsafe {
        match fill(start, room, iter::repeat_with(|| None))? {
            0 => Ok(&mut []),
            len => Ok(slice::from_raw_parts_mut(start, len)),
        }
    }
}
