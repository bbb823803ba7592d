//! A typed, shaped view of shared storage.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::device_memory::Resident;
use crate::storage::{Slice, SliceMut, Storage};
use crate::{
    Cell, DType, DeviceMemory, Dims, Element, Error, Object, Opaque, Result, bail, copy_dims,
    element_count, ensure, error, with_cell,
};

/// Elements in row-major order. Clones share them, and writing copies them first if they are shared.
pub struct Tensor {
    pub(crate) storage: triomphe::Arc<Storage>,
    dims: Dims,
    /// Where the elements begin in `storage`, counted in elements.
    offset: usize,
    len: usize,
    dtype: DType,
}

impl Clone for Tensor {
    #[inline]
    fn clone(&self) -> Self {
        Self { storage: self.storage.clone(), dims: copy_dims(&self.dims), ..*self }
    }
}

/// Making tensors.
impl Tensor {
    /// `storage` must have room for `len` elements, the product of `dims`.
    #[inline]
    pub(crate) fn over(
        storage: triomphe::Arc<Storage>,
        dtype: DType,
        dims: &[usize],
        len: usize,
    ) -> Self {
        Self { storage, dims: copy_dims(dims), offset: 0, len, dtype }
    }

    pub fn zeros(dtype: DType, dims: &[usize]) -> Result<Self> {
        let len = element_count(dims)?;
        Ok(Self::over(Storage::zeroed(dtype, len)?, dtype, dims, len))
    }

    pub fn new<T: Element>(dims: &[usize], elements: &[T]) -> Result<Self> {
        let given = elements.len();
        ensure!(element_count(dims)? == given, "{given} elements do not fill shape {dims:?}");
        let mut tensor = Self::zeros(T::DTYPE, dims)?;
        tensor.elements_mut()?.clone_from_slice(elements);
        Ok(tensor)
    }

    pub fn scalar<T: Element>(element: T) -> Result<Self> {
        Self::new(&[], &[element])
    }

    /// A vector that takes over `strings`, which spares it filling and then replacing empty ones.
    pub fn from_strings(strings: Vec<Bytes>) -> Self {
        let len = strings.len();
        Self::over(Storage::strings(strings).into(), DType::String, &[len], len)
    }

    /// An int32 or int64 tensor.
    pub fn from_ints(dtype: DType, dims: &[usize], ints: &[i64]) -> Result<Self> {
        if dtype == DType::I64 {
            return Self::new(dims, ints);
        }
        ensure!(dtype == DType::I32, "expected type int32 or int64, but got {dtype}");
        let narrow = ints.iter().map(|&int| {
            i32::try_from(int).map_err(|_| error!(InvalidArgument, "{int} does not fit in int32"))
        });
        Self::new(dims, &narrow.collect::<Result<SmallVec<[i32; 8]>>>()?)
    }

    /// A resource or variant scalar.
    pub fn from_object<T: Opaque>(dtype: DType, value: Arc<T>) -> Result<Self> {
        let mut tensor = Self::zeros(dtype, &[])?;
        tensor.cells_mut()?[0] = Object::new(value);
        Ok(tensor)
    }

    /// Adopts the host's `memory` without a copy. It is never written.
    pub fn from_foreign(
        dtype: DType,
        dims: &[usize],
        memory: Box<dyn AsRef<[u8]> + Send + Sync>,
    ) -> Result<Self> {
        let len = element_count(dims)?;
        let (width, bytes) = (dtype.width(), (*memory).as_ref());
        ensure!(dtype.is_plain(), "a {dtype} tensor cannot be made of plain bytes");
        ensure!(bytes.as_ptr().addr().is_multiple_of(width), "the memory is not aligned");
        ensure!(bytes.len() / width >= len, "{} bytes do not fill {dtype} {dims:?}", bytes.len());
        Ok(Self::over(Storage::foreign(memory).into(), dtype, dims, len))
    }

    /// Plain elements that a device holds. Reading or writing them fetches them first.
    pub fn on_device(dtype: DType, dims: &[usize], memory: Arc<dyn DeviceMemory>) -> Result<Self> {
        ensure!(dtype.is_plain(), "a device cannot hold a {dtype} tensor");
        let storage = Storage::on_device(Resident::new(dtype, dims, memory));
        Ok(Self::over(storage.into(), dtype, dims, element_count(dims)?))
    }

    /// The same elements in fresh storage.
    pub fn copy(&self) -> Result<Self> {
        let mut copy = Self::zeros(self.dtype, &self.dims)?;
        copy.copy_from(self)?;
        Ok(copy)
    }
}

/// Reading and writing elements.
impl Tensor {
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes of its numbers or strings. Resources and variants count as none.
    pub fn byte_size(&self) -> usize {
        match self.dtype {
            DType::String => self.cells().map_or(0, |all| all.iter().map(Bytes::len).sum()),
            dtype => self.len * dtype.width(),
        }
    }

    /// The dimensions of a tensor that must have rank `N`.
    pub fn with_rank<const N: usize>(&self) -> Result<[usize; N]> {
        let dims = self.dims();
        dims.try_into().map_err(|_| error!(InvalidArgument, "shape {dims:?} must have rank {N}"))
    }

