/* The types behind TF_Status and TF_Code, under the names that TensorFlow gives them. */

#ifndef XLA_TSL_C_TSL_STATUS_H_
#define XLA_TSL_C_TSL_STATUS_H_

/* See TF_Status. */
typedef struct TSL_Status TSL_Status;

/* See TF_Code. */
typedef enum TSL_Code {
  TSL_OK = 0,
  TSL_CANCELLED = 1,
  TSL_UNKNOWN = 2,
  TSL_INVALID_ARGUMENT = 3,
  TSL_DEADLINE_EXCEEDED = 4,
  TSL_NOT_FOUND = 5,
  TSL_ALREADY_EXISTS = 6,
  TSL_PERMISSION_DENIED = 7,
  TSL_RESOURCE_EXHAUSTED = 8,
  TSL_FAILED_PRECONDITION = 9,
  TSL_ABORTED = 10,
  TSL_OUT_OF_RANGE = 11,
  TSL_UNIMPLEMENTED = 12,
  TSL_INTERNAL = 13,
  TSL_UNAVAILABLE = 14,
  TSL_DATA_LOSS = 15,
  TSL_UNAUTHENTICATED = 16
} TSL_Code;

#ifdef __cplusplus
extern "C" {
#endif

/* Is shown one payload of a status. The strings last until it returns. */
typedef void (*TSL_PayloadVisitor)(const char *key, const char *value, void *capture);

#ifdef __cplusplus
}
#endif

#endif
