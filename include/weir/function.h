// Tracing: the same calls that execute ops one by one make a function of them, which runs as one
// optimized plan.
//
// Made by `cargo xtask headers` from src/weir/function.

#ifndef WEIR_FUNCTION_H_
#define WEIR_FUNCTION_H_

#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

// A function of a context, with the variables and tensors that it uses. Many threads may call it.
typedef struct WEIR_Function WEIR_Function;

// A function that is being traced.
typedef struct WEIR_Trace WEIR_Trace;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Begins a function, or returns null on failure. Until WEIR_EndTrace or WEIR_DeleteTrace, the ops
// that this thread executes in `ctx` join the function instead, and give handles that have a type
// and a shape but no value. Traces nest.
//
// The function uses the handles from outside that its ops are given: a variable as it is at each
// call, and a tensor as it is now. Its stateful ops run in the order in which they were traced.
TF_CAPI_EXPORT
struct WEIR_Trace *WEIR_BeginTrace(TFE_Context *ctx,
                                   const char *name,
                                   TF_Status *status);

// Returns a new handle for the function's next parameter, or null on failure. A size or `num_dims`
// of -1 is left open. Free the handle with TFE_DeleteTensorHandle.
TF_CAPI_EXPORT
TFE_TensorHandle *WEIR_TraceParameter(struct WEIR_Trace *trace,
                                      TF_DataType dtype,
                                      const int64_t *dims,
                                      int num_dims,
                                      TF_Status *status);

// Ends and frees the trace. Returns the function with these results, or null on failure. Free it
// with WEIR_DeleteFunction.
TF_CAPI_EXPORT
struct WEIR_Function *WEIR_EndTrace(struct WEIR_Trace *trace,
                                    TFE_TensorHandle *const *results,
                                    int num_results,
                                    TF_Status *status);

// Ends and frees a trace that is not to become a function.
TF_CAPI_EXPORT void WEIR_DeleteTrace(struct WEIR_Trace *trace);

// Frees a function.
TF_CAPI_EXPORT void WEIR_DeleteFunction(struct WEIR_Function *function);

// Calls the function, as an op that tapes record and traces take in. Writes a new handle for each
// of its results to `outputs`, or nulls on failure.
TF_CAPI_EXPORT
void WEIR_FunctionCall(struct WEIR_Function *function,
                       TFE_TensorHandle *const *inputs,
                       int num_inputs,
                       TFE_TensorHandle **outputs,
                       int num_outputs,
                       TF_Status *status);

// Returns how many inputs a call takes.
TF_CAPI_EXPORT int WEIR_FunctionNumInputs(struct WEIR_Function *function);

// Returns how many outputs a call gives.
TF_CAPI_EXPORT int WEIR_FunctionNumOutputs(struct WEIR_Function *function);

// Returns the key of a signature's input, or null if there is none. The function owns the text.
TF_CAPI_EXPORT const char *WEIR_FunctionInputKey(struct WEIR_Function *function, int index);

// Returns the key of a signature's output, or null if there is none. The function owns the text.
TF_CAPI_EXPORT const char *WEIR_FunctionOutputKey(struct WEIR_Function *function, int index);

// Returns the name by which an attribute, such as a dataset's `f`, can refer to the function. By
// that name, it takes its inputs and then its captures. The function owns the text.
TF_CAPI_EXPORT const char *WEIR_FunctionName(struct WEIR_Function *function);

// Returns how many variables and tensors from outside the function takes as further arguments.
TF_CAPI_EXPORT int WEIR_FunctionNumCaptures(struct WEIR_Function *function);

// Returns one of those, which the caller does not free, or null if there is none at `index`.
TF_CAPI_EXPORT TFE_TensorHandle *WEIR_FunctionCapture(struct WEIR_Function *function, int index);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WEIR_FUNCTION_H_ */
