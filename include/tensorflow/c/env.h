// Files, clocks, threads and shared libraries. A path may be local, or start with "file://",
// "ram://" or the scheme of a plugin.
//
// Made by `cargo xtask headers` from src/env.

#ifndef TENSORFLOW_C_ENV_H_
#define TENSORFLOW_C_ENV_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_file_statistics.h"
#include "tensorflow/c/tf_status.h"

// Strings that are read one after the other.
typedef struct TF_StringStream TF_StringStream;

// A thread that has not been joined.
typedef struct TF_Thread TF_Thread;

// An open file, for one thread at a time.
typedef struct TF_WritableFileHandle TF_WritableFileHandle;

// How to start a thread.
typedef struct TF_ThreadOptions {
  // In bytes. 0 is 8 MiB.
  size_t stack_size;
  // It has no effect: the guard is the system's.
  size_t guard_size;
  // It has no effect: the thread may run wherever its maker may.
  int numa_node;
} TF_ThreadOptions;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the nanoseconds since 1970.
TF_CAPI_EXPORT uint64_t TF_NowNanos(void);

// Returns the microseconds since 1970.
TF_CAPI_EXPORT uint64_t TF_NowMicros(void);

// Returns the seconds since 1970.
TF_CAPI_EXPORT uint64_t TF_NowSeconds(void);

// Makes one folder. It is TF_ALREADY_EXISTS if the name is taken, and TF_NOT_FOUND without its
// parent.
TF_CAPI_EXPORT void TF_CreateDir(const char *dirname, TF_Status *status);

// Removes an empty folder. Any other, or a file, is TF_FAILED_PRECONDITION.
TF_CAPI_EXPORT void TF_DeleteDir(const char *dirname, TF_Status *status);

// Removes a file. A folder is TF_FAILED_PRECONDITION.
TF_CAPI_EXPORT void TF_DeleteFile(const char *filename, TF_Status *status);

// Removes a file, or a folder and all that it can of what that holds, and counts what stays. If it
// cannot start, that is 0 files and 1 folder. It removes a link, and not what that points to.
TF_CAPI_EXPORT
void TF_DeleteRecursively(const char *dirname,
                          int64_t *undeleted_file_count,
                          int64_t *undeleted_dir_count,
                          TF_Status *status);

// Describes a file or a folder. A failure leaves `stats` as it was.
TF_CAPI_EXPORT void TF_FileStat(const char *filename, TF_FileStatistics *stats, TF_Status *status);

// Returns the names in a folder, sorted. Free the list with TF_StringStreamDone, even after a
// failure, which leaves it empty.
TF_CAPI_EXPORT struct TF_StringStream *TF_GetChildren(const char *filename, TF_Status *status);

// Loads a shared library for good. Returns a handle for TF_GetSymbolFromLibrary, or null.
TF_CAPI_EXPORT void *TF_LoadSharedLibrary(const char *library_filename, TF_Status *status);

// Returns the address of a symbol, or null with TF_NOT_FOUND.
TF_CAPI_EXPORT
void *TF_GetSymbolFromLibrary(void *handle,
                              const char *symbol_name,
                              TF_Status *status);

// Sets `result` to the next string, which the list owns. At the end, sets it to null and returns
// false.
TF_CAPI_EXPORT bool TF_StringStreamNext(struct TF_StringStream *list, const char **result);

// Frees a list and its strings.
TF_CAPI_EXPORT void TF_StringStreamDone(struct TF_StringStream *list);

// Lists the first folder that exists of TEST_TMPDIR, TMPDIR, TMP and /tmp, with a slash at its
// end. Free the list with TF_StringStreamDone.
TF_CAPI_EXPORT struct TF_StringStream *TF_GetLocalTempDirectories(void);

// Makes an empty file in that folder and returns its path, or null if it cannot. The name ends
// with a dot and `extension`, unless that is empty. Free the path with `free`.
TF_CAPI_EXPORT char *TF_GetTempFileName(const char *extension);

// Sets both sizes to 0, and the NUMA node to -1.
TF_CAPI_EXPORT void TF_DefaultThreadOptions(struct TF_ThreadOptions *options);

// Calls `work_func` with `param` on a new thread, which it must leave by returning. Returns null
// if the system refuses. Free the result with TF_JoinThread. The options and the name may be null.
TF_CAPI_EXPORT
struct TF_Thread *TF_StartThread(const struct TF_ThreadOptions *options,
                                 const char *thread_name,
                                 void (*work_func)(void *param),
                                 void *param);

// Waits until the thread has ended, and frees it.
TF_CAPI_EXPORT void TF_JoinThread(struct TF_Thread *thread);

// Starts an empty file, in place of any that exists. End it with TF_CloseWritableFile. A failure
// sets `handle` to null.
TF_CAPI_EXPORT
void TF_NewWritableFile(const char *filename,
                        struct TF_WritableFileHandle **handle,
                        TF_Status *status);

// Adds `length` bytes. They may wait in memory, so a full disk may only show in a later call.
TF_CAPI_EXPORT
void TF_AppendWritableFile(struct TF_WritableFileHandle *handle,
                           const char *data,
                           size_t length,
                           TF_Status *status);

// Hands what was appended to the filesystem, so that readers see it and it outlasts the process.
TF_CAPI_EXPORT void TF_FlushWritableFile(struct TF_WritableFileHandle *handle, TF_Status *status);

// Flushes, and waits until the bytes would outlast a loss of power.
TF_CAPI_EXPORT void TF_SyncWritableFile(struct TF_WritableFileHandle *handle, TF_Status *status);

// Flushes and closes the file. It frees the handle even if that fails.
TF_CAPI_EXPORT void TF_CloseWritableFile(struct TF_WritableFileHandle *handle, TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_ENV_H_ */
