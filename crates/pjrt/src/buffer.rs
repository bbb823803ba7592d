//! Elements in a device's memory.

use std::ffi::{c_int, c_void};

use smallvec::SmallVec;
use weir_core::{DType, DeviceMemory, Dims, Result, Tensor, ensure, error};

use crate::plugin::lent;
use crate::table::{
    DestroyBuffer, DeviceOf, Dimensions, Download, ElementType, Layout, Object, Upload,
};
use crate::{Client, Device};

/// In the order of PJRT's numbers for them, which start at 1.
const TYPES: [DType; 15] = {
    use DType::*;
    [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, BF16, Complex64, Complex128]
};

/// Whether a buffer can have elements of this type.
pub fn supports(dtype: DType) -> bool {
    TYPES.contains(&dtype)
}

/// Its elements never change.
pub struct Buffer {
    pub(crate) device: Device,
    pub(crate) object: Object,
}

// SAFETY: PJRT's buffers may be used from any thread, and by several at once.
unsafe impl Send for Buffer {}
// SAFETY: As above.
unsafe impl Sync for Buffer {}

impl Device {
    /// Copies the elements of `tensor` here.
    pub fn upload(self, tensor: &Tensor) -> Result<Buffer> {
        let dtype = tensor.dtype();
        let position = TYPES.iter().position(|&known| known == dtype);
        let position = position.ok_or_else(|| error!(Unimplemented, "PJRT has no {dtype}"))?;
        let dims: SmallVec<[i64; 8]> = tensor.dims().iter().map(|&size| size as i64).collect();
        let arguments = Upload {
            client: self.client.object,
            data: tensor.bytes()?.as_ptr(),
            element_type: position as c_int + 1,
            dims: dims.as_ptr(),
            rank: dims.len(),
            device: self.object(),
            ..Upload::new()
        };
        // SAFETY: The tensor has the bytes of this type and shape, and is borrowed until the event
        // says that they have been read.
        unsafe {
            let Upload { buffer, done, .. } = self.client.plugin.call(arguments)?;
            let buffer = Buffer { device: self, object: buffer };
            self.client.plugin.finish(done).map(|()| buffer)
        }
    }
}

impl Buffer {
    /// Takes over a `PJRT_Buffer` of this type and shape. On failure it is still the caller's.
    ///
    /// # Safety
    /// `buffer` is a live buffer of `client`'s plugin, and nothing else will destroy it.
    pub unsafe fn adopt(
        client: &'static Client,
        buffer: *mut c_void,
        dtype: DType,
        dims: &[usize],
    ) -> Result<Self> {
        // SAFETY: The caller vouches for the buffer.
        let (number, device, given) = unsafe {
            let described = client.plugin.call(ElementType { buffer, ..ElementType::new() })?;
            let placed = client.plugin.call(DeviceOf { buffer, ..DeviceOf::new() })?;
            (described.element_type, placed.device, dimensions(client, buffer)?)
        };
        let held = TYPES.get((number as usize).wrapping_sub(1)).copied().unwrap_or_default();
        let fits = held == dtype && *given == *dims;
        ensure!(fits, "the buffer holds {held} {given:?}, but the tensor is {dtype} {dims:?}");
        let device = client.devices().find(|known| known.object() == device);
        let foreign = || error!(InvalidArgument, "the buffer is not of the device type's client");
        Ok(Self { device: device.ok_or_else(foreign)?, object: buffer })
    }

    #[inline]
    pub fn device(&self) -> Device {
        self.device
    }

    /// The `PJRT_Buffer`, which this still owns.
    pub fn as_ptr(&self) -> *mut c_void {
        self.object
    }
}

/// # Safety
/// `buffer` is a live buffer of `client`'s plugin.
unsafe fn dimensions(client: &Client, buffer: Object) -> Result<Dims> {
    // SAFETY: The caller vouches for the buffer, which owns the list that is copied.
    let dims = unsafe {
        let answer = client.plugin.call(Dimensions { buffer, ..Dimensions::new() })?;
        lent(answer.dims, answer.rank)
    };
    Ok(dims.iter().map(|&size| size as usize).collect())
}

impl DeviceMemory for Buffer {
    fn read(&self, rank: usize, into: &mut [u8]) -> Result<()> {
        if into.is_empty() {
            return Ok(());
        }
        // A device may keep the axes in any order, so ours is spelled out.
        let order: SmallVec<[i64; 8]> = (0..rank as i64).rev().collect();
        let inner_size = 7 * size_of::<usize>();
        let mut layout =
            Layout { inner_size, minor_to_major: order.as_ptr(), rank, ..Layout::new() };
        let (buffer, data, len) = (self.object, into.as_mut_ptr(), into.len());
        let plugin = self.device.client.plugin;
        // SAFETY: The plugin refuses room that is too small, and `into` is borrowed until the event
        // says that it has been filled.
        unsafe {
            let layout = &raw mut layout;
            plugin.finish(
                plugin.call(Download { buffer, layout, data, len, ..Download::new() })?.done,
            )
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let arguments = DestroyBuffer { buffer: self.object, ..DestroyBuffer::new() };
        // SAFETY: The buffer is ours, and is not used again.
        _ = unsafe { self.device.client.plugin.call(arguments) };
    }
}
