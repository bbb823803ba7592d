//! A tensor as the host sees it: bytes at a fixed address, which it may rewrite between calls.

use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use weir_core::{
    ALIGNMENT, Bytes, DType, Dims, Result, Tensor, bail, copy_dims, element_count, ensure, error,
    is_aligned,
};

use super::HostMemory;
use crate::tf_tstring::TF_TString;

pub struct HostTensor {
    pub dtype: DType,
    pub dims: Dims,
    pub data: *mut u8,
    /// The bytes at `data`. The host may ask for more than the elements need.
    pub len: usize,
    /// What keeps `data` alive. For a resource or variant that we made, the value itself.
    memory: Tensor,
    /// How many string cells at `data` are ours to free.
    owned_strings: usize,
    /// Whether the memory is ours and no other handle has shared it.
    exclusive: AtomicBool,
}

impl HostTensor {
    /// `len` bytes of zeros, which are empty strings too.
    #[inline]
    pub fn allocate(dtype: DType, dims: Dims, len: usize) -> Result<Self> {
        let needed = bytes_needed(dtype, &dims)?;
        if dtype.is_plain() && len == needed {
            return Self::expose(Tensor::zeros(dtype, &dims)?);
        }
        ensure!(len >= needed || !dtype.is_plain(), "{len} bytes cannot hold {dtype} {dims:?}");
        let mut tensor = Self::expose(Tensor::zeros(DType::U8, &[len.max(needed)])?)?;
        if dtype == DType::String {
            tensor.owned_strings = element_count(&dims)?;
        }
        (tensor.dtype, tensor.dims) = (dtype, dims);
        Ok(tensor)
    }

    /// Takes over the host's `memory`, or copies it if it holds numbers and is not aligned.
    #[inline]
    pub fn adopt(dtype: DType, dims: Dims, memory: HostMemory) -> Result<Self> {
        Self::adopt_if_aligned(dtype, dims, memory, ALIGNMENT)
    }

    /// Like [`Self::adopt`], for exactly the bytes of some numbers, which need only their own
    /// alignment.
    pub fn borrow(dtype: DType, dims: Dims, memory: HostMemory) -> Result<Self> {
        ensure!(dtype.is_plain(), "only numbers can be borrowed, not a {dtype} tensor");
        let (len, needed) = (memory.as_ref().len(), bytes_needed(dtype, &dims)?);
        ensure!(len == needed, "the data has {len} bytes, but {dtype} {dims:?} has {needed}");
        // No bytes may have no address.
        match needed {
            0 => Self::allocate(dtype, dims, 0),
            _ => Self::adopt_if_aligned(dtype, dims, memory, dtype.width()),
        }
    }

    #[inline]
    fn adopt_if_aligned(
        dtype: DType,
        dims: Dims,
        memory: HostMemory,
        alignment: usize,
    ) -> Result<Self> {
        let (data, len) = (memory.as_ref().as_ptr().cast_mut(), memory.as_ref().len());
        let needed = bytes_needed(dtype, &dims)?;
        if dtype.is_plain() && (len < needed || !data.addr().is_multiple_of(alignment)) {
            let copy = Self::allocate(dtype, dims, len)?;
            // SAFETY: Both have `len` bytes, and the copy's are fresh.
            unsafe { copy.data.copy_from_nonoverlapping(data, len) };
            return Ok(copy);
        }
        let memory = match dtype.is_plain() && len == needed {
            true => Tensor::from_foreign(dtype, &dims, Box::new(memory))?,
            false => Tensor::from_foreign(DType::U8, &[len], Box::new(memory))?,
        };
        Ok(Self::over(dtype, dims, (data, len), memory))
    }

    #[inline]
    fn over(dtype: DType, dims: Dims, (data, len): (*mut u8, usize), memory: Tensor) -> Self {
        let (owned_strings, exclusive) = Default::default();
        Self { dtype, dims, data, len, memory, owned_strings, exclusive }
    }

    /// A handle to the elements of `tensor` where they are.
    #[inline]
    fn in_place(tensor: Tensor) -> Result<Self> {
        let bytes = tensor.bytes().map(|bytes| (bytes.as_ptr().cast_mut(), bytes.len()))?;
        Ok(Self::over(tensor.dtype(), copy_dims(tensor.dims()), bytes, tensor))
    }

    /// Hands `tensor` to the host. Nothing that we do afterwards changes what the host sees.
    #[inline]
    pub fn expose(mut tensor: Tensor) -> Result<Self> {
        let (dtype, dims) = (tensor.dtype(), copy_dims(tensor.dims()));
        let (data, len) = match dtype {
            DType::String => return Self::expose_strings(tensor.elements()?, dims),
            DType::Resource | DType::Variant => (std::ptr::null_mut(), 0),
            _ => (tensor.expose()?, tensor.len() * dtype.width()),
        };
        let mut exposed = Self::over(dtype, dims, (data, len), tensor);
        exposed.exclusive = true.into();
        Ok(exposed)
    }

    /// Like [`Self::expose`], but numbers that the host can already reach stay where they are.
    pub fn share(tensor: Tensor) -> Result<Self> {
        let stays = tensor.dtype().is_plain() && tensor.expose_in_place();
        if stays { Self::in_place(tensor) } else { Self::expose(tensor) }
    }

