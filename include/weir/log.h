// The library's messages. There are none until a callback, a level or TF_CPP_MIN_LOG_LEVEL is set.
//
// Made by `cargo xtask headers` from src/weir/log.

#ifndef WEIR_LOG_H_
#define WEIR_LOG_H_

#include "tensorflow/c/c_api_macros.h"

/* The numbers are those of TF_CPP_MIN_LOG_LEVEL. */
typedef enum WEIR_LogLevel {
  WEIR_LOG_INFO = 0,    /* A model was loaded, or a run was planned. */
  WEIR_LOG_WARNING = 1, /* A call failed, or will be slower than was asked. */
  WEIR_LOG_ERROR = 2,   /* Weir has a bug. */
  WEIR_LOG_OFF = 3
} WEIR_LogLevel;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Sends messages to `callback` with `user_data`, or with null to the standard error. A message has
// no line end, and lasts until the callback returns. It comes on the thread whose call it is about,
// so several may come at once, and calls under way may still use the earlier callback.
TF_CAPI_EXPORT void WEIR_SetLogCallback(void (*callback)(WEIR_LogLevel level,
                                                         const char *message,
                                                         void *user_data), void *user_data);

// Drops the messages below `level`, whatever TF_CPP_MIN_LOG_LEVEL says. With neither, a callback
// gets every message.
TF_CAPI_EXPORT void WEIR_SetLogLevel(WEIR_LogLevel level);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WEIR_LOG_H_ */
