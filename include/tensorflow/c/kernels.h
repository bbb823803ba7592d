// Kernels written in C. Every TF_Tensor that these functions give is the caller's to delete, and
// shares its memory with the input, output or variable that it stands for.
//
// Made by `cargo xtask headers` from src/kernels.

#ifndef TENSORFLOW_C_KERNELS_H_
#define TENSORFLOW_C_KERNELS_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"

typedef struct SP_Stream_st *SP_Stream;
typedef struct TF_RendezvousArgsStruct TF_RendezvousArgsStruct;

#define TF_InputRange_Args_STRUCT_SIZE TF_OFFSET_OF_END(TF_InputRange_Args, status)

// What ends the call of an asynchronous kernel.
typedef struct TF_AsyncOpKernelDoneCallback TF_AsyncOpKernelDoneCallback;

// A kernel that is being described.
typedef struct TF_KernelBuilder TF_KernelBuilder;

// The node that a kernel is being made for. It lasts for the call of `create_func`.
typedef struct TF_OpKernelConstruction TF_OpKernelConstruction;

// One call of a kernel. It lasts until the call has ended and no deferred op remains.
typedef struct TF_OpKernelContext TF_OpKernelContext;

// A key, as `source;incarnation;target;name;frame:iteration`.
typedef struct TF_RendezvousParsedKey {
  char *full_key;
  uint32_t full_key_size;
} TF_RendezvousParsedKey;

// What to send. The tensor stays the caller's, and `args` is not read.
typedef struct TF_RendezvousSend_Params {
  const struct TF_RendezvousParsedKey *key;
  const TF_RendezvousArgsStruct *args;
  TF_Tensor *tensor;
  bool is_dead;
  TF_Status *status;
} TF_RendezvousSend_Params;

// What has been received. All of it lasts for the callback only.
typedef struct TF_RendezvousDoneCallback_Params {
  void *context;
  const TF_Status *status;
  const TF_Tensor *tensor;
  bool is_dead;
} TF_RendezvousDoneCallback_Params;

// A function that is called once, on any thread, and its first argument.
typedef struct TF_RendezvousDoneCallbackImpl {
  void *context;
  void (*callback)(void*, struct TF_RendezvousDoneCallback_Params*);
} TF_RendezvousDoneCallbackImpl;

// What to receive. `context` and `args` are not read.
typedef struct TF_RendezvousAsyncRecv_Params {
  void *context;
  const struct TF_RendezvousParsedKey *key;
  const TF_RendezvousArgsStruct *args;
  struct TF_RendezvousDoneCallbackImpl on_done;
} TF_RendezvousAsyncRecv_Params;

// The functions of a rendezvous, whose first argument is `rendezvous`. Aborting fails the call, and
// with it the run.
typedef struct TF_RendezvousThunk {
  void *rendezvous;
  void (*send_func)(void*, struct TF_RendezvousSend_Params*);
  void (*async_recv_func)(void*, struct TF_RendezvousAsyncRecv_Params*);
  void (*start_abort_func)(void*, const TF_Status*);
} TF_RendezvousThunk;

// The result of TF_InputRange. The caller sets `status`, and reads the rest.
typedef struct TF_InputRange_Args {
  size_t struct_size;
  void *priv;
  int start;
  // One past the last.
  int stop;
  TF_Status *status;
} TF_InputRange_Args;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns a builder for a kernel on devices of one type, such as `CPU`, or null if a name or
// `compute_func` is null. Register it or delete it.
//
// `create_func` makes the state of one instance, which the other two receive. It and `delete_func`
// may be null. Several threads may call `compute_func` of one instance at once.
TF_CAPI_EXPORT
struct TF_KernelBuilder *TF_NewKernelBuilder(const char *op_name,
                                             const char *device_name,
                                             void *(*create_func)(struct TF_OpKernelConstruction*),
                                             void (*compute_func)(void*, struct TF_OpKernelContext*),
                                             void (*delete_func)(void*));

// Like TF_NewKernelBuilder, for a kernel whose call lasts until any thread passes `done` to
// TF_RunAsyncOpKernelDoneCallback. Other nodes run meanwhile.
TF_CAPI_EXPORT
struct TF_KernelBuilder *TF_NewAsyncKernelBuilder(const char *op_name,
                                                  const char *device_name,
                                                  void *(*create_func)(struct TF_OpKernelConstruction*),
                                                  void (*compute_async_func)(void*,
                                                                             struct TF_OpKernelContext*,
                                                                             struct TF_AsyncOpKernelDoneCallback *done),
                                                  void (*delete_func)(void*));

