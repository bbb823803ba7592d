// Variables, references and variants in kernels written in C.
//
// A kernel's first use of a variable locks all the variables among its inputs, and the end of its call
// unlocks them. So arguments that ask for a lock or a mode of access change nothing. Neither is a
// `copyFunc` called, since the library can copy the host's memory itself. An `updateFunc` must
// delete the tensors that it gets. The callbacks for variants may, and must not keep them.
//
// Made by `cargo xtask headers` from src/kernels_experimental.

#ifndef TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_
#define TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/kernels.h"

typedef struct TF_CoordinationServiceAgent TF_CoordinationServiceAgent;

// Stands for the locks of a call.
typedef struct TF_VariableInputLockHolder TF_VariableInputLockHolder;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Like TF_GetInput, for the argument with this name, which must be one tensor.
TF_CAPI_EXPORT
void TF_GetInputByName(TF_OpKernelContext *ctx,
                       const char *inputName,
                       TF_Tensor **tensor,
                       TF_Status *status);

// Says whether an input is a reference.
TF_CAPI_EXPORT bool TF_IsRefInput(TF_OpKernelContext *ctx, int i, TF_Status *status);

// Writes the sizes of a shape attribute, with -1 for unknown ones. `num_dims` must be its rank.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrTensorShape(TF_OpKernelConstruction *ctx,
                                                const char *attr_name,
                                                int64_t *dims,
                                                size_t num_dims,
                                                TF_Status *status);

// Gives the variable of a resource input the value of another input.
TF_CAPI_EXPORT
void TF_AssignVariable(TF_OpKernelContext *ctx,
                       int input_index,
                       int value_index,
                       bool validate_shape,
                       void (*_copyFunc)(TF_OpKernelContext *ctx, TF_Tensor *source, TF_Tensor *dest),
                       TF_Status *status);

// Like TF_AssignVariable for a reference input, which also becomes an output.
TF_CAPI_EXPORT
void TF_AssignRefVariable(TF_OpKernelContext *ctx,
                          int input_ref_index,
                          int output_ref_index,
                          int value_index,
                          bool _use_locking,
                          bool validate_shape,
                          void (*copyFunc)(TF_OpKernelContext *ctx,
                                           TF_Tensor *source,
                                           TF_Tensor *dest),
                          TF_Status *status);

// Has `updateFunc` change a variable in place by another input, which must have its shape.
TF_CAPI_EXPORT
void TF_AssignUpdateVariable(TF_OpKernelContext *ctx,
                             int input_index,
                             int value_index,
                             int Op,
                             int _isVariantType,
                             void (*_copyFunc)(TF_OpKernelContext *ctx,
                                               TF_Tensor *source,
                                               TF_Tensor *dest),
                             void (*updateFunc)(TF_OpKernelContext *ctx,
                                                TF_Tensor *tensor,
                                                TF_Tensor *value,
                                                int Op),
                             TF_Status *status);

// Locks the variables of the inputs that are listed. Free the holder with
// TF_ReleaseVariableInputLockHolder.
TF_CAPI_EXPORT
void TF_MaybeLockVariableInputMutexesInOrder(TF_OpKernelContext *ctx,
                                             bool _do_lock,
                                             bool _sparse,
                                             const int *inputs,
                                             size_t len,
                                             void (*_copyFunc)(TF_OpKernelContext *ctx,
                                                               TF_Tensor *source,
                                                               TF_Tensor *dest),
                                             struct TF_VariableInputLockHolder **lockHolder,
                                             TF_Status *status);

// Frees the holder. The variables stay locked until the call ends.
TF_CAPI_EXPORT
void TF_ReleaseVariableInputLockHolder(struct TF_VariableInputLockHolder *lockHolder);

// Writes a handle to the value of a resource or reference input. Changing its numbers before the call
// ends changes the variable, and nothing that was read from it earlier.
TF_CAPI_EXPORT
void TF_GetInputTensorFromVariable(TF_OpKernelContext *ctx,
                                   int input,
                                   bool _lock_held,
                                   bool _isVariantType,
                                   bool _sparse,
                                   void (*_copyFunc)(TF_OpKernelContext *ctx,
                                                     TF_Tensor *source,
                                                     TF_Tensor *dest),
                                   TF_Tensor **out,
                                   TF_Status *status);

// Makes a reference input an output. If either is no reference, the call fails.
TF_CAPI_EXPORT
void TF_OpKernelContext_ForwardRefInputToRefOutput(TF_OpKernelContext *ctx,
                                                   int32_t input_index,
                                                   int32_t output_index);

// Makes output 0 a reference to a new variable. `plugin_allocator`, unless it is null, gets zeros that it
// may fill or replace, and does not delete them.
TF_CAPI_EXPORT
void TF_TemporaryVariable(TF_OpKernelContext *ctx,
                          TF_DataType dtype,
                          const int64_t *dims,
                          int num_dims,
                          TF_StringView *var_name,
                          void (*plugin_allocator)(TF_OpKernelContext*,
                                                   TF_Tensor*,
                                                   TF_DataType,
                                                   const int64_t*,
                                                   int,
                                                   TF_Status*),
                          TF_Status *tf_status);

// Ends a variable from TF_TemporaryVariable, and makes its value output 0.
TF_CAPI_EXPORT
void TF_DestroyTemporaryVariable(TF_OpKernelContext *ctx,
                                 int index,
                                 TF_StringView *var_name,
                                 TF_Status *tf_status);

// Makes output 0 the sum of all inputs, which are variants. `binary_add_func` adds the tensors inside.
TF_CAPI_EXPORT
void TF_AddNVariant(TF_OpKernelContext *ctx,
                    void (*binary_add_func)(TF_OpKernelContext *ctx,
                                            TF_Tensor *a,
                                            TF_Tensor *b,
                                            TF_Tensor *out),
                    TF_Status *status);

// Makes output 0 a variant like input 0. `zeros_like_func` fills the tensors inside.
TF_CAPI_EXPORT
void TF_ZerosLikeVariant(TF_OpKernelContext *ctx,
                         void (*zeros_like_func)(TF_OpKernelContext *ctx,
                                                 TF_Tensor *input,
                                                 TF_Tensor *out),
                         TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_ */
