// The elements of string tensors, for bindings that cannot call the inline code of ctstring.h.
//
// Made by `cargo xtask headers` from src/tf_tstring.

#ifndef TENSORFLOW_C_TF_TSTRING_H_
#define TENSORFLOW_C_TF_TSTRING_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/core/platform/ctstring.h"

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes uninitialized memory an empty string.
TF_CAPI_EXPORT void TF_StringInit(TF_TString *t);

// Replaces the initialized string `dst` with a copy of the bytes. TF_StringDealloc frees the copy.
TF_CAPI_EXPORT void TF_StringCopy(TF_TString *dst, const char *src, size_t size);

// Makes the initialized string `dst` refer to the bytes, which must outlive it. Null or an
// impossible size makes it empty.
TF_CAPI_EXPORT void TF_StringAssignView(TF_TString *dst, const char *src, size_t size);

// Returns the string's bytes, which it still owns.
TF_CAPI_EXPORT const char *TF_StringGetDataPointer(const TF_TString *tstr);

// Returns how the string is stored.
TF_CAPI_EXPORT TF_TString_Type TF_StringGetType(const TF_TString *str);

// Returns the string's length in bytes.
TF_CAPI_EXPORT size_t TF_StringGetSize(const TF_TString *tstr);

// Returns how many bytes fit without an allocation, or 0 if the string does not own its bytes.
TF_CAPI_EXPORT size_t TF_StringGetCapacity(const TF_TString *str);

// Frees what the string owns and leaves it empty, so a second call is harmless.
TF_CAPI_EXPORT void TF_StringDealloc(TF_TString *tstr);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_TF_TSTRING_H_ */
