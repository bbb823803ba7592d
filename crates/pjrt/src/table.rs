//! The layouts of PJRT's C interface, as far as we use it.

use std::ffi::{c_int, c_void};
use std::mem::offset_of;

/// A pointer to one of the plugin's own objects.
pub type Object = *mut c_void;

/// Gives null, or an error for the caller to destroy.
pub type Function = unsafe extern "C" fn(arguments: *mut c_void) -> Object;

/// What `GetPjrtApi` points at. The functions follow it, up to `size` bytes from its start.
#[repr(C)]
pub struct Head {
    pub size: usize,
    extensions: Object,
    version_size: usize,
    version_extensions: Object,
    pub major: c_int,
    pub minor: c_int,
}

/// The one argument of the function in this place of the table.
pub trait Arguments {
    const SLOT: usize;
}

/// Declares structs that begin with their size and a list of extensions. `new` fills in the size.
macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident $(= $slot:literal)? { $($field:ident: $type:ty),* })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub struct $name {
            pub(crate) size: usize,
            pub(crate) extensions: Object,
            $(pub(crate) $field: $type,)*
        }

        impl $name {
            #[inline]
            pub(crate) fn new() -> Self {
                // The size leaves out the padding at the end, where a later version may add a field.
                let ends = [2 * size_of::<usize>(), $(offset_of!(Self, $field) + size_of::<$type>()),*];
                // SAFETY: The fields are numbers and raw pointers, for which zeros are valid.
                Self { size: ends[ends.len() - 1], ..unsafe { std::mem::zeroed() } }
            }
        }

        $(impl Arguments for $name {
            const SLOT: usize = $slot;
        })?
    )*};
}

structs! {
    DestroyError = 0 { error: Object }
    ErrorMessage = 1 { error: Object, text: *const u8, len: usize }
    ErrorCode = 2 { error: Object, code: c_int }
    Initialize = 3 {}
    DestroyEvent = 5 { event: Object }
    AwaitEvent = 8 { event: Object }
    CreateClient = 10 {
        options: *const NamedValue, option_count: usize, key_value_callbacks: [Object; 4],
        client: Object, later_callback: [Object; 2]
    }
    PlatformName = 12 { client: Object, text: *const u8, len: usize }
    AddressableDevices = 16 { client: Object, devices: *const Object, count: usize }
    Compile = 20 {
        client: Object, program: *const Program, options: *const u8, options_len: usize,
        executable: Object
    }
    Upload = 22 {
        client: Object, data: *const u8, element_type: c_int, dims: *const i64, rank: usize,
        strides: *const i64, stride_count: usize, semantics: c_int, device: Object,
        memory: Object, layout: Object, done: Object, buffer: Object
    }
    DestroyProgram = 40 { program: Object }
    OutputCount = 44 { program: Object, count: usize }
    DestroyExecutable = 50 { executable: Object }
    ProgramOf = 51 { executable: Object, program: Object }
    Execute = 55 {
        executable: Object, options: *mut ExecuteOptions, arguments: *const *const Object,
        device_count: usize, argument_count: usize, outputs: *const *mut Object,
        done: *mut Object, device: Object
    }
    DestroyBuffer = 58 { buffer: Object }
    ElementType = 59 { buffer: Object, element_type: c_int }
    Dimensions = 60 { buffer: Object, dims: *const i64, rank: usize }
    DeviceOf = 65 { buffer: Object, device: Object }
    Download = 70 { buffer: Object, layout: *mut Layout, data: *mut u8, len: usize, done: Object }

    Program { code: *const u8, code_len: usize, format: *const u8, format_len: usize }
    /// We set none. The words cover version 0.115, since a plugin refuses a struct that is shorter
    /// than its own.
    ExecuteOptions { unset: [usize; 16] }
    /// The tiled kind, whose number is 0.
    Layout {
        inner_size: usize, inner_extensions: Object, minor_to_major: *const i64, rank: usize,
        tiles: [usize; 3], kind: c_int
    }
    /// An option of a client, laid out as `PJRT_NamedValue`.
    NamedValue { name: *const u8, name_len: usize, kind: c_int, value: u64, value_len: usize }
}

/// The last function that we call.
pub const LAST_SLOT: usize = Download::SLOT;

impl NamedValue {
    /// A boolean option that is false.
    pub fn off(name: &'static str) -> Self {
        const BOOL: c_int = 4;
        Self { name: name.as_ptr(), name_len: name.len(), kind: BOOL, value_len: 1, ..Self::new() }
    }
}
