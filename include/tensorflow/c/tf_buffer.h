// A run of bytes, usually an encoded protocol buffer.
//
// Made by `cargo xtask headers` from src/tf_buffer.

#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include <stddef.h>

#include "tensorflow/c/c_api_macros.h"

// Bytes, and the function that frees them, if any. A buffer that is to receive a result must be
// empty.
typedef struct TF_Buffer {
  const void *data;
  size_t length;
  void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns a buffer with a copy of the bytes. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT struct TF_Buffer *TF_NewBufferFromString(const void *proto, size_t proto_len);

// Returns an empty buffer. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT struct TF_Buffer *TF_NewBuffer(void);

// Calls the buffer's deallocator, if it has one, and frees the buffer.
TF_CAPI_EXPORT void TF_DeleteBuffer(struct TF_Buffer *buffer);

// Returns the buffer's fields. The buffer still owns the bytes.
TF_CAPI_EXPORT struct TF_Buffer TF_GetBuffer(struct TF_Buffer *buffer);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_TF_BUFFER_H_ */
