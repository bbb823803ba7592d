// Sharing tensors with other libraries through DLPack. Each `void*` tensor is a DLManagedTensor.
//
// Made by `cargo xtask headers` from src/eager/dlpack.

#ifndef TENSORFLOW_C_EAGER_DLPACK_H_
#define TENSORFLOW_C_EAGER_DLPACK_H_

#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
namespace tensorflow {
const char *const kDlTensorCapsuleName = "dltensor";
}
#endif

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the DLDevice that holds the handle's elements, or null on failure. Free it with free().
TF_CAPI_EXPORT void *TFE_GetDLDevice(TFE_TensorHandle *h, TF_Status *status);

// Returns a tensor over the handle's own elements, or null on failure. It may outlive the handle.
// Call its deleter once.
TF_CAPI_EXPORT void *TFE_HandleToDLPack(TFE_TensorHandle *h, TF_Status *status);

// Returns a handle on the first CPU that takes over the tensor, or null on failure, when the tensor
// stays the caller's. Its deleter runs once, on a thread of the caller's.
//
// Elements that are aligned and in row-major order are used in place and never written. Others are
// copied. Free the handle with TFE_DeleteTensorHandle.
TF_CAPI_EXPORT
TFE_TensorHandle *TFE_HandleFromDLPack(void *dlm,
                                       TF_Status *status,
                                       TFE_Context *ctx);

// Calls the tensor's deleter, if it has one.
TF_CAPI_EXPORT void TFE_CallDLManagedTensorDeleter(void *dlm);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_EAGER_DLPACK_H_ */

#ifdef __cplusplus
namespace tensorflow {
using ::TFE_CallDLManagedTensorDeleter;
using ::TFE_GetDLDevice;
using ::TFE_HandleFromDLPack;
using ::TFE_HandleToDLPack;
}
#endif