// Limits the kernel to nodes whose attribute holds this type.
TF_CAPI_EXPORT
void TF_KernelBuilder_TypeConstraint(struct TF_KernelBuilder *kernel_builder,
                                     const char *attr_name,
                                     TF_DataType type,
                                     TF_Status *status);

// Says that an argument lies in the host's memory even if the device has its own.
TF_CAPI_EXPORT
void TF_KernelBuilder_HostMemory(struct TF_KernelBuilder *kernel_builder,
                                 const char *arg_name);

// Of the kernels that suit a node, the one with the highest priority runs, and among equals the one
// that was registered last. It is 0 by default, and for the library's own.
TF_CAPI_EXPORT
void TF_KernelBuilder_Priority(struct TF_KernelBuilder *kernel_builder,
                               int priority_number);

// Limits the kernel to nodes whose attribute `_kernel` is this label.
TF_CAPI_EXPORT
void TF_KernelBuilder_Label(struct TF_KernelBuilder *kernel_builder,
                            const char *label);

// Registers the kernel for the rest of the process, and frees the builder whatever happens. Its op may
// be registered later. Nodes that have a kernel already keep it.
TF_CAPI_EXPORT
void TF_RegisterKernelBuilder(const char *kernel_name,
                              struct TF_KernelBuilder *builder,
                              TF_Status *status);

// Like TF_RegisterKernelBuilder, with an encoded KernelDef in place of all that the builder says but
// its functions. The encoding ends at its first zero byte, and may be null.
TF_CAPI_EXPORT
void TF_RegisterKernelBuilderWithKernelDef(const char *serialized_kernel_def,
                                           const char *name,
                                           struct TF_KernelBuilder *builder,
                                           TF_Status *status);

// Frees a builder that has not been registered.
TF_CAPI_EXPORT void TF_DeleteKernelBuilder(struct TF_KernelBuilder *builder);

// Makes the kernel's creation fail with `status`. Its `delete_func` is still called.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_Failure(struct TF_OpKernelConstruction *ctx,
                                     TF_Status *status);

// Returns the name of the node, which lasts as long as `ctx`.
TF_CAPI_EXPORT TF_StringView TF_OpKernelConstruction_GetName(struct TF_OpKernelConstruction *ctx);

// Returns the encoded NodeDef. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT
TF_Buffer *TF_OpKernelConstruction_GetNodeDef(struct TF_OpKernelConstruction *ctx,
                                              TF_Status *status);

// Says whether the node has this attribute.
TF_CAPI_EXPORT
bool TF_OpKernelConstruction_HasAttr(struct TF_OpKernelConstruction *ctx,
                                     const char *attr_name,
                                     TF_Status *status);

// Writes the two sizes of the attribute's TF_AttrMetadata. A missing one gives TF_INVALID_ARGUMENT.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrSize(struct TF_OpKernelConstruction *ctx,
                                         const char *attr_name,
                                         int32_t *list_size,
                                         int32_t *total_size,
                                         TF_Status *status);

// Writes a type attribute.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrType(struct TF_OpKernelConstruction *ctx,
                                         const char *attr_name,
                                         TF_DataType *val,
                                         TF_Status *status);

// Writes up to `max_vals` items of a list of types.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrTypeList(struct TF_OpKernelConstruction *ctx,
                                             const char *attr_name,
                                             TF_DataType *vals,
                                             int max_vals,
                                             TF_Status *status);

// Writes an integer attribute, which must fit.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrInt32(struct TF_OpKernelConstruction *ctx,
                                          const char *attr_name,
                                          int32_t *val,
                                          TF_Status *status);

// Writes up to `max_vals` items of a list of integers, which must fit.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrInt32List(struct TF_OpKernelConstruction *ctx,
                                              const char *attr_name,
                                              int32_t *vals,
                                              int max_vals,
                                              TF_Status *status);

// Writes an integer attribute.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrInt64(struct TF_OpKernelConstruction *ctx,
                                          const char *attr_name,
                                          int64_t *val,
                                          TF_Status *status);

// Writes up to `max_vals` items of a list of integers.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrInt64List(struct TF_OpKernelConstruction *ctx,
                                              const char *attr_name,
                                              int64_t *vals,
                                              int max_vals,
                                              TF_Status *status);

// Writes a float attribute.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrFloat(struct TF_OpKernelConstruction *ctx,
                                          const char *attr_name,
                                          float *val,
                                          TF_Status *status);

// Writes up to `max_vals` items of a list of floats.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrFloatList(struct TF_OpKernelConstruction *ctx,
                                              const char *attr_name,
                                              float *vals,
                                              int max_vals,
                                              TF_Status *status);

