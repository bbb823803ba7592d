// For plugins whose devices are reached through PJRT.
//
// Made by `cargo xtask headers` from src/experimental/next_pluggable_device/c_api.

#ifndef TENSORFLOW_C_EXPERIMENTAL_NEXT_PLUGGABLE_DEVICE_C_API_H_
#define TENSORFLOW_C_EXPERIMENTAL_NEXT_PLUGGABLE_DEVICE_C_API_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/kernels_experimental.h"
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

// A device. Two kernels get the same pointer if they run on the same one.
typedef struct TF_Device TF_Device;

// A variable among the inputs of a call. After that call it can only be deleted.
typedef struct TF_VariableInfo TF_VariableInfo;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the agent, which lasts as long as the session or context, or null if that has no
// coordination service.
TF_CAPI_EXPORT TF_CoordinationServiceAgent *TF_GetCoordinationServiceAgent(TF_OpKernelContext *ctx);

// Says whether there is an agent. One exists only once it has been set up.
TF_CAPI_EXPORT bool TF_CoordinationServiceIsInitialized(TF_CoordinationServiceAgent *agent);

// Leaves a value for all tasks. A key that exists gives TF_ALREADY_EXISTS.
TF_CAPI_EXPORT
void TF_CoordinationServiceInsertKeyValue(const char *key,
                                          int64_t key_size,
                                          const char *value,
                                          int64_t value_size,
                                          TF_CoordinationServiceAgent *agent,
                                          TF_Status *status);

// Waits for a key and returns its value, or null if the cluster fails first.
TF_CAPI_EXPORT
TF_Buffer *TF_CoordinationServiceGetKeyValue(const char *key,
                                             int64_t key_size,
                                             TF_CoordinationServiceAgent *agent,
                                             TF_Status *status);

// Like TF_CoordinationServiceGetKeyValue, but gives up with TF_DEADLINE_EXCEEDED. The timeout must be
// positive.
TF_CAPI_EXPORT
TF_Buffer *TF_CoordinationServiceGetKeyValueWithTimeout(const char *key,
                                                        int64_t key_size,
                                                        int64_t timeout_seconds,
                                                        TF_CoordinationServiceAgent *agent,
                                                        TF_Status *status);

// Returns the value of a key, or null and TF_NOT_FOUND.
TF_CAPI_EXPORT
TF_Buffer *TF_CoordinationServiceTryGetKeyValue(const char *key,
                                                int64_t key_size,
                                                TF_CoordinationServiceAgent *agent,
                                                TF_Status *status);

// Deletes a key, and those that go on from it after a slash.
TF_CAPI_EXPORT
void TF_CoordinationServiceDeleteKeyValue(const char *key,
                                          int64_t key_size,
                                          TF_CoordinationServiceAgent *agent,
                                          TF_Status *status);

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

// Returns the device that the kernel runs on.
TF_CAPI_EXPORT struct TF_Device *TF_GetDevice(TF_OpKernelContext *ctx);

// Keeps `plugin_resource` until its container is cleared or its device goes, and then passes it to
// `delete_func`. That happens at once on failure, as for a name that is taken.
TF_CAPI_EXPORT
void TF_CreatePluginResource(TF_OpKernelContext *ctx,
                             const char *container_name,
                             const char *plugin_resource_name,
                             void *plugin_resource,
                             void (*delete_func)(void*),
                             TF_Status *status);

// Writes the resource with this name, or null on failure. If there is none, `create_func` makes one from
// `create_func_args`. Of two that are made at once, one goes to `delete_func`.
TF_CAPI_EXPORT
void TF_LookupOrCreatePluginResource(TF_OpKernelContext *ctx,
                                     const char *container_name,
                                     const char *plugin_resource_name,
                                     void **result_plugin_resource,
                                     void *(*create_func)(void*),
                                     void *create_func_args,
                                     void (*delete_func)(void*),
                                     TF_Status *status);

// Returns the variable of a resource input, or null. Free it with TF_DeleteVariableInfo.
TF_CAPI_EXPORT
struct TF_VariableInfo *TF_CreateVariableInfoFromContext(TF_OpKernelContext *ctx,
                                                         int index,
                                                         TF_Status *status);

// Locks the variables, of which any may come twice.
TF_CAPI_EXPORT
void TF_LockVariableInfos(struct TF_VariableInfo **vars,
                          int num_vars,
                          TF_Status *status);

// Gives the variable new memory of the same type and shape, which holds zeros.
TF_CAPI_EXPORT
void TF_AllocateTempForVariableInfo(TF_OpKernelContext *_ctx,
                                    struct TF_VariableInfo *var_info,
                                    TF_Status *status);

// Like TF_GetInputTensorFromVariable. Returns null on failure.
TF_CAPI_EXPORT
TF_Tensor *TF_GetTensorFromVariableInfo(struct TF_VariableInfo *var_info,
                                        TF_Status *status);

// Frees it. The variable stays locked until the call ends.
TF_CAPI_EXPORT void TF_DeleteVariableInfo(struct TF_VariableInfo *var_info);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_EXPERIMENTAL_NEXT_PLUGGABLE_DEVICE_C_API_H_ */
