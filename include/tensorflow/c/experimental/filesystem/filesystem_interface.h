// What a filesystem plugin implements. It exports TF_InitPlugin, which TF_RegisterFilesystemPlugin
// calls.
//
// Every entry gets a status that says TF_OK, and may come on any thread. A missing path or parent
// is TF_NOT_FOUND, and a file in place of a folder or the reverse is TF_FAILED_PRECONDITION.
// Whatever the plugin hands over, the library frees with `plugin_memory_free`. An entry may be
// null unless it is required: what needs it is then TF_UNIMPLEMENTED, if it has no default.
//
// Made by `cargo xtask headers` from src/experimental/filesystem/filesystem_interface.

#ifndef TENSORFLOW_C_EXPERIMENTAL_FILESYSTEM_FILESYSTEM_INTERFACE_H_
#define TENSORFLOW_C_EXPERIMENTAL_FILESYSTEM_FILESYSTEM_INTERFACE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_file_statistics.h"
#include "tensorflow/c/tf_status.h"

/* A plugin's settings. No function of the C API reads or sets them. */
typedef enum TF_Filesystem_Option_Type {
  TF_Filesystem_Option_Type_Int = 0,
  TF_Filesystem_Option_Type_Real = 1,
  TF_Filesystem_Option_Type_Buffer = 2,
  TF_Filesystem_Num_Option_Types = 3
} TF_Filesystem_Option_Type;

typedef union TF_Filesystem_Option_Value_Union {
  int64_t int_val;
  double real_val;
  struct {
    char *buf;
    int buf_length;
  } buffer_val;
} TF_Filesystem_Option_Value_Union;

typedef struct TF_Filesystem_Option_Value {
  int type_tag;
  int num_values;
  TF_Filesystem_Option_Value_Union *values;
} TF_Filesystem_Option_Value;

typedef struct TF_Filesystem_Option {
  char *name;
  char *description;
  int per_file;
  TF_Filesystem_Option_Value *value;
} TF_Filesystem_Option;

// The state of one scheme.
typedef struct TF_Filesystem {
  void *plugin_filesystem;
} TF_Filesystem;

// The state of a file that is being read.
typedef struct TF_RandomAccessFile {
  void *plugin_file;
} TF_RandomAccessFile;

// The state of a file that is being written.
typedef struct TF_WritableFile {
  void *plugin_file;
} TF_WritableFile;

// The state of a file that is mapped into memory.
typedef struct TF_ReadOnlyMemoryRegion {
  void *plugin_memory_region;
} TF_ReadOnlyMemoryRegion;

