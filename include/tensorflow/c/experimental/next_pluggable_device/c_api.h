// For plugins whose devices are reached through PJRT.
//
// Made by `cargo xtask headers` from src/experimental/next_pluggable_device/c_api.

#ifndef TENSORFLOW_C_EXPERIMENTAL_NEXT_PLUGGABLE_DEVICE_C_API_H_
#define TENSORFLOW_C_EXPERIMENTAL_NEXT_PLUGGABLE_DEVICE_C_API_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"

/* PJRT's own header comes with a plugin. Without it, its types are opaque. */
#if defined(__has_include)
#if __has_include("xla/pjrt/c/pjrt_c_api.h")
#include "xla/pjrt/c/pjrt_c_api.h"
#endif
#endif
#ifndef PJRT_API_MAJOR
typedef struct PJRT_Buffer PJRT_Buffer;
typedef struct PJRT_Client PJRT_Client;
typedef struct PJRT_NamedValue PJRT_NamedValue;
#endif

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Gives a plugin that is loaded a new client, which sessions and contexts use if they are made
// afterwards. `device_type` is the plugin's name or the type of its devices, in either case.
TF_CAPI_EXPORT
void TF_CreateAndSetPjRtCApiClient(const char *device_type,
                                   TF_Status *status,
                                   PJRT_NamedValue *create_options,
                                   int num_options);

// Leaves a plugin without a client, and so without devices in later sessions and contexts. The old
// client stays alive for its buffers.
TF_CAPI_EXPORT void TF_ResetPjRtCClient(const char *device_type, TF_Status *status);

// Returns a plugin's newest client, which is never destroyed, or null on failure.
TF_CAPI_EXPORT PJRT_Client *TF_GetPjRtCClient(const char *device_type, TF_Status *status);

// Returns the buffer that holds a tensor's elements, which the tensor still owns. Fails with
// TF_INTERNAL if they are on the host.
TF_CAPI_EXPORT PJRT_Buffer *TF_GetPjRtCBuffer(TF_Tensor *c_tensor, TF_Status *status);

// Makes a buffer of the device type's newest client the elements of a tensor of the same type and
// shape. The tensor owns it if this succeeds, and has no TF_TensorData from then on.
TF_CAPI_EXPORT
void TF_CreatePjRtBuffer(TF_Tensor *c_tensor,
                         PJRT_Buffer *c_buffer,
                         const char *device_type,
                         TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_EXPERIMENTAL_NEXT_PLUGGABLE_DEVICE_C_API_H_ */
