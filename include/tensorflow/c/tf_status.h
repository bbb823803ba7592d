// How a call ended: a code and a message. A call that takes a status clears it on success.
//
// Made by `cargo xtask headers` from src/tf_status.

#ifndef TENSORFLOW_C_TF_STATUS_H_
#define TENSORFLOW_C_TF_STATUS_H_

#include "tensorflow/c/c_api_macros.h"
#include "xla/tsl/c/tsl_status.h"

/* Made by TF_NewStatus, and freed by TF_DeleteStatus. */
typedef struct TSL_Status TF_Status;
/* TF_OK, or why a call failed. */
typedef TSL_Code TF_Code;
#define TF_PayloadVisitor TSL_PayloadVisitor

#define TF_OK TSL_OK
#define TF_CANCELLED TSL_CANCELLED
#define TF_UNKNOWN TSL_UNKNOWN
#define TF_INVALID_ARGUMENT TSL_INVALID_ARGUMENT
#define TF_DEADLINE_EXCEEDED TSL_DEADLINE_EXCEEDED
#define TF_NOT_FOUND TSL_NOT_FOUND
#define TF_ALREADY_EXISTS TSL_ALREADY_EXISTS
#define TF_PERMISSION_DENIED TSL_PERMISSION_DENIED
#define TF_RESOURCE_EXHAUSTED TSL_RESOURCE_EXHAUSTED
#define TF_FAILED_PRECONDITION TSL_FAILED_PRECONDITION
#define TF_ABORTED TSL_ABORTED
#define TF_OUT_OF_RANGE TSL_OUT_OF_RANGE
#define TF_UNIMPLEMENTED TSL_UNIMPLEMENTED
#define TF_INTERNAL TSL_INTERNAL
#define TF_UNAVAILABLE TSL_UNAVAILABLE
#define TF_DATA_LOSS TSL_DATA_LOSS
#define TF_UNAUTHENTICATED TSL_UNAUTHENTICATED

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns a status that says TF_OK. Free it with TF_DeleteStatus.
TF_CAPI_EXPORT TF_Status *TF_NewStatus(void);

// Frees a status.
TF_CAPI_EXPORT void TF_DeleteStatus(TF_Status *s);

// Replaces the status with `code` and a copy of `msg`. TF_OK keeps no message.
TF_CAPI_EXPORT void TF_SetStatus(TF_Status *s, TF_Code code, const char *msg);

// Attaches a copy of `value` to a failed status under `key`. A status that says TF_OK ignores it.
TF_CAPI_EXPORT void TF_SetPayload(TF_Status *s, const char *key, const char *value);

// Calls `visitor` with each payload and `capture`. The strings last until the visitor returns.
TF_CAPI_EXPORT void TF_ForEachPayload(const TF_Status *s, TF_PayloadVisitor visitor, void *capture);

// Sets the status from the errno value `error_code`, with a message that starts with `context`.
TF_CAPI_EXPORT void TF_SetStatusFromIOError(TF_Status *s, int error_code, const char *context);

// Returns the code. A null status says TF_OK.
TF_CAPI_EXPORT TF_Code TF_GetCode(const TF_Status *s);

// Returns the message, which is never null. The status owns it until it is next set or freed.
TF_CAPI_EXPORT const char *TF_Message(const TF_Status *s);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_TF_STATUS_H_ */
