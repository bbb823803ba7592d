//! Checks and copies the tables that a plugin offers.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{MaybeUninit, offset_of};

use weir_core::{Result, ResultExt, bail, ensure, error, log};
use weir_io::files;

use super::filesystem_interface::{
    TF_FilesystemOps, TF_FilesystemPluginInfo, TF_FilesystemPluginOps, TF_RandomAccessFileOps,
    TF_WritableFileOps,
};
use super::plugin::Plugin;
use crate::ffi::array;

/// The bytes on which both layouts of the table agree. Under the same ABI number, older headers
/// have six entries for transactions ahead of those for settings. We call neither kind.
const COMMON_BYTES: usize = offset_of!(TF_FilesystemOps, get_filesystem_configuration);

pub type Free = unsafe extern "C" fn(*mut c_void);

/// What a plugin has for one scheme. Entries that it lacks are null.
pub struct Tables {
    pub paths: TF_FilesystemOps,
    pub reading: TF_RandomAccessFileOps,
    pub writing: TF_WritableFileOps,
    pub free: Free,
}

/// Registers each scheme that it can, and returns the first refusal.
///
/// # Safety
/// `describe` and all that it offers keep to the interface.
pub unsafe fn register_all(
    describe: unsafe extern "C" fn(*mut TF_FilesystemPluginInfo),
) -> Result<()> {
    let mut info = TF_FilesystemPluginInfo::default();
    // SAFETY: The caller vouches for the function.
    unsafe { describe(&mut info) };
    let Some(free) = info.plugin_memory_free else {
        bail!(FailedPrecondition, "the plugin has no `plugin_memory_free`");
    };
    let mut outcome = Ok(());
    // SAFETY: The interface promises the array, and hands it over with each string and table.
    unsafe {
        let allocates = require(info.plugin_memory_allocate.is_some(), "plugin_memory_allocate");
        for offer in array(info.ops, info.num_schemes, "the plugin's array of schemes")? {
            outcome = outcome.and(allocates.clone().and_then(|()| register(offer, free)));
            let parts: [*mut c_void; 5] = [
                offer.scheme.cast(),
                offer.filesystem_ops.cast(),
                offer.random_access_file_ops.cast(),
                offer.writable_file_ops.cast(),
                offer.read_only_memory_region_ops.cast(),
            ];
            parts.into_iter().filter(|part| !part.is_null()).for_each(|part| free(part));
        }
        if !info.ops.is_null() {
            free(info.ops.cast());
        }
        allocates.and(outcome)
    }
}

/// # Safety
/// `offer` keeps to the interface.
unsafe fn register(offer: &TF_FilesystemPluginOps, free: Free) -> Result<()> {
    ensure!(!offer.scheme.is_null(), "a scheme of the plugin is null");
    // SAFETY: The caller promises a terminated string, the tables, and what their entries do.
    unsafe {
        let scheme = CStr::from_ptr(offer.scheme).to_string_lossy();
        let tables = tables(offer, free).within(|| format!("the scheme '{scheme}'"))?;
        files::register(&scheme, || Plugin::start(tables))
    }
}

/// # Safety
/// Each table of `offer` is null, or has as many bytes as `offer` says.
unsafe fn tables(offer: &TF_FilesystemPluginOps, free: Free) -> Result<Tables> {
    // SAFETY: The caller promises the bytes, and these four types hold only optional functions.
    let (paths, reading, writing, mapping) = unsafe {
        (
            copy(
                offer.filesystem_ops,
                offer.filesystem_ops_size.min(COMMON_BYTES),
                [offer.filesystem_ops_abi, offer.filesystem_ops_api],
                "filesystem_ops",
            )?,
            copy(
                offer.random_access_file_ops,
                offer.random_access_file_ops_size,
                [offer.random_access_file_ops_abi, offer.random_access_file_ops_api],
                "random_access_file_ops",
            )?,
            copy(
                offer.writable_file_ops,
                offer.writable_file_ops_size,
                [offer.writable_file_ops_abi, offer.writable_file_ops_api],
                "writable_file_ops",
            )?,
            copy(
                offer.read_only_memory_region_ops,
                offer.read_only_memory_region_ops_size,
                [offer.read_only_memory_region_ops_abi, offer.read_only_memory_region_ops_api],
                "read_only_memory_region_ops",
            )?,
        )
    };
    require(paths.init.is_some(), "filesystem_ops->init")?;
    require(paths.cleanup.is_some(), "filesystem_ops->cleanup")?;
    if paths.new_random_access_file.is_some() || !offer.random_access_file_ops.is_null() {
        require(reading.cleanup.is_some(), "random_access_file_ops->cleanup")?;
    }
    let writes = paths.new_writable_file.or(paths.new_appendable_file).is_some();
    if writes || !offer.writable_file_ops.is_null() {
        require(writing.cleanup.is_some(), "writable_file_ops->cleanup")?;
    }
    let maps = paths.new_read_only_memory_region_from_file.is_some();
    if maps || !offer.read_only_memory_region_ops.is_null() {
        require(mapping.cleanup.is_some(), "read_only_memory_region_ops->cleanup")?;
        require(mapping.data.is_some(), "read_only_memory_region_ops->data")?;
        require(mapping.length.is_some(), "read_only_memory_region_ops->length")?;
    }
    Ok(Tables { paths, reading, writing, free })
}

/// The whole entries in the first `size` bytes of `table`. Any others are null.
///
/// # Safety
/// `table` is null or has `size` bytes, and `T` holds only optional functions.
unsafe fn copy<T>(table: *const T, size: usize, [abi, api]: [c_int; 2], name: &str) -> Result<T> {
    let mut ours = MaybeUninit::<T>::zeroed();
    if !table.is_null() {
        if abi != 0 {
            bail!(FailedPrecondition, "the plugin's `{name}` has ABI number {abi}, not 0");
        }
        if api != 0 {
            log!(Warning, "a filesystem plugin's `{name}` has API number {api}, not 0");
        }
        let entries = size.min(size_of::<T>()) / size_of::<*const ()>();
        // SAFETY: Both tables have that many entries.
        unsafe { table.cast::<*const ()>().copy_to(ours.as_mut_ptr().cast(), entries) };
    }
    // SAFETY: An optional function may be all zeros.
    Ok(unsafe { ours.assume_init() })
}

fn require(is_there: bool, name: &str) -> Result<()> {
    is_there.then_some(()).ok_or_else(|| error!(FailedPrecondition, "the plugin has no `{name}`"))
}