// Writes a boolean attribute.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrBool(struct TF_OpKernelConstruction *ctx,
                                         const char *attr_name,
                                         TF_Bool *val,
                                         TF_Status *status);

// Writes up to `max_vals` items of a list of booleans.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrBoolList(struct TF_OpKernelConstruction *ctx,
                                             const char *attr_name,
                                             TF_Bool *vals,
                                             int max_vals,
                                             TF_Status *status);

// Writes a copy of a tensor attribute, for the caller to free.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrTensor(struct TF_OpKernelConstruction *ctx,
                                           const char *attr_name,
                                           TF_Tensor **val,
                                           TF_Status *status);

// Writes up to `max_vals` items of a list of tensors, for the caller to free.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrTensorList(struct TF_OpKernelConstruction *ctx,
                                               const char *attr_name,
                                               TF_Tensor **vals,
                                               int max_vals,
                                               TF_Status *status);

// Writes up to `max_length` bytes of a string attribute, without a terminator.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrString(struct TF_OpKernelConstruction *ctx,
                                           const char *attr_name,
                                           char *val,
                                           size_t max_length,
                                           TF_Status *status);

// Copies up to `max_values` strings into `storage`, and writes where each starts and its length.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrStringList(struct TF_OpKernelConstruction *ctx,
                                               const char *attr_name,
                                               char **values,
                                               size_t *lengths,
                                               int max_values,
                                               void *storage,
                                               size_t storage_size,
                                               TF_Status *status);

// Returns a function attribute as an encoded NameAttrList, or null. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT
TF_Buffer *TF_OpKernelConstruction_GetAttrFunction(struct TF_OpKernelConstruction *ctx,
                                                   const char *attr_name,
                                                   TF_Status *status);

// Ends the call of an asynchronous kernel. Neither `done` nor the context may be used afterwards.
TF_CAPI_EXPORT void TF_RunAsyncOpKernelDoneCallback(struct TF_AsyncOpKernelDoneCallback *done);

// Makes the call last until a matching TF_DecNumDeferredOps.
TF_CAPI_EXPORT void TF_IncNumDeferredOps(struct TF_OpKernelContext *context);

// Says, on any thread, that the work which TF_IncNumDeferredOps announced has ended.
TF_CAPI_EXPORT void TF_DecNumDeferredOps(struct TF_OpKernelContext *context);

// Makes the call fail with `status`, unless that is TF_OK or the call has failed already.
TF_CAPI_EXPORT void TF_OpKernelContext_Failure(struct TF_OpKernelContext *ctx, TF_Status *status);

// Fails with TF_FAILED_PRECONDITION, as it does on TensorFlow's CPU: only the devices of StreamExecutor
// plugins have streams.
TF_CAPI_EXPORT
SP_Stream TF_GetStream(struct TF_OpKernelContext *ctx,
                       TF_Status *status);

// Returns a number that tells this run from others.
TF_CAPI_EXPORT int64_t TF_StepId(struct TF_OpKernelContext *ctx);

// The same as TF_StepId.
TF_CAPI_EXPORT int64_t TF_GetStepId(struct TF_OpKernelContext *ctx);

// Returns 0, the outermost frame. Every loop runs as TensorFlow runs a While that it has not lowered,
// which makes no frames.
TF_CAPI_EXPORT
uint64_t TF_GetFrameId(struct TF_OpKernelContext *_ctx);

// Returns 0, the only iteration of the frame of TF_GetFrameId.
TF_CAPI_EXPORT int64_t TF_GetIterId(struct TF_OpKernelContext *_ctx);

// Returns the number that ends the device's name.
TF_CAPI_EXPORT int TF_GetDeviceId(struct TF_OpKernelContext *ctx);

// Returns the full name of the device.
TF_CAPI_EXPORT TF_StringView TF_GetDeviceName(struct TF_OpKernelContext *ctx);

// Returns the GraphDef version that the library writes.
TF_CAPI_EXPORT int TF_GetGraphDefVersion(struct TF_OpKernelContext *_ctx);

// Returns the name of the node.
TF_CAPI_EXPORT TF_StringView TF_GetOpKernelName(struct TF_OpKernelContext *ctx);

// Returns the name of the container that holds the resources which name none.
TF_CAPI_EXPORT TF_StringView TF_GetResourceMgrDefaultContainerName(struct TF_OpKernelContext *_ctx);

// Returns the name of the tensor that an input comes from. It is empty outside graphs, and if there is
// no such input.
TF_CAPI_EXPORT
TF_StringView TF_GetOpKernelRequestedInput(struct TF_OpKernelContext *ctx,
                                           size_t index);

