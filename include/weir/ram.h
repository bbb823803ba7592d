// Files in memory. Whatever takes a path takes one that starts with "ram://".
//
// Made by `cargo xtask headers` from src/weir/ram.

#ifndef WEIR_RAM_H_
#define WEIR_RAM_H_

#include <stddef.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a new `folder`, such as "ram://model", with a file for each of `names`, such as
// "variables/variables.index". File i is a copy of the `lens[i]` bytes at `contents[i]`, so the
// caller may free those at once. A failure mounts nothing. Free the copies with WEIR_UnmountFiles.
TF_CAPI_EXPORT
void WEIR_MountFiles(const char *folder,
                     const char *const *names,
                     const void *const *contents,
                     const size_t *lens,
                     int num_files,
                     TF_Status *status);

// Frees a folder under "ram://" and all that it holds. A model that was loaded from it goes on
// working, unless its runs open its assets.
TF_CAPI_EXPORT void WEIR_UnmountFiles(const char *folder, TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WEIR_RAM_H_ */
