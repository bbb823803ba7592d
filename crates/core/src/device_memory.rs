//! Elements that a device holds. They come to the host when something there first reads them.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use crate::storage::{aligned, zeroed_words};
use crate::{DType, Dims, Error, Result, copy_dims};

/// Plain elements in a device's memory, which never change.
pub trait DeviceMemory: Any + Send + Sync {
    /// Copies the elements of a tensor of this rank, in row-major order.
    fn read(&self, rank: usize, into: &mut [u8]) -> Result<()>;
}

pub(crate) struct Resident {
    memory: Arc<dyn DeviceMemory>,
    dtype: DType,
    dims: Dims,
    /// Laid out as any large storage is.
    copy: OnceLock<Result<Vec<u64>>>,
}

impl Resident {
    pub fn new(dtype: DType, dims: &[usize], memory: Arc<dyn DeviceMemory>) -> Self {
        Self { memory, dtype, dims: copy_dims(dims), copy: OnceLock::new() }
    }

    /// The memory, if it holds a tensor of just this type and shape.
    pub fn memory(&self, dtype: DType, dims: &[usize]) -> Option<&Arc<dyn DeviceMemory>> {
        (self.dtype == dtype && *self.dims == *dims).then_some(&self.memory)
    }

    #[cold]
    pub fn on_host(&self) -> Result<&[u64], &Error> {
        let fetch = || {
            let (count, width) = (self.dims.iter().product(), self.dtype.width());
            let mut words = zeroed_words(count, width)?;
            let bytes = aligned(&words, 0..count * width);
            self.memory.read(self.dims.len(), &mut bytemuck::cast_slice_mut(&mut words)[bytes])?;
            Ok(words)
        };
        self.copy.get_or_init(fetch).as_deref()
    }

    /// The host's copy itself, if there can be one.
    pub fn take_copy(&mut self) -> Option<Vec<u64>> {
        self.on_host().ok()?;
        self.copy.take()?.ok()
    }
}
