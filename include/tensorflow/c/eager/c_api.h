// Eager execution: ops and functions that run as they are called.
//
// Contexts and tensor handles may be used by many threads at once, and an op by one at a time. They
// may be deleted in any order. A null argument gives an error status, or a harmless result where
// there is no status. Every delete function accepts null.
//
// Made by `cargo xtask headers` from src/eager/c_api.

#ifndef TENSORFLOW_C_EAGER_C_API_H_
#define TENSORFLOW_C_EAGER_C_API_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"

/* The devices, variables and functions that ops run with. */
typedef struct TFE_Context TFE_Context;

/* A tensor on a device. Under an asynchronous executor it may not have been computed yet. */
typedef struct TFE_TensorHandle TFE_TensorHandle;

/* An op or a function call, while it is being described. */
typedef struct TFE_Op TFE_Op;

/* What happens to an input that is on another device than its op. */
typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,        /* It is an error. */
  TFE_DEVICE_PLACEMENT_WARN = 1,            /* It is copied, with a line on standard error. */
  TFE_DEVICE_PLACEMENT_SILENT = 2,          /* It is copied. This is the default. */
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3 /* Only an int32 tensor is copied. */
} TFE_ContextDevicePlacementPolicy;

// How a context is to be made.
typedef struct TFE_ContextOptions TFE_ContextOptions;

// The shape that a tensor has in its device's memory.
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes the context one task of the cluster in an encoded ServerDef, and the client of the others,
// whose devices its ops may then name. It starts a server of its own, and waits for theirs.
//
// The workers free what they hold for the context once they have not heard from it for
// `keep_alive_secs`. With 0 they never do.
TF_CAPI_EXPORT
void TFE_ContextSetServerDef(TFE_Context *ctx,
                             int keep_alive_secs,
                             const void *proto,
                             size_t proto_len,
                             TF_Status *status);

// Returns the default options. Free them with TFE_DeleteContextOptions.
TF_CAPI_EXPORT struct TFE_ContextOptions *TFE_NewContextOptions(void);

// Sets the threads, CPU devices and soft placement from an encoded ConfigProto.
TF_CAPI_EXPORT
void TFE_ContextOptionsSetConfig(struct TFE_ContextOptions *options,
                                 const void *proto,
                                 size_t proto_len,
                                 TF_Status *status);

// Makes the context's own executor asynchronous: TFE_Execute then returns before the op has run.
TF_CAPI_EXPORT
void TFE_ContextOptionsSetAsync(struct TFE_ContextOptions *options,
                                unsigned char enable);

// Sets the policy of the threads that choose none.
TF_CAPI_EXPORT
void TFE_ContextOptionsSetDevicePlacementPolicy(struct TFE_ContextOptions *options,
                                                TFE_ContextDevicePlacementPolicy policy);

// Frees options.
TF_CAPI_EXPORT void TFE_DeleteContextOptions(struct TFE_ContextOptions *options);

// Returns a context, or null on failure. Free it with TFE_DeleteContext.
TF_CAPI_EXPORT
TFE_Context *TFE_NewContext(const struct TFE_ContextOptions *opts,
                            TF_Status *status);

// Runs what the context's executor has queued, and frees the context. Its handles stay valid.
TF_CAPI_EXPORT void TFE_DeleteContext(TFE_Context *ctx);

// Returns the context's devices, or null on failure. Free them with TF_DeleteDeviceList.
TF_CAPI_EXPORT TF_DeviceList *TFE_ContextListDevices(TFE_Context *ctx, TF_Status *status);

// Waits for queued ops, and frees the kernels and spare memory. Seeded random ops start over.
TF_CAPI_EXPORT void TFE_ContextClearCaches(TFE_Context *ctx);

// Sets the calling thread's policy.
TF_CAPI_EXPORT
void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context *ctx,
                                                    TFE_ContextDevicePlacementPolicy policy);

// Returns the calling thread's policy.
TF_CAPI_EXPORT
TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context *ctx);

// Starts to collect the graphs of the functions that are called.
TF_CAPI_EXPORT void TFE_ContextEnableRunMetadata(TFE_Context *ctx);

// Stops collecting, and forgets what was not exported.
TF_CAPI_EXPORT void TFE_ContextDisableRunMetadata(TFE_Context *ctx);

// Waits for the calling thread's executor, and moves what was collected into `buf`, as an encoded
// RunMetadata.
TF_CAPI_EXPORT
void TFE_ContextExportRunMetadata(TFE_Context *ctx,
                                  TF_Buffer *buf,
                                  TF_Status *status);

// Starts a step. Steps nest.
TF_CAPI_EXPORT void TFE_ContextStartStep(TFE_Context *ctx);

// Ends a step. The end of the outermost frees the stacks and tensor arrays that were made in it.
TF_CAPI_EXPORT void TFE_ContextEndStep(TFE_Context *ctx);

// Waits for the tensor and describes it, or returns null. Free the result with
// TFE_DeleteTensorDebugInfo.
TF_CAPI_EXPORT
struct TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle *h,
                                                            TF_Status *status);

