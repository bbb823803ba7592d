//! A plugin's hold on its devices.

use std::ffi::c_void;

use weir_core::Result;

use crate::Plugin;
use crate::plugin::lent;
use crate::table::{AddressableDevices, CreateClient, NamedValue, Object, PlatformName};

pub struct Client {
    pub(crate) plugin: &'static Plugin,
    pub(crate) object: Object,
    pub(crate) devices: Vec<Object>,
    platform: String,
}

// SAFETY: PJRT's clients and devices may be used from any thread, and by several at once.
unsafe impl Send for Client {}
// SAFETY: As above.
unsafe impl Sync for Client {}

/// One of the devices that a client can address.
#[derive(Clone, Copy)]
pub struct Device {
    pub(crate) client: &'static Client,
    pub(crate) index: usize,
}

impl Client {
    pub fn new(plugin: &'static Plugin, options: &[NamedValue]) -> Result<&'static Self> {
        let (options, option_count) = (options.as_ptr(), options.len());
        // SAFETY: Safe code can only make options whose names are static. The client is never
        // destroyed, and it owns the two lists that are copied.
        let (object, platform, devices) = unsafe {
            let client =
                plugin.call(CreateClient { options, option_count, ..CreateClient::new() })?.client;
            let name = plugin.call(PlatformName { client, ..PlatformName::new() })?;
            let list = plugin.call(AddressableDevices { client, ..AddressableDevices::new() })?;
            (client, lent(name.text, name.len), lent(list.devices, list.count).to_vec())
        };
        let platform = String::from_utf8_lossy(platform).into_owned();
        Ok(Box::leak(Box::new(Self { plugin, object, devices, platform })))
    }

    /// Such as `cpu` or `cuda`.
    pub fn platform(&self) -> &str {
        &self.platform
    }

    pub fn devices(&'static self) -> impl Iterator<Item = Device> {
        (0..self.devices.len()).map(move |index| Device { client: self, index })
    }

    /// The `PJRT_Client`.
    pub fn as_ptr(&self) -> *mut c_void {
        self.object
    }
}

impl Device {
    /// See [`Plugin::is_alive`].
    #[inline]
    pub fn is_alive(self) -> bool {
        self.client.plugin.is_alive()
    }

    #[inline]
    pub(crate) fn object(self) -> Object {
        self.client.devices[self.index]
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.client, other.client) && self.index == other.index
    }
}