// What is done to paths. Each has been through `translate_name`.
typedef struct TF_FilesystemOps {
  // Required. It is called once for each scheme.
  void (*init)(struct TF_Filesystem *filesystem, TF_Status *status);
  // Required. Frees the state. A scheme that was registered keeps it until the process ends.
  void (*cleanup)(struct TF_Filesystem *filesystem);
  // Opens a file for reading.
  void (*new_random_access_file)(const struct TF_Filesystem *filesystem,
                                 const char *path,
                                 struct TF_RandomAccessFile *file,
                                 TF_Status *status);
  // Starts an empty file, in place of any that exists.
  void (*new_writable_file)(const struct TF_Filesystem *filesystem,
                            const char *path,
                            struct TF_WritableFile *file,
                            TF_Status *status);
  // Opens a file at its end. Weir never asks.
  void (*new_appendable_file)(const struct TF_Filesystem *filesystem,
                              const char *path,
                              struct TF_WritableFile *file,
                              TF_Status *status);
  // Maps a file. Weir never asks.
  void (*new_read_only_memory_region_from_file)(const struct TF_Filesystem *filesystem,
                                                const char *path,
                                                struct TF_ReadOnlyMemoryRegion *region,
                                                TF_Status *status);
  // Makes one folder. A name that is taken is TF_ALREADY_EXISTS.
  void (*create_dir)(const struct TF_Filesystem *filesystem, const char *path, TF_Status *status);
  // Makes what is missing of a folder and its parents. The default uses `create_dir`.
  void (*recursively_create_dir)(const struct TF_Filesystem *filesystem,
                                 const char *path,
                                 TF_Status *status);
  void (*delete_file)(const struct TF_Filesystem *filesystem, const char *path, TF_Status *status);
  // Removes an empty folder. Any other is TF_FAILED_PRECONDITION.
  void (*delete_dir)(const struct TF_Filesystem *filesystem, const char *path, TF_Status *status);
  // Removes a tree, and counts what stays. The default walks it.
  void (*delete_recursively)(const struct TF_Filesystem *filesystem,
                             const char *path,
                             uint64_t *undeleted_files,
                             uint64_t *undeleted_dirs,
                             TF_Status *status);
  // Replaces `dst`. The default copies and deletes.
  void (*rename_file)(const struct TF_Filesystem *filesystem,
                      const char *src,
                      const char *dst,
                      TF_Status *status);
  // Replaces `dst`. The default reads and writes.
  void (*copy_file)(const struct TF_Filesystem *filesystem,
                    const char *src,
                    const char *dst,
                    TF_Status *status);
  // Weir asks only if there is no `stat`.
  void (*path_exists)(const struct TF_Filesystem *filesystem, const char *path, TF_Status *status);
  // Weir never asks.
  bool (*paths_exist)(const struct TF_Filesystem *filesystem,
                      char **paths,
                      int num_files,
                      TF_Status **statuses);
  // The default asks `path_exists`, `is_directory` and `get_file_size`.
  void (*stat)(const struct TF_Filesystem *filesystem,
               const char *path,
               TF_FileStatistics *stats,
               TF_Status *status);
  // Weir asks only if there is no `stat`.
  bool (*is_directory)(const struct TF_Filesystem *filesystem, const char *path, TF_Status *status);
  // Weir asks only if there is no `stat`.
  int64_t (*get_file_size)(const struct TF_Filesystem *filesystem,
                           const char *path,
                           TF_Status *status);
  // Hands over the name that the other entries get. The default makes "/a/c" of
  // "s://host/a/b/../c".
  char *(*translate_name)(const struct TF_Filesystem *filesystem, const char *uri);
  // Hands over an array of the names in a folder, and returns their number.
  int (*get_children)(const struct TF_Filesystem *filesystem,
                      const char *path,
                      char ***entries,
                      TF_Status *status);
  // The same for the paths that match a pattern. The default lists folders.
  int (*get_matching_paths)(const struct TF_Filesystem *filesystem,
                            const char *glob,
                            char ***entries,
                            TF_Status *status);
  // Forgets what the plugin has cached. It follows each `copy_file`.
  void (*flush_caches)(const struct TF_Filesystem *filesystem);
  // Weir asks for none of the entries from here on.
  void (*get_filesystem_configuration)(const struct TF_Filesystem *filesystem,
                                       TF_Filesystem_Option **options,
                                       int *num_options,
                                       TF_Status *status);
  void (*set_filesystem_configuration)(const struct TF_Filesystem *filesystem,
                                       const TF_Filesystem_Option *options,
                                       int num_options,
                                       TF_Status *status);
  void (*get_filesystem_configuration_option)(const struct TF_Filesystem *filesystem,
                                              const char *key,
                                              TF_Filesystem_Option **option,
                                              TF_Status *status);
  void (*set_filesystem_configuration_option)(const struct TF_Filesystem *filesystem,
                                              const TF_Filesystem_Option *option,
                                              TF_Status *status);
  void (*get_filesystem_configuration_keys)(const struct TF_Filesystem *filesystem,
                                            char **keys,
                                            int *num_keys,
                                            TF_Status *status);
} TF_FilesystemOps;

// Reading. Several threads may read one file at once.
typedef struct TF_RandomAccessFileOps {
  // Required. Frees the state.
  void (*cleanup)(struct TF_RandomAccessFile *file);
  // Returns the bytes that it read, with TF_OUT_OF_RANGE if the file ended first, or else -1.
  int64_t (*read)(const struct TF_RandomAccessFile *file,
                  uint64_t offset,
                  size_t n,
                  char *buffer,
                  TF_Status *status);
} TF_RandomAccessFileOps;

// Writing. One thread at a time uses a file.
typedef struct TF_WritableFileOps {
  // Required. Frees the state, after `close`.
  void (*cleanup)(struct TF_WritableFile *file);
  // Writing fewer than `n` bytes is TF_RESOURCE_EXHAUSTED.
  void (*append)(const struct TF_WritableFile *file, const char *buffer, size_t n, TF_Status *status);
  // The position. Weir never asks.
  int64_t (*tell)(const struct TF_WritableFile *file, TF_Status *status);
  // Lets readers see the bytes. The default does nothing.
  void (*flush)(const struct TF_WritableFile *file, TF_Status *status);
  // Waits until the bytes are safe. The default flushes.
  void (*sync)(const struct TF_WritableFile *file, TF_Status *status);
  // It is called once. The default flushes.
  void (*close)(const struct TF_WritableFile *file, TF_Status *status);
} TF_WritableFileOps;