    /// A plugin's view of `tensor`, which shares its numbers with whoever else has them. The plugin
    /// writes only to a tensor that it was given to fill, and only during its call.
    ///
    /// `wrap` boxes it, so that the usual case is built in place: moving it would cost as much again.
    #[inline]
    pub fn lend<T>(tensor: &Tensor, wrap: impl FnOnce(Self) -> T) -> Result<Box<T>> {
        if !tensor.dtype().is_plain() {
            return Ok(Box::new(wrap(Self::expose(tensor.clone())?)));
        }
        let bytes = tensor.bytes()?;
        if !is_aligned(bytes) {
            return Ok(Box::new(wrap(Self::in_place(tensor.copy()?)?)));
        }
        let (place, bytes) = (Box::new_uninit(), (bytes.as_ptr().cast_mut(), bytes.len()));
        let lent = Self::over(tensor.dtype(), copy_dims(tensor.dims()), bytes, tensor.clone());
        Ok(Box::write(place, wrap(lent)))
    }

    /// Another handle to the same bytes. The string cells among them stay this one's to free.
    pub fn alias(&self) -> Self {
        self.exclusive.store(false, Relaxed);
        Self::over(self.dtype, self.dims.clone(), (self.data, self.len), self.memory.clone())
    }

    /// A tensor that has no bytes for the host to see.
    pub fn out_of_reach(tensor: Tensor) -> Self {
        Self::over(tensor.dtype(), copy_dims(tensor.dims()), (std::ptr::null_mut(), 0), tensor)
    }

    fn expose_strings(strings: &[Bytes], dims: Dims) -> Result<Self> {
        let mut tensor = Self::allocate(DType::String, dims, 0)?;
        for (cell, string) in tensor.owned_cells().iter_mut().zip(strings) {
            *cell = TF_TString::copy_of(string)?;
        }
        Ok(tensor)
    }

    /// The elements as they are now. Numbers stay in the host's reach: see `Tensor::into_private`.
    #[inline]
    pub fn value(&self) -> Result<Tensor> {
        self.lent_value().cloned().map_or_else(|| self.reinterpret(), Ok)
    }

    /// Like [`Self::value`], if nothing needs converting.
    #[inline]
    pub fn lent_value(&self) -> Option<&Tensor> {
        // A loop, since a call of `memcmp` costs more than comparing a few sizes.
        let is_same = self.memory.dtype() == self.dtype && self.memory.dims().iter().eq(&self.dims);
        is_same.then_some(&self.memory)
    }

    /// Like [`Self::value`], for a holder that outlasts the call.
    pub fn shared_value(&self) -> Result<Tensor> {
        self.exclusive.store(false, Relaxed);
        self.value()
    }

    fn reinterpret(&self) -> Result<Tensor> {
        let Self { dtype, dims, len, memory, .. } = self;
        let needed = bytes_needed(*dtype, dims)?;
        ensure!(needed <= *len, "a tensor's {len} bytes cannot hold {dtype} {dims:?}");
        match dtype {
            _ if memory.dtype() == *dtype => memory.view(0, dims),
            DType::String => {
                let mut strings = Tensor::zeros(DType::String, dims)?;
                // SAFETY: There are `needed` bytes, and the host has filled them with cells.
                let cells = unsafe { slice::from_raw_parts(self.data.cast(), strings.len()) };
                for (string, cell) in strings.elements_mut::<Bytes>()?.iter_mut().zip(cells) {
                    let bytes = TF_TString::bytes(cell);
                    // SAFETY: The pointer and length are those of a slice.
                    *string = unsafe { super::bytes(bytes.as_ptr().cast(), bytes.len(), "") }?;
                }
                Ok(strings)
            }
            _ if dtype.is_plain() => {
                let all = memory.bitcast(DType::U8, &[memory.bytes()?.len()])?;
                all.view(0, &[needed])?.bitcast(*dtype, dims)
            }
            _ => bail!(InvalidArgument, "a {dtype} tensor cannot be made of the caller's bytes"),
        }
    }

    /// Another handle to the same bytes, as elements of another type.
    pub fn bitcast(&self, dtype: DType, dims: Dims) -> Result<Self> {
        let from = (self.dtype, &self.dims);
        let fits = dtype.is_plain()
            && self.memory.device_memory().is_none()
            && self.dtype.is_plain()
            && bytes_needed(dtype, &dims)? == bytes_needed(self.dtype, &self.dims)?;
        ensure!(fits, "cannot view {} {:?} as {dtype} {dims:?}", from.0, from.1);
        let mut alias = self.alias();
        (alias.dtype, alias.dims) = (dtype, dims);
        Ok(alias)
    }

    pub fn is_exclusive(&self) -> bool {
        self.exclusive.load(Relaxed)
    }

    /// Whether dropping this may drop a resource or variant, and so take locks.
    #[inline]
    pub fn holds_objects(&self) -> bool {
        !self.memory.dtype().is_plain()
    }

    fn owned_cells(&mut self) -> &mut [TF_TString] {
        // SAFETY: `allocate` made room for this many cells at `data`, and zeros are valid cells.
        unsafe { slice::from_raw_parts_mut(self.data.cast(), self.owned_strings) }
    }
}

impl Drop for HostTensor {
    #[inline]
    fn drop(&mut self) {
        if self.owned_strings > 0 {
            self.owned_cells().iter_mut().for_each(TF_TString::clear);
        }
    }
}

#[inline]
fn bytes_needed(dtype: DType, dims: &[usize]) -> Result<usize> {
    let width = if dtype == DType::String { size_of::<TF_TString>() } else { dtype.width() };
    let bytes = element_count(dims)?.checked_mul(width);
    bytes.ok_or_else(|| error!(InvalidArgument, "shape {dims:?} has too many elements"))
}
