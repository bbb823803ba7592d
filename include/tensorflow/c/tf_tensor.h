// Tensors: a type, a shape, and elements in row-major order. A string element is a TF_TString.
//
// Made by `cargo xtask headers` from src/tf_tensor.

#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

/* Where a kernel wants a tensor to be allocated. */
typedef struct TF_AllocatorAttributes {
  size_t struct_size;
  TF_Bool on_host;
} TF_AllocatorAttributes;

#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)

// A tensor. Its elements stay at one address, where the caller may read and rewrite them.
typedef struct TF_Tensor TF_Tensor;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns a tensor over the caller's `len` bytes, or null if they are too few. Free it with
// TF_DeleteTensor.
//
// Numbers at a multiple of TF_TensorDefaultAlignment are used in place and never written. Other
// numbers are copied. Strings are neither copied nor read here, and are the deallocator's to free.
// The deallocator runs exactly once, on a thread of the caller's: before this returns, if the
// bytes were copied or refused.
TF_CAPI_EXPORT
struct TF_Tensor *TF_NewTensor(TF_DataType dtype,
                               const int64_t *dims,
                               int num_dims,
                               void *data,
                               size_t len,
                               void (*deallocator)(void *data, size_t len, void *arg),
                               void *deallocator_arg);

// Returns the alignment, in bytes, at which TF_NewTensor needs no copy.
TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);

// Returns a tensor over `len` fresh bytes, or null if they are too few or memory ran out. Strings
// start empty. TF_DeleteTensor frees the tensor and its strings.
TF_CAPI_EXPORT
struct TF_Tensor *TF_AllocateTensor(TF_DataType dtype,
                                    const int64_t *dims,
                                    int num_dims,
                                    size_t len);

// Returns `tensor` if the library allocated its bytes and no other tensor shares them, else null.
// Either way, the caller still frees `tensor`.
TF_CAPI_EXPORT struct TF_Tensor *TF_TensorMaybeMove(struct TF_Tensor *tensor);

// Frees a tensor.
TF_CAPI_EXPORT void TF_DeleteTensor(struct TF_Tensor *tensor);

// Returns the type of the elements.
TF_CAPI_EXPORT TF_DataType TF_TensorType(const struct TF_Tensor *tensor);

// Gives the same bytes another shape. A tensor whose shape needs more bytes cannot be fed.
TF_CAPI_EXPORT void TF_SetShape(struct TF_Tensor *tensor, const int64_t *dims, int num_dims);

// Returns the number of dimensions.
TF_CAPI_EXPORT int TF_NumDims(const struct TF_Tensor *tensor);

// Returns the size of one dimension, or -1 if there is no such dimension.
TF_CAPI_EXPORT int64_t TF_Dim(const struct TF_Tensor *tensor, int dim_index);

// Returns the number of bytes at TF_TensorData.
TF_CAPI_EXPORT size_t TF_TensorByteSize(const struct TF_Tensor *tensor);

// Returns the elements, which the tensor still owns. Null for a fetched resource or variant.
TF_CAPI_EXPORT void *TF_TensorData(const struct TF_Tensor *tensor);

// Returns the product of the dimensions.
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const struct TF_Tensor *tensor);

// Makes `to` share the bytes of `from`, as elements of `dtype` with the shape given. The sizes in
// bytes must agree. The caller still frees both tensors.
TF_CAPI_EXPORT
void TF_TensorBitcastFrom(const struct TF_Tensor *from,
                          TF_DataType dtype,
                          struct TF_Tensor *to,
                          const int64_t *new_dims,
                          int num_new_dims,
                          TF_Status *status);

// Returns whether TF_TensorData is a multiple of TF_TensorDefaultAlignment. Strings always count.
TF_CAPI_EXPORT bool TF_TensorIsAligned(const struct TF_Tensor *tensor);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_TF_TENSOR_H_ */