// Frees a description.
TF_CAPI_EXPORT void TFE_DeleteTensorDebugInfo(struct TFE_TensorDebugInfo *debug_info);

// Returns the number of dimensions.
TF_CAPI_EXPORT int TFE_TensorDebugInfoOnDeviceNumDims(struct TFE_TensorDebugInfo *debug_info);

// Returns the size of one dimension, or -1 if there is no such dimension.
TF_CAPI_EXPORT
int64_t TFE_TensorDebugInfoOnDeviceDim(struct TFE_TensorDebugInfo *debug_info,
                                       int dim_index);

// Like TFE_ContextAddFunction, for an encoded FunctionDef.
TF_CAPI_EXPORT
void TFE_ContextAddFunctionDef(TFE_Context *ctx,
                               const char *serialized_function_def,
                               size_t size,
                               TF_Status *status);

// Adds a function, which the caller still frees. Adding an equal one again is counted, and adding
// another of the same name is an error.
TF_CAPI_EXPORT
void TFE_ContextAddFunction(TFE_Context *ctx,
                            TF_Function *function,
                            TF_Status *status);

// Undoes one addition of a function. Calls that are queued still run.
TF_CAPI_EXPORT
void TFE_ContextRemoveFunction(TFE_Context *ctx,
                               const char *name,
                               TF_Status *status);

// Returns whether the context has a function of this name.
TF_CAPI_EXPORT unsigned char TFE_ContextHasFunction(TFE_Context *ctx, const char *name);

// Returns a handle on the first CPU, or null on failure. Free it with TFE_DeleteTensorHandle.
//
// It shares the numbers of `t`, which the caller may free at once. Strings are copied.
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *t, TF_Status *status);

// Frees a handle. Ops that were given it keep what they need.
TF_CAPI_EXPORT void TFE_DeleteTensorHandle(TFE_TensorHandle *h);

// Returns the type of the elements.
TF_CAPI_EXPORT TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *h);

// Returns the number of dimensions, or -1 on failure.
TF_CAPI_EXPORT int TFE_TensorHandleNumDims(TFE_TensorHandle *h, TF_Status *status);

// Returns the product of the dimensions, or -1 on failure.
TF_CAPI_EXPORT int64_t TFE_TensorHandleNumElements(TFE_TensorHandle *h, TF_Status *status);

// Returns the size of one dimension, or -1 on failure.
TF_CAPI_EXPORT int64_t TFE_TensorHandleDim(TFE_TensorHandle *h, int dim_index, TF_Status *status);

// Returns the device of the op that made the handle, or null on failure. The handle owns the text.
TF_CAPI_EXPORT const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *h, TF_Status *status);

// Returns the device that holds the elements, or null on failure. The handle owns the text.
TF_CAPI_EXPORT
const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *h,
                                              TF_Status *status);

// Returns another handle to the same tensor, or null on failure. Free both.
TF_CAPI_EXPORT
TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *h,
                                                    TF_Status *status);

// Returns the value, or null on failure. Free it with TF_DeleteTensor. It shares the handle's
// numbers, so do not write to them.
TF_CAPI_EXPORT TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *h, TF_Status *status);

// Returns a handle to the same value on another device, or null on failure. Free it with
// TFE_DeleteTensorHandle.
TF_CAPI_EXPORT
TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *h,
                                               TFE_Context *ctx,
                                               const char *device_name,
                                               TF_Status *status);

// Returns an op of this type, or a call of this function, or null on failure. Free it with
// TFE_DeleteOp.
TF_CAPI_EXPORT
TFE_Op *TFE_NewOp(TFE_Context *ctx,
                  const char *op_or_function_name,
                  TF_Status *status);

// Frees an op. A run that it has queued goes on.
TF_CAPI_EXPORT void TFE_DeleteOp(TFE_Op *op);

// Returns the op's type or function, or null on failure. The op owns the text.
TF_CAPI_EXPORT const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status);

// Returns the op's context, which the caller does not free, or null on failure.
TF_CAPI_EXPORT TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status);

// Asks for a device by all or part of its name. An empty name or null leaves the choice open.
TF_CAPI_EXPORT void TFE_OpSetDevice(TFE_Op *op, const char *device_name, TF_Status *status);

// Returns the device that the op asks for or, once it has run, the one that it ran on. The text
// lasts until the op is changed, executed or freed.
TF_CAPI_EXPORT const char *TFE_OpGetDevice(const TFE_Op *op, TF_Status *status);

// Adds an input, which sets its argument's type attribute. The caller still frees the handle.
TF_CAPI_EXPORT void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status);

// Adds the inputs of a list argument, which set its length and type attributes.
TF_CAPI_EXPORT
void TFE_OpAddInputList(TFE_Op *op,
                        TFE_TensorHandle **inputs,
                        int num_inputs,
                        TF_Status *status);

// Returns the number of inputs that have been added, or -1 on failure.
TF_CAPI_EXPORT int TFE_OpGetFlatInputCount(const TFE_Op *op, TF_Status *status);

// Returns an input, which the op owns, or null on failure.
TF_CAPI_EXPORT TFE_TensorHandle *TFE_OpGetFlatInput(const TFE_Op *op, int index, TF_Status *status);

