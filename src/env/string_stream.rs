//! Lists of names.

use std::ffi::{CString, OsStr, c_char};
use std::ptr;

use crate::ffi::Out;

/// Strings that are read one after the other.
pub struct TF_StringStream {
    strings: Vec<CString>,
    next: usize,
}

impl TF_StringStream {
    pub(super) fn of(names: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Box<Self> {
        let strings = names.into_iter().flat_map(|it| CString::new(it.as_ref().as_encoded_bytes()));
        Box::new(Self { strings: strings.collect(), next: 0 })
    }
}

/// Sets `result` to the next string, which the list owns. At the end, sets it to null and returns
/// false.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringStreamNext(
    list: Option<&mut TF_StringStream>,
    result: Out<*const c_char>,
) -> bool {
    let next = list.and_then(|list| list.strings.get(list.next).inspect(|_| list.next += 1));
    result.set(next.map_or(ptr::null(), |string| string.as_ptr())).is_ok() && next.is_some()
}

/// Frees a list and its strings.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StringStreamDone(list: Option<Box<TF_StringStream>>) {
    drop(list);
}
