//! Arrays of tensor handles, on their way in and out.

use std::ffi::c_int;

use weir_core::{Result, ensure};
use weir_tracing::Value;

use crate::eager::c_api::TFE_TensorHandle;
use crate::ffi::{Counted, array, fill};

/// # Safety
/// `start` is null or has `len` elements.
pub unsafe fn read(
    start: *const Counted<TFE_TensorHandle>,
    len: c_int,
    name: &str,
) -> Result<Vec<Value>> {
    // SAFETY: The caller promises the elements.
    let handles = unsafe { array(start, len, name) }?.iter().enumerate();
    handles.map(|(index, handle)| handle.share(&format!("{name}[{index}]"))).collect()
}

/// The host's array for new handles.
pub struct Results {
    start: *mut Counted<TFE_TensorHandle>,
    len: usize,
}

impl Results {
    /// Sets every element to null, so read the inputs first: they may be the same array.
    ///
    /// # Safety
    /// `start` is null or has room for `len` elements, for as long as the result lasts.
    pub unsafe fn cleared(
        start: *mut Counted<TFE_TensorHandle>,
        len: c_int,
        name: &str,
    ) -> Result<Self> {
        ensure!(len >= 0, "{name} cannot have length {len}");
        // SAFETY: The caller promises the room.
        let len = unsafe { fill(start, len, std::iter::repeat_with(|| Counted::NULL)) }?;
        Ok(Self { start, len })
    }

    pub fn give(self, values: impl IntoIterator<Item = Option<Value>>) -> Result<()> {
        let handles = values.into_iter().map(|value| value.map_or(Counted::NULL, Counted::give));
        // SAFETY: The caller of `cleared` promised the room.
        unsafe { fill(self.start, self.len, handles) }.map(drop)
    }
}

/// For a callback to use while `values` last.
pub fn lent<'a>(
    values: impl IntoIterator<Item = Option<&'a Value>>,
) -> Vec<Counted<TFE_TensorHandle>> {
    values.into_iter().map(|value| value.map_or(Counted::NULL, Counted::lend)).collect()
}