// Gives an empty buffer the encoded FunctionDefLibrary, as it was when the kernel was made.
TF_CAPI_EXPORT
void TF_GetSerializedFunctionDefLibrary(struct TF_OpKernelContext *ctx,
                                        TF_Buffer *serialized_function_def_library,
                                        TF_Status *status);

// Gives an empty buffer the encoded ConfigProto of the session or context.
TF_CAPI_EXPORT
void TF_GetSerializedConfigProto(struct TF_OpKernelContext *ctx,
                                 TF_Buffer *serialized_config_proto,
                                 TF_Status *status);

// Gives an empty buffer the encoded ResourceHandleProto of an input: its device, container and name.
TF_CAPI_EXPORT
void TF_GetSerializedResourceHandleProto(struct TF_OpKernelContext *ctx,
                                         int i,
                                         TF_Buffer *serialized_resource_handle_proto,
                                         TF_Status *status);

// Returns the rendezvous of the run, for use until the call ends.
TF_CAPI_EXPORT struct TF_RendezvousThunk TF_GetRendezvous(struct TF_OpKernelContext *ctx);

// Returns the number of input tensors.
TF_CAPI_EXPORT int TF_NumInputs(struct TF_OpKernelContext *ctx);

// Returns the number of output tensors.
TF_CAPI_EXPORT int TF_NumOutputs(struct TF_OpKernelContext *ctx);

// Returns the type of an input, plus 100 for a reference, or 0 if there is no such input.
TF_CAPI_EXPORT TF_DataType TF_InputDatatype(struct TF_OpKernelContext *ctx, int index);

// Like TF_InputDatatype, for an output.
TF_CAPI_EXPORT TF_DataType TF_ExpectedOutputDataType(struct TF_OpKernelContext *ctx, int i);

// Says whether an input is a string or a resource, or TF_KernelBuilder_HostMemory has named it.
TF_CAPI_EXPORT bool TF_IsHostMemoryInput(struct TF_OpKernelContext *ctx, int i, TF_Status *status);

// Like TF_IsHostMemoryInput, for an output.
TF_CAPI_EXPORT bool TF_IsHostMemoryOutput(struct TF_OpKernelContext *ctx, int i, TF_Status *status);

// Finds the indices of the input argument with this name.
TF_CAPI_EXPORT
void TF_InputRange(struct TF_OpKernelContext *ctx,
                   const char *name,
                   struct TF_InputRange_Args *args);

// Writes a handle to an input, whose elements must not be changed.
TF_CAPI_EXPORT
void TF_GetInput(struct TF_OpKernelContext *ctx,
                 int i,
                 TF_Tensor **tensor,
                 TF_Status *status);

// Makes `tensor` an output. It stays the caller's to delete.
TF_CAPI_EXPORT
void TF_SetOutput(struct TF_OpKernelContext *ctx,
                  int i,
                  const TF_Tensor *tensor,
                  TF_Status *status);

// Returns a handle to an output that has been set or allocated, or null.
TF_CAPI_EXPORT
TF_Tensor *TF_GetMutableOutput(struct TF_OpKernelContext *ctx,
                               int i,
                               TF_Status *status);

// Makes a new tensor an output, and returns a handle through which to fill it, or null. As in
// TensorFlow, the type is that of the output, whatever `dtype` and `len` say.
TF_CAPI_EXPORT
TF_Tensor *TF_AllocateOutput(struct TF_OpKernelContext *context,
                             int index,
                             TF_DataType dtype,
                             const int64_t *dims,
                             int num_dims,
                             size_t len,
                             TF_Status *status);

// Like TF_AllocateOutput, but takes over the memory of the first candidate that has the right type and
// size, and that nothing else can see, not even a handle from TF_GetInput. Writes its index, or -1, to
// `forwarded_input`, which may be null.
TF_CAPI_EXPORT
TF_Tensor *TF_ForwardInputOrAllocateOutput(struct TF_OpKernelContext *context,
                                           const int *candidate_input_indices,
                                           int num_candidate_input_indices,
                                           int output_index,
                                           const int64_t *output_dims,
                                           int output_num_dims,
                                           int *forwarded_input,
                                           TF_Status *status);

// Returns a tensor for the kernel's own use, or null. It lies in the host's memory, whatever
// `alloc_attrs` says.
TF_CAPI_EXPORT
TF_Tensor *TF_AllocateTemp(struct TF_OpKernelContext *context,
                           TF_DataType dtype,
                           const int64_t *dims,
                           int num_dims,
                           TF_AllocatorAttributes *alloc_attrs,
                           TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_KERNELS_H_ */

/* A plugin defines this, and registers its kernels there. TF_LoadPluggableDeviceLibrary calls it. */
#ifdef __cplusplus
extern "C"
#endif
void TF_InitKernel(void);
