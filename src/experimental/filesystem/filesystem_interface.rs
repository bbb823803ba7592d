//! What a filesystem plugin implements. It exports TF_InitPlugin, which TF_RegisterFilesystemPlugin
//! calls.
//!
//! Every entry gets a status that says TF_OK, and may come on any thread. A missing path or parent
//! is TF_NOT_FOUND, and a file in place of a folder or the reverse is TF_FAILED_PRECONDITION.
//! Whatever the plugin hands over, the library frees with `plugin_memory_free`. An entry may be
//! null unless it is required: what needs it is then TF_UNIMPLEMENTED, if it has no default.
//!
//! ```c
//! #include <stdbool.h>
//! #include <stddef.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_file_statistics.h"
//! #include "tensorflow/c/tf_status.h"
//!
//! /* A plugin's settings. No function of the C API reads or sets them. */
//! typedef enum TF_Filesystem_Option_Type {
//!   TF_Filesystem_Option_Type_Int = 0,
//!   TF_Filesystem_Option_Type_Real = 1,
//!   TF_Filesystem_Option_Type_Buffer = 2,
//!   TF_Filesystem_Num_Option_Types = 3
//! } TF_Filesystem_Option_Type;
//!
//! typedef union TF_Filesystem_Option_Value_Union {
//!   int64_t int_val;
//!   double real_val;
//!   struct {
//!     char *buf;
//!     int buf_length;
//!   } buffer_val;
//! } TF_Filesystem_Option_Value_Union;
//!
//! typedef struct TF_Filesystem_Option_Value {
//!   int type_tag;
//!   int num_values;
//!   TF_Filesystem_Option_Value_Union *values;
//! } TF_Filesystem_Option_Value;
//!
//! typedef struct TF_Filesystem_Option {
//!   char *name;
//!   char *description;
//!   int per_file;
//!   TF_Filesystem_Option_Value *value;
//! } TF_Filesystem_Option;
//! ```
//!
//! ```c
//! #ifndef TF_FILESYSTEM_OPS_ABI
//!
//! /* A table with another ABI number is refused. Another API number or size is accepted. */
//! #define TF_FILESYSTEM_OPS_ABI 0
//! #define TF_FILESYSTEM_OPS_API 0
//! #define TF_FILESYSTEM_OPS_SIZE sizeof(TF_FilesystemOps)
//! #define TF_RANDOM_ACCESS_FILE_OPS_ABI 0
//! #define TF_RANDOM_ACCESS_FILE_OPS_API 0
//! #define TF_RANDOM_ACCESS_FILE_OPS_SIZE sizeof(TF_RandomAccessFileOps)
//! #define TF_WRITABLE_FILE_OPS_ABI 0
//! #define TF_WRITABLE_FILE_OPS_API 0
//! #define TF_WRITABLE_FILE_OPS_SIZE sizeof(TF_WritableFileOps)
//! #define TF_READ_ONLY_MEMORY_REGION_OPS_ABI 0
//! #define TF_READ_ONLY_MEMORY_REGION_OPS_API 0
//! #define TF_READ_ONLY_MEMORY_REGION_OPS_SIZE sizeof(TF_ReadOnlyMemoryRegionOps)
//!
//! #ifdef __cplusplus
//! extern "C" {
//! #endif
//!
//! /* Says that each table is as this header has it. */
//! static inline void TF_SetFilesystemVersionMetadata(TF_FilesystemPluginOps *ops) {
//!   ops->filesystem_ops_abi = TF_FILESYSTEM_OPS_ABI;
//!   ops->filesystem_ops_api = TF_FILESYSTEM_OPS_API;
//!   ops->filesystem_ops_size = TF_FILESYSTEM_OPS_SIZE;
//!   ops->random_access_file_ops_abi = TF_RANDOM_ACCESS_FILE_OPS_ABI;
//!   ops->random_access_file_ops_api = TF_RANDOM_ACCESS_FILE_OPS_API;
//!   ops->random_access_file_ops_size = TF_RANDOM_ACCESS_FILE_OPS_SIZE;
//!   ops->writable_file_ops_abi = TF_WRITABLE_FILE_OPS_ABI;
//!   ops->writable_file_ops_api = TF_WRITABLE_FILE_OPS_API;
//!   ops->writable_file_ops_size = TF_WRITABLE_FILE_OPS_SIZE;
//!   ops->read_only_memory_region_ops_abi = TF_READ_ONLY_MEMORY_REGION_OPS_ABI;
//!   ops->read_only_memory_region_ops_api = TF_READ_ONLY_MEMORY_REGION_OPS_API;
//!   ops->read_only_memory_region_ops_size = TF_READ_ONLY_MEMORY_REGION_OPS_SIZE;
//! }
//!
//! /* The plugin defines this, and fills in `plugin_info`. */
//! extern TF_CAPI_EXPORT void TF_InitPlugin(TF_FilesystemPluginInfo *plugin_info);
//!
//! #ifdef __cplusplus
//! }
//! #endif
//!
//! #endif
//! ```