    #[inline]
    pub fn elements<T: Element>(&self) -> Result<&[T]> {
        self.expect(T::DTYPE)?;
        self.cells()
    }

    #[inline]
    pub fn elements_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        self.expect(T::DTYPE)?;
        self.cells_mut()
    }

    /// The elements as any type of their layout, for code that only moves them.
    #[inline]
    pub fn cells<T: Cell>(&self) -> Result<&[T]> {
        T::view(self.dtype, self.slice()).ok_or_else(|| self.unreadable(type_name::<T>()))
    }

    #[inline]
    pub fn cells_mut<T: Cell>(&mut self) -> Result<&mut [T]> {
        let dtype = self.dtype;
        T::view_mut(dtype, self.slice_mut()?).ok_or_else(|| wrong_layout(dtype, type_name::<T>()))
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        let Slice::Plain(bytes) = self.slice() else { return Err(self.unreadable("bytes")) };
        Ok(bytes)
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        let dtype = self.dtype;
        let SliceMut::Plain(bytes) = self.slice_mut()? else {
            return Err(wrong_layout(dtype, "bytes"));
        };
        Ok(bytes)
    }

    /// The only element, whatever the rank.
    #[inline]
    pub fn item<T: Element>(&self) -> Result<&T> {
        self.only(self.elements()?)
    }

    /// What the only element of a resource or variant tensor holds.
    #[inline]
    pub fn object<T: Opaque>(&self) -> Result<&T> {
        self.only(self.cells::<Object>()?)?.get()
    }

    /// Like [`Self::object`], copying the value first if it is shared.
    pub fn object_mut<T: Opaque + Clone>(&mut self) -> Result<&mut T> {
        self.object::<T>()?;
        self.cells_mut::<Object>()?[0].make_mut()
    }

    /// The elements of an int32 or int64 tensor, for small ones such as shapes and axes.
    pub fn to_ints(&self) -> Result<SmallVec<[i64; 8]>> {
        match self.dtype {
            DType::I32 => Ok(self.cells::<i32>()?.iter().map(|&int| int.into()).collect()),
            DType::I64 => Ok(SmallVec::from_slice(self.cells()?)),
            other => bail!(InvalidArgument, "expected type int32 or int64, but got {other}"),
        }
    }

    /// The only element of an int32 or int64 tensor.
    pub fn to_int(&self) -> Result<i64> {
        match self.dtype {
            DType::I32 => self.item::<i32>().map(|&int| int.into()),
            _ => self.item().copied(),
        }
    }

    /// The shape that this int32 or int64 vector spells.
    pub fn to_dims(&self) -> Result<Dims> {
        ensure!(self.rank() <= 1, "a shape must be a vector, but has shape {:?}", self.dims());
        let size = |&size: &i64| {
            usize::try_from(size)
                .map_err(|_| error!(InvalidArgument, "a dimension cannot have size {size}"))
        };
        let dims: Dims = self.to_ints()?.iter().map(size).collect::<Result<_>>()?;
        element_count(&dims)?;
        Ok(dims)
    }

    /// Overwrites the elements with those of `source`, which has the same type and count.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        source.expect(self.dtype)?;
        ensure!(source.len == self.len, "cannot copy {:?} into {:?}", source.dims(), self.dims());
        with_cell!(self.dtype, T => self.cells_mut::<T>()?.clone_from_slice(source.cells()?));
        Ok(())
    }

    #[inline]
    fn expect(&self, dtype: DType) -> Result<()> {
        ensure!(self.dtype == dtype, "expected a tensor of type {dtype}, but got {}", self.dtype);
        Ok(())
    }

    #[inline]
    fn only<'a, T>(&self, cells: &'a [T]) -> Result<&'a T> {
        ensure!(cells.len() == 1, "expected a scalar, but got shape {:?}", self.dims());
        Ok(&cells[0])
    }

    #[inline]
    fn slice(&self) -> Slice<'_> {
        self.storage.slice(self.offset..self.offset + self.len, self.dtype.width())
    }

    #[inline]
    fn slice_mut(&mut self) -> Result<SliceMut<'_>> {
        if !self.is_writable() {
            self.unshare()?;
        }
        let (range, width) = (self.offset..self.offset + self.len, self.dtype.width());
        triomphe::Arc::get_mut(&mut self.storage)
            .and_then(|storage| storage.slice_mut(range, width))
            .ok_or_else(|| error!(Internal, "a tensor's elements could not be made writable"))
    }

    #[cold]
    fn unreadable(&self, wanted: &str) -> Error {
        match self.slice() {
            Slice::Lost(error) => error.clone(),
            _ => wrong_layout(self.dtype, wanted),
        }
    }

    #[cold]
    fn unshare(&mut self) -> Result<()> {
        *self = self.copy()?;
        Ok(())
    }
}