// Mapped files, which Weir never asks for. A table that is given must have all three entries.
typedef struct TF_ReadOnlyMemoryRegionOps {
  void (*cleanup)(struct TF_ReadOnlyMemoryRegion *region);
  const void *(*data)(const struct TF_ReadOnlyMemoryRegion *region);
  uint64_t (*length)(const struct TF_ReadOnlyMemoryRegion *region);
} TF_ReadOnlyMemoryRegionOps;

// One scheme and its tables, all handed over. A table for files may be null if no entry opens any.
typedef struct TF_FilesystemPluginOps {
  // What comes before "://".
  char *scheme;
  int filesystem_ops_abi;
  int filesystem_ops_api;
  size_t filesystem_ops_size;
  struct TF_FilesystemOps *filesystem_ops;
  int random_access_file_ops_abi;
  int random_access_file_ops_api;
  size_t random_access_file_ops_size;
  struct TF_RandomAccessFileOps *random_access_file_ops;
  int writable_file_ops_abi;
  int writable_file_ops_api;
  size_t writable_file_ops_size;
  struct TF_WritableFileOps *writable_file_ops;
  int read_only_memory_region_ops_abi;
  int read_only_memory_region_ops_api;
  size_t read_only_memory_region_ops_size;
  struct TF_ReadOnlyMemoryRegionOps *read_only_memory_region_ops;
} TF_FilesystemPluginOps;

// All that a plugin offers. Both functions are required.
typedef struct TF_FilesystemPluginInfo {
  size_t num_schemes;
  // An array with an element for each scheme, which is handed over.
  struct TF_FilesystemPluginOps *ops;
  void *(*plugin_memory_allocate)(size_t size);
  void (*plugin_memory_free)(void *ptr);
} TF_FilesystemPluginInfo;

#endif  /* TENSORFLOW_C_EXPERIMENTAL_FILESYSTEM_FILESYSTEM_INTERFACE_H_ */

#ifndef TF_FILESYSTEM_OPS_ABI

/* A table with another ABI number is refused. Another API number or size is accepted. */
#define TF_FILESYSTEM_OPS_ABI 0
#define TF_FILESYSTEM_OPS_API 0
#define TF_FILESYSTEM_OPS_SIZE sizeof(TF_FilesystemOps)
#define TF_RANDOM_ACCESS_FILE_OPS_ABI 0
#define TF_RANDOM_ACCESS_FILE_OPS_API 0
#define TF_RANDOM_ACCESS_FILE_OPS_SIZE sizeof(TF_RandomAccessFileOps)
#define TF_WRITABLE_FILE_OPS_ABI 0
#define TF_WRITABLE_FILE_OPS_API 0
#define TF_WRITABLE_FILE_OPS_SIZE sizeof(TF_WritableFileOps)
#define TF_READ_ONLY_MEMORY_REGION_OPS_ABI 0
#define TF_READ_ONLY_MEMORY_REGION_OPS_API 0
#define TF_READ_ONLY_MEMORY_REGION_OPS_SIZE sizeof(TF_ReadOnlyMemoryRegionOps)

#ifdef __cplusplus
extern "C" {
#endif

/* Says that each table is as this header has it. */
static inline void TF_SetFilesystemVersionMetadata(TF_FilesystemPluginOps *ops) {
  ops->filesystem_ops_abi = TF_FILESYSTEM_OPS_ABI;
  ops->filesystem_ops_api = TF_FILESYSTEM_OPS_API;
  ops->filesystem_ops_size = TF_FILESYSTEM_OPS_SIZE;
  ops->random_access_file_ops_abi = TF_RANDOM_ACCESS_FILE_OPS_ABI;
  ops->random_access_file_ops_api = TF_RANDOM_ACCESS_FILE_OPS_API;
  ops->random_access_file_ops_size = TF_RANDOM_ACCESS_FILE_OPS_SIZE;
  ops->writable_file_ops_abi = TF_WRITABLE_FILE_OPS_ABI;
  ops->writable_file_ops_api = TF_WRITABLE_FILE_OPS_API;
  ops->writable_file_ops_size = TF_WRITABLE_FILE_OPS_SIZE;
  ops->read_only_memory_region_ops_abi = TF_READ_ONLY_MEMORY_REGION_OPS_ABI;
  ops->read_only_memory_region_ops_api = TF_READ_ONLY_MEMORY_REGION_OPS_API;
  ops->read_only_memory_region_ops_size = TF_READ_ONLY_MEMORY_REGION_OPS_SIZE;
}

/* The plugin defines this, and fills in `plugin_info`. */
extern TF_CAPI_EXPORT void TF_InitPlugin(TF_FilesystemPluginInfo *plugin_info);

#ifdef __cplusplus
}
#endif

#endif
