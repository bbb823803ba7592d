//! The devices of a session.

use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::sync::Arc;

use weir::Device;
use weir_core::{Result, error};

use super::session::TF_Session;
use crate::ffi::{Required, Shared, barrier, c_string, catch, count, nth};
use crate::tf_status::TF_Status;

/// A copy of what is known about some devices.
pub struct TF_DeviceList(Vec<Entry>);

struct Entry {
    name: CString,
    kind: CString,
    incarnation: u64,
}

impl TF_DeviceList {
    pub(crate) fn of(devices: &[Arc<Device>]) -> Box<Self> {
        let entry = |device: &Arc<Device>| Entry {
            name: c_string(&device.name.to_string()),
            kind: c_string(device.name.kind.as_deref().unwrap_or_default()),
            incarnation: device.incarnation,
        };
        Box::new(Self(devices.iter().map(entry).collect()))
    }
}

fn entry(list: Option<&TF_DeviceList>, index: c_int) -> Result<&Entry> {
    let entries = &list.required("list")?.0;
    nth(entries, index).ok_or_else(|| {
        error!(InvalidArgument, "index {index} is outside {} devices", entries.len())
    })
}

/// Returns the session's devices, or null on failure. Free them with TF_DeleteDeviceList.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SessionListDevices(
    session: Shared<TF_Session>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_DeviceList>> {
    barrier(status, None, || {
        Ok(Some(TF_DeviceList::of(&session.required("session")?.session.devices()?)))
    })
}

/// Frees a list, and with it the names that it gave out.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteDeviceList(list: Option<Box<TF_DeviceList>>) {
    drop(list);
}

/// Returns the number of devices in the list.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeviceListCount(list: Option<&TF_DeviceList>) -> c_int {
    list.map_or(0, |list| count(list.0.len()))
}

/// Returns a device's full name, which the list owns, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeviceListName(
    list: Option<&TF_DeviceList>,
    index: c_int,
    status: Option<&mut TF_Status>,
) -> *const c_char {
    catch(status, ptr::null(), || Ok(entry(list, index)?.name.as_ptr()))
}

/// Returns a device's type, such as "CPU", which the list owns, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeviceListType(
    list: Option<&TF_DeviceList>,
    index: c_int,
    status: Option<&mut TF_Status>,
) -> *const c_char {
    catch(status, ptr::null(), || Ok(entry(list, index)?.kind.as_ptr()))
}

/// Returns a device's nominal memory, which limits nothing, or -1 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeviceListMemoryBytes(
    list: Option<&TF_DeviceList>,
    index: c_int,
    status: Option<&mut TF_Status>,
) -> i64 {
    catch(status, -1, || entry(list, index).map(|_| Device::MEMORY_BYTES))
}

/// Returns the random number that tells a device from others of its name, or 0 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeviceListIncarnation(
    list: Option<&TF_DeviceList>,
    index: c_int,
    status: Option<&mut TF_Status>,
) -> u64 {
    catch(status, 0, || Ok(entry(list, index)?.incarnation))
}