use std::ffi::{c_char, c_int, c_void};

use crate::tf_file_statistics::TF_FileStatistics;
use crate::tf_status::TF_Status;

/// cbindgen:ignore
pub type TF_Filesystem_Option = c_void;

/// The state of one scheme.
#[derive(Debug, Default)]
#[repr(C)]
pub struct TF_Filesystem {
    pub plugin_filesystem: *mut c_void,
}

/// The state of a file that is being read.
#[derive(Debug, Default)]
#[repr(C)]
pub struct TF_RandomAccessFile {
    pub plugin_file: *mut c_void,
}

/// The state of a file that is being written.
#[derive(Debug, Default)]
#[repr(C)]
pub struct TF_WritableFile {
    pub plugin_file: *mut c_void,
}

/// The state of a file that is mapped into memory.
#[derive(Debug, Default)]
#[repr(C)]
pub struct TF_ReadOnlyMemoryRegion {
    pub plugin_memory_region: *mut c_void,
}

/// Reading. Several threads may read one file at once.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TF_RandomAccessFileOps {
    /// Required. Frees the state.
    pub cleanup: Option<unsafe extern "C" fn(file: *mut TF_RandomAccessFile)>,
    /// Returns the bytes that it read, with TF_OUT_OF_RANGE if the file ended first, or else -1.
    pub read: Option<
        unsafe extern "C" fn(
            file: *const TF_RandomAccessFile,
            offset: u64,
            n: usize,
            buffer: *mut c_char,
            status: *mut TF_Status,
        ) -> i64,
    >,
}

/// Writing. One thread at a time uses a file.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TF_WritableFileOps {
    /// Required. Frees the state, after `close`.
    pub cleanup: Option<unsafe extern "C" fn(file: *mut TF_WritableFile)>,
    /// Writing fewer than `n` bytes is TF_RESOURCE_EXHAUSTED.
    pub append: Option<
        unsafe extern "C" fn(
            file: *const TF_WritableFile,
            buffer: *const c_char,
            n: usize,
            status: *mut TF_Status,
        ),
    >,
    /// The position. Weir never asks.
    pub tell:
        Option<unsafe extern "C" fn(file: *const TF_WritableFile, status: *mut TF_Status) -> i64>,
    /// Lets readers see the bytes. The default does nothing.
    pub flush: Option<unsafe extern "C" fn(file: *const TF_WritableFile, status: *mut TF_Status)>,
    /// Waits until the bytes are safe. The default flushes.
    pub sync: Option<unsafe extern "C" fn(file: *const TF_WritableFile, status: *mut TF_Status)>,
    /// It is called once. The default flushes.
    pub close: Option<unsafe extern "C" fn(file: *const TF_WritableFile, status: *mut TF_Status)>,
}

/// Mapped files, which Weir never asks for. A table that is given must have all three entries.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TF_ReadOnlyMemoryRegionOps {
    pub cleanup: Option<unsafe extern "C" fn(region: *mut TF_ReadOnlyMemoryRegion)>,
    pub data: Option<unsafe extern "C" fn(region: *const TF_ReadOnlyMemoryRegion) -> *const c_void>,
    pub length: Option<unsafe extern "C" fn(region: *const TF_ReadOnlyMemoryRegion) -> u64>,
}

