// Lets a plugin add to the library's messages, which weir/log.h directs. Formats are `printf`'s.
//
// Made by `cargo xtask headers` from src/logging.

#ifndef TENSORFLOW_C_LOGGING_H_
#define TENSORFLOW_C_LOGGING_H_

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_LogLevel {
  TF_INFO = 0,
  TF_WARNING = 1,
  TF_ERROR = 2,
  TF_FATAL = 3 /* It is logged as an error, and the process goes on. */
} TF_LogLevel;

/* Logs a message. One with any other level is dropped. */
TF_CAPI_EXPORT void TF_Log(TF_LogLevel level, const char *fmt, ...);

/* Logs as TF_INFO, if `level` is at most TF_CPP_MAX_VLOG_LEVEL, which is 0 unless it is set. */
TF_CAPI_EXPORT void TF_VLog(int level, const char *fmt, ...);

/* The same as TF_VLog. */
TF_CAPI_EXPORT void TF_DVLog(int level, const char *fmt, ...);

#ifdef __cplusplus
}
#endif

#endif  /* TENSORFLOW_C_LOGGING_H_ */