// Returns how many tensors an input argument stands for, or -1 if the attributes do not say yet.
TF_CAPI_EXPORT int TFE_OpGetInputLength(TFE_Op *op, const char *input_name, TF_Status *status);

// Returns how many tensors an output argument stands for, or -1 if the attributes do not say yet.
TF_CAPI_EXPORT int TFE_OpGetOutputLength(TFE_Op *op, const char *output_name, TF_Status *status);

// Runs the op. `*num_retvals` gives the room in `retvals`, and receives the number of outputs.
// Free each with TFE_DeleteTensorHandle.
//
// An op that runs gives up its inputs and keeps its attributes. Under an asynchronous executor it
// is only queued, and a failure shows in its outputs and in the executor.
TF_CAPI_EXPORT
void TFE_Execute(TFE_Op *op,
                 TFE_TensorHandle **retvals,
                 int *num_retvals,
                 TF_Status *status);

// Returns the kind of value that an attribute takes, and says whether it takes a list of them.
TF_CAPI_EXPORT
TF_AttrType TFE_OpGetAttrType(TFE_Op *op,
                              const char *attr_name,
                              unsigned char *is_list,
                              TF_Status *status);

// Like TFE_OpGetAttrType, by the name of an op or function.
TF_CAPI_EXPORT
TF_AttrType TFE_OpNameGetAttrType(TFE_Context *ctx,
                                  const char *op_or_function_name,
                                  const char *attr_name,
                                  unsigned char *is_list,
                                  TF_Status *status);

// Sets a string attribute to `length` bytes.
TF_CAPI_EXPORT
void TFE_OpSetAttrString(TFE_Op *op,
                         const char *attr_name,
                         const void *value,
                         size_t length);

// Sets an integer attribute.
TF_CAPI_EXPORT void TFE_OpSetAttrInt(TFE_Op *op, const char *attr_name, int64_t value);

// Sets a float attribute.
TF_CAPI_EXPORT void TFE_OpSetAttrFloat(TFE_Op *op, const char *attr_name, float value);

// Sets a boolean attribute.
TF_CAPI_EXPORT void TFE_OpSetAttrBool(TFE_Op *op, const char *attr_name, unsigned char value);

// Sets a type attribute.
TF_CAPI_EXPORT void TFE_OpSetAttrType(TFE_Op *op, const char *attr_name, TF_DataType value);

// Sets a shape attribute. -1 is an unknown size, and as `num_dims` an unknown rank.
TF_CAPI_EXPORT
void TFE_OpSetAttrShape(TFE_Op *op,
                        const char *attr_name,
                        const int64_t *dims,
                        int num_dims,
                        TF_Status *out_status);

// Sets a function attribute to the function whose name is these `length` bytes.
TF_CAPI_EXPORT
void TFE_OpSetAttrFunctionName(TFE_Op *op,
                               const char *attr_name,
                               const char *data,
                               size_t length);

// Sets a tensor attribute to a copy of `tensor`, which the caller still frees.
TF_CAPI_EXPORT
void TFE_OpSetAttrTensor(TFE_Op *op,
                         const char *attr_name,
                         TF_Tensor *tensor,
                         TF_Status *status);

// Sets a list of strings, each with its length.
TF_CAPI_EXPORT
void TFE_OpSetAttrStringList(TFE_Op *op,
                             const char *attr_name,
                             const void *const *values,
                             const size_t *lengths,
                             int num_values);

// Sets a list of integers.
TF_CAPI_EXPORT
void TFE_OpSetAttrIntList(TFE_Op *op,
                          const char *attr_name,
                          const int64_t *values,
                          int num_values);

// Sets a list of floats.
TF_CAPI_EXPORT
void TFE_OpSetAttrFloatList(TFE_Op *op,
                            const char *attr_name,
                            const float *values,
                            int num_values);

// Sets a list of booleans.
TF_CAPI_EXPORT
void TFE_OpSetAttrBoolList(TFE_Op *op,
                           const char *attr_name,
                           const unsigned char *values,
                           int num_values);

// Sets a list of types.
TF_CAPI_EXPORT
void TFE_OpSetAttrTypeList(TFE_Op *op,
                           const char *attr_name,
                           const TF_DataType *values,
                           int num_values);

// Sets a list of shapes, each as in TFE_OpSetAttrShape.
TF_CAPI_EXPORT
void TFE_OpSetAttrShapeList(TFE_Op *op,
                            const char *attr_name,
                            const int64_t **dims,
                            const int *num_dims,
                            int num_values,
                            TF_Status *out_status);

// Sets a function attribute to the function that `value` calls, with the attributes that it has.
TF_CAPI_EXPORT void TFE_OpSetAttrFunction(TFE_Op *op, const char *attr_name, const TFE_Op *value);

// Sets a list of functions, each as in TFE_OpSetAttrFunction.
TF_CAPI_EXPORT
void TFE_OpSetAttrFunctionList(TFE_Op *op,
                               const char *attr_name,
                               const TFE_Op **value,
                               int num_values);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_EAGER_C_API_H_ */