/// What is done to paths. Each has been through `translate_name`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TF_FilesystemOps {
    /// Required. It is called once for each scheme.
    pub init: Option<unsafe extern "C" fn(filesystem: *mut TF_Filesystem, status: *mut TF_Status)>,
    /// Required. Frees the state. A scheme that was registered keeps it until the process ends.
    pub cleanup: Option<unsafe extern "C" fn(filesystem: *mut TF_Filesystem)>,
    /// Opens a file for reading.
    pub new_random_access_file: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            file: *mut TF_RandomAccessFile,
            status: *mut TF_Status,
        ),
    >,
    /// Starts an empty file, in place of any that exists.
    pub new_writable_file: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            file: *mut TF_WritableFile,
            status: *mut TF_Status,
        ),
    >,
    /// Opens a file at its end. Weir never asks.
    pub new_appendable_file: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            file: *mut TF_WritableFile,
            status: *mut TF_Status,
        ),
    >,
    /// Maps a file. Weir never asks.
    pub new_read_only_memory_region_from_file: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            region: *mut TF_ReadOnlyMemoryRegion,
            status: *mut TF_Status,
        ),
    >,
    /// Makes one folder. A name that is taken is TF_ALREADY_EXISTS.
    pub create_dir: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            status: *mut TF_Status,
        ),
    >,
    /// Makes what is missing of a folder and its parents. The default uses `create_dir`.
    pub recursively_create_dir: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            status: *mut TF_Status,
        ),
    >,
    pub delete_file: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            status: *mut TF_Status,
        ),
    >,
    /// Removes an empty folder. Any other is TF_FAILED_PRECONDITION.
    pub delete_dir: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            status: *mut TF_Status,
        ),
    >,
    /// Removes a tree, and counts what stays. The default walks it.
    pub delete_recursively: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            undeleted_files: *mut u64,
            undeleted_dirs: *mut u64,
            status: *mut TF_Status,
        ),
    >,
    /// Replaces `dst`. The default copies and deletes.
    pub rename_file: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            src: *const c_char,
            dst: *const c_char,
            status: *mut TF_Status,
        ),
    >,
    /// Replaces `dst`. The default reads and writes.
    pub copy_file: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            src: *const c_char,
            dst: *const c_char,
            status: *mut TF_Status,
        ),
    >,
    /// Weir asks only if there is no `stat`.
    pub path_exists: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            status: *mut TF_Status,
        ),
    >,
    /// Weir never asks.
    pub paths_exist: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            paths: *mut *mut c_char,
            num_files: c_int,
            statuses: *mut *mut TF_Status,
        ) -> bool,
    >,
    /// The default asks `path_exists`, `is_directory` and `get_file_size`.
    pub stat: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            stats: *mut TF_FileStatistics,
            status: *mut TF_Status,
        ),
    >,
    /// Weir asks only if there is no `stat`.
    pub is_directory: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            status: *mut TF_Status,
        ) -> bool,
    >,
    /// Weir asks only if there is no `stat`.
    pub get_file_size: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            status: *mut TF_Status,
        ) -> i64,
    >,
    /// Hands over the name that the other entries get. The default makes "/a/c" of
    /// "s://host/a/b/../c".
    pub translate_name: Option<
        unsafe extern "C" fn(filesystem: *const TF_Filesystem, uri: *const c_char) -> *mut c_char,
    >,
    /// Hands over an array of the names in a folder, and returns their number.
    pub get_children: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            path: *const c_char,
            entries: *mut *mut *mut c_char,
            status: *mut TF_Status,
        ) -> c_int,
    >,
    /// The same for the paths that match a pattern. The default lists folders.
    pub get_matching_paths: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            glob: *const c_char,
            entries: *mut *mut *mut c_char,
            status: *mut TF_Status,
        ) -> c_int,
    >,
    /// Forgets what the plugin has cached. It follows each `copy_file`.
    pub flush_caches: Option<unsafe extern "C" fn(filesystem: *const TF_Filesystem)>,
    /// Weir asks for none of the entries from here on.
    pub get_filesystem_configuration: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            options: *mut *mut TF_Filesystem_Option,
            num_options: *mut c_int,
            status: *mut TF_Status,
        ),
    >,
    pub set_filesystem_configuration: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            options: *const TF_Filesystem_Option,
            num_options: c_int,
            status: *mut TF_Status,
        ),
    >,
    pub get_filesystem_configuration_option: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            key: *const c_char,
            option: *mut *mut TF_Filesystem_Option,
            status: *mut TF_Status,
        ),
    >,
    pub set_filesystem_configuration_option: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            option: *const TF_Filesystem_Option,
            status: *mut TF_Status,
        ),
    >,
    pub get_filesystem_configuration_keys: Option<
        unsafe extern "C" fn(
            filesystem: *const TF_Filesystem,
            keys: *mut *mut c_char,
            num_keys: *mut c_int,
            status: *mut TF_Status,
        ),
    >,
}

/// One scheme and its tables, all handed over. A table for files may be null if no entry opens any.
#[repr(C)]
pub struct TF_FilesystemPluginOps {
    /// What comes before "://".
    pub scheme: *mut c_char,
    pub filesystem_ops_abi: c_int,
    pub filesystem_ops_api: c_int,
    pub filesystem_ops_size: usize,
    pub filesystem_ops: *mut TF_FilesystemOps,
    pub random_access_file_ops_abi: c_int,
    pub random_access_file_ops_api: c_int,
    pub random_access_file_ops_size: usize,
    pub random_access_file_ops: *mut TF_RandomAccessFileOps,
    pub writable_file_ops_abi: c_int,
    pub writable_file_ops_api: c_int,
    pub writable_file_ops_size: usize,
    pub writable_file_ops: *mut TF_WritableFileOps,
    pub read_only_memory_region_ops_abi: c_int,
    pub read_only_memory_region_ops_api: c_int,
    pub read_only_memory_region_ops_size: usize,
    pub read_only_memory_region_ops: *mut TF_ReadOnlyMemoryRegionOps,
}

/// All that a plugin offers. Both functions are required.
#[derive(Default)]
#[repr(C)]
pub struct TF_FilesystemPluginInfo {
    pub num_schemes: usize,
    /// An array with an element for each scheme, which is handed over.
    pub ops: *mut TF_FilesystemPluginOps,
    pub plugin_memory_allocate: Option<unsafe extern "C" fn(size: usize) -> *mut c_void>,
    pub plugin_memory_free: Option<unsafe extern "C" fn(ptr: *mut c_void)>,
}