/// Other views of the same storage.
impl Tensor {
    #[inline]
    pub fn reshaped(mut self, dims: &[usize]) -> Result<Self> {
        let fits = element_count(dims)? == self.len;
        ensure!(fits, "cannot reshape {:?} ({} elements) to {dims:?}", self.dims(), self.len);
        self.dims = copy_dims(dims);
        Ok(self)
    }

    /// The run of elements that begins at `start`, with shape `dims`.
    pub fn view(&self, start: usize, dims: &[usize]) -> Result<Self> {
        let len = element_count(dims)?;
        let fits = start <= self.len && len <= self.len - start;
        ensure!(fits, "{len} elements from {start} lie outside shape {:?}", self.dims());
        let view = Self::over(self.storage.clone(), self.dtype, dims, len);
        Ok(Self { offset: self.offset + start, ..view })
    }

    /// The same bytes as elements of another plain type.
    pub fn bitcast(&self, dtype: DType, dims: &[usize]) -> Result<Self> {
        let (len, bytes) = (element_count(dims)?, self.bytes()?.len());
        let fits = dtype.is_plain() && len.checked_mul(dtype.width()) == Some(bytes);
        ensure!(fits, "cannot view {} {:?} as {dtype} {dims:?}", self.dtype, self.dims());
        let aligned =
            self.offset == 0 && self.bytes()?.as_ptr().addr().is_multiple_of(dtype.width());
        let storage = if aligned { self.storage.clone() } else { self.copy()?.storage };
        Ok(Self::over(storage, dtype, dims, len))
    }
}

/// Who else can see the storage.
impl Tensor {
    /// Whether writing needs no copy.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.storage.is_unique() && !self.storage.is_exposed()
    }

    /// Whether the host knows the address of the elements, so that nothing may be cached on them.
    pub fn is_exposed(&self) -> bool {
        self.storage.is_exposed()
    }

    /// The device's memory that holds just this tensor, if any does.
    #[inline]
    pub fn device_memory(&self) -> Option<&Arc<dyn DeviceMemory>> {
        self.storage.resident()?.memory(self.dtype, &self.dims)
    }

    /// The tensor in a form that may outlive the call: the host can refill or free exposed storage.
    pub fn into_private(self) -> Result<Self> {
        if self.storage.is_exposed() { self.copy() } else { Ok(self) }
    }

    /// Readies plain elements for the host and returns their aligned address. Nothing else
    /// shares them at this point, and no kernel writes to them afterwards.
    #[inline]
    pub fn expose(&mut self) -> Result<*mut u8> {
        if self.offset != 0 {
            self.unshare()?;
        }
        let address = self.bytes_mut()?.as_mut_ptr();
        self.storage.expose();
        Ok(address)
    }

    /// Like [`Self::expose`] where that needs no copy. Says whether the host may now have the address.
    pub fn expose_in_place(&self) -> bool {
        if self.offset == 0 && self.storage.is_unique() {
            self.storage.expose();
        }
        self.storage.is_exposed()
    }

    /// Takes back storage of ours that the host can no longer reach, because nothing else shares it.
    #[inline]
    pub fn reclaim(&mut self) {
        if self.storage.is_exposed()
            && let Some(storage) = triomphe::Arc::get_mut(&mut self.storage)
        {
            storage.reclaim();
        }
    }

    /// Remembers what `derive` makes of the elements for as long as they last unchanged, so that
    /// every user of these weights shares one packed form. `recipe` tells such forms apart.
    pub fn derived<R, T>(&self, recipe: R, derive: impl FnOnce() -> Result<T>) -> Result<Arc<T>>
    where
        R: PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        type Entry<R, T> = ((R, DType, Dims, usize), Arc<T>);
        if self.storage.is_exposed() {
            return derive().map(Arc::new);
        }
        let key = (recipe, self.dtype, self.dims.clone(), self.offset);
        let find = |entry: &Arc<dyn Any + Send + Sync>| {
            let (known, value) = entry.downcast_ref::<Entry<R, T>>()?;
            (*known == key).then(|| value.clone())
        };
        let mut entries = self.storage.derived.lock();
        if let Some(value) = entries.iter().find_map(find) {
            return Ok(value);
        }
        let value = Arc::new(derive()?);
        entries.push(Arc::new((key, value.clone())));
        Ok(value)
    }
}

#[cold]
fn wrong_layout(dtype: DType, wanted: &str) -> Error {
    error!(InvalidArgument, "a {dtype} tensor cannot be read as {wanted}")
}

/// Equal type, shape and bits. Resources and variants equal nothing.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        (self.dtype, &self.dims) == (other.dtype, &other.dims)
            && match (self.slice(), other.slice()) {
                (Slice::Plain(a), Slice::Plain(b)) => a == b,
                (Slice::Strings(a), Slice::Strings(b)) => a == b,
                _ => false,
            }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?}", self.dtype, self.dims())?;
        let shown = ..self.len.min(8);
        crate::with_element!(self.dtype, T in [f32, f64, i32, i64, crate::Bool, Bytes] => {
            self.elements::<T>().map(|elements| write!(formatter, " {:?}", &elements[shown]))
        })
        .unwrap_or(Ok(()))
    }
}
