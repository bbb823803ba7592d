//! The memory behind tensors.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::device_memory::Resident;
use crate::fallible::attempt;
use crate::{DType, Error, Object, Result, bail, try_filled};

/// Every allocation of plain elements starts on a multiple of this.
pub const ALIGNMENT: usize = 64;
/// Up to this many bytes of plain elements all get room for this many, so any fits any.
pub const SMALL_BYTES: usize = 64;

/// Whether `bytes` start on a multiple of [`ALIGNMENT`]. A view or the host's memory may not, but
/// plugins count on it, as TensorFlow's own kernels do.
#[inline]
pub fn is_aligned(bytes: &[u8]) -> bool {
    bytes.as_ptr().addr().is_multiple_of(ALIGNMENT)
}

/// The aligned bytes of `words`, which are `ALIGNMENT` more than the elements need.
#[inline]
pub(crate) fn aligned(words: &[u64], bytes: Range<usize>) -> Range<usize> {
    let start = words.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    start + bytes.start..start + bytes.end
}

/// Aligning by hand keeps to `calloc`, which leaves fresh pages untouched.
pub(crate) fn zeroed_words(count: usize, width: usize) -> Result<Vec<u64>> {
    let words = count.saturating_mul(width).saturating_add(ALIGNMENT).div_ceil(8);
    let mut words = attempt(count, width, || bytemuck::try_zeroed_vec(words).ok())?;
    weir_kernels::prefer_huge_pages(&mut words);
    Ok(words)
}

pub enum Slice<'a> {
    Plain(&'a [u8]),
    Strings(&'a [Bytes]),
    Objects(&'a [Object]),
    /// A device holds the elements, and this is why they could not be fetched.
    Lost(&'a Error),
}

pub enum SliceMut<'a> {
    Plain(&'a mut [u8]),
    Strings(&'a mut [Bytes]),
    Objects(&'a mut [Object]),
}

enum Memory {
    /// Few plain elements need no allocation of their own.
    Small([u64; (SMALL_BYTES + ALIGNMENT) / 8]),
    Large(Vec<u64>),
    Foreign(Box<dyn AsRef<[u8]> + Send + Sync>),
    Device(Box<Resident>),
    Strings(Vec<Bytes>),
    Objects(Vec<Object>),
}

pub struct Storage {
    memory: Memory,
    /// Whether the host knows the address, and so may rewrite the elements between calls.
    exposed: AtomicBool,
    /// What has been computed from the elements and stays true until they are written.
    pub derived: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Storage {
    #[inline]
    fn new(memory: Memory) -> Self {
        let exposed = matches!(memory, Memory::Foreign(_)).into();
        Self { memory, exposed, derived: Mutex::default() }
    }

    /// Room for `count` zeros, empty strings or empty objects.
    pub fn zeroed(dtype: DType, count: usize) -> Result<triomphe::Arc<Self>> {
        let memory = match dtype {
            DType::Invalid => bail!(InvalidArgument, "a tensor needs a data type"),
            DType::String => Memory::Strings(try_filled(Bytes::new(), count)?),
            DType::Resource | DType::Variant => {
                Memory::Objects(try_filled(Object::default(), count)?)
            }
            _ if count.saturating_mul(dtype.width()) <= SMALL_BYTES => return Ok(Self::small()),
            _ => Memory::Large(zeroed_words(count, dtype.width())?),
        };
        Ok(Self::new(memory).into())
    }

    /// Room for [`SMALL_BYTES`] zeros.
    pub fn small() -> triomphe::Arc<Self> {
        Self::new(Memory::Small([0; _])).into()
    }

    pub fn strings(cells: Vec<Bytes>) -> Self {
        Self::new(Memory::Strings(cells))
    }

    pub fn foreign(memory: Box<dyn AsRef<[u8]> + Send + Sync>) -> Self {
        Self::new(Memory::Foreign(memory))
    }

    pub(crate) fn on_device(resident: Resident) -> Self {
        Self::new(Memory::Device(Box::new(resident)))
    }

    /// What a device holds, unless the host may have rewritten its own copy.
    #[inline]
    pub(crate) fn resident(&self) -> Option<&Resident> {
        let Memory::Device(resident) = &self.memory else { return None };
        (!self.is_exposed()).then_some(resident)
    }

    /// Lets go of a device's memory, and keeps the host's copy of it in its place.
    #[cold]
    fn come_to_host(&mut self) -> Option<()> {
        if let Memory::Device(resident) = &mut self.memory {
            self.memory = Memory::Large(resident.take_copy()?);
        }
        Some(())
    }

    #[inline]
    pub fn is_exposed(&self) -> bool {
        self.exposed.load(Relaxed)
    }

    pub fn expose(&self) {
        self.exposed.store(true, Relaxed);
    }

    /// The host's own memory stays exposed.
    pub fn reclaim(&mut self) {
        if let Memory::Device(_) = self.memory {
            self.come_to_host();
        }
        self.exposed = matches!(self.memory, Memory::Foreign(_)).into();
        self.forget_derived();
    }

    /// How many bytes of plain elements fit, if the memory is ours to reuse.
    #[inline]
    pub fn reusable_bytes(&self) -> Option<usize> {
        match &self.memory {
            _ if self.is_exposed() => None,
            Memory::Small(_) => Some(SMALL_BYTES),
            Memory::Large(words) => Some(words.len() * 8 - ALIGNMENT),
            _ => None,
        }
    }

    /// The elements in `range`, each `width` bytes wide if they are plain.
    #[inline]
    pub fn slice(&self, range: Range<usize>, width: usize) -> Slice<'_> {
        let bytes = range.start * width..range.end * width;
        let words = match &self.memory {
            Memory::Small(words) => &words[..],
            Memory::Large(words) => words,
            Memory::Foreign(memory) => return Slice::Plain(&(**memory).as_ref()[bytes]),
            Memory::Device(resident) => match resident.on_host() {
                Ok(words) => words,
                Err(error) => return Slice::Lost(error),
            },
            Memory::Strings(cells) => return Slice::Strings(&cells[range]),
            Memory::Objects(cells) => return Slice::Objects(&cells[range]),
        };
        Slice::Plain(&bytemuck::cast_slice(words)[aligned(words, bytes)])
    }

    /// Like [`Self::slice`]. Foreign memory is never written.
    #[inline]
    pub fn slice_mut(&mut self, range: Range<usize>, width: usize) -> Option<SliceMut<'_>> {
        self.forget_derived();
        if let Memory::Device(_) = self.memory {
            self.come_to_host()?;
        }
        let words = match &mut self.memory {
            Memory::Small(words) => &mut words[..],
            Memory::Large(words) => words,
            Memory::Foreign(_) | Memory::Device(_) => return None,
            Memory::Strings(cells) => return Some(SliceMut::Strings(&mut cells[range])),
            Memory::Objects(cells) => return Some(SliceMut::Objects(&mut cells[range])),
        };
        let bytes = aligned(words, range.start * width..range.end * width);
        Some(SliceMut::Plain(&mut bytemuck::cast_slice_mut(words)[bytes]))
    }

    #[inline]
    pub fn forget_derived(&mut self) {
        // Nearly always so, and then the loop that drops them is not worth a call.
        if !self.derived.get_mut().is_empty() {
            self.derived.get_mut().clear();
        }
    }
}
