// Running models that may be hostile.
//
// Made by `cargo xtask headers` from src/weir/untrusted.

#ifndef WEIR_UNTRUSTED_H_
#define WEIR_UNTRUSTED_H_

#include <stddef.h>

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes the sessions and models that are made with `options` untrusted. Each reads only the files
// in the folder that it was loaded from, writes none, uses no network, and holds at most
// `memory_budget` bytes. With 0, WEIR_MEMORY_BUDGET says how many, or else it is 2 GiB.
TF_CAPI_EXPORT void WEIR_SetUntrusted(TF_SessionOptions *options, size_t memory_budget);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WEIR_UNTRUSTED_H_ */
