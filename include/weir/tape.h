// Gradient tapes. A tape records the eager ops and function calls that follow from the tensors and
// variables that it watches, and then gives gradients. It works inside a trace too.
//
// Made by `cargo xtask headers` from src/weir/tape.

#ifndef WEIR_TAPE_H_
#define WEIR_TAPE_H_

#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"
#include "tensorflow/c/tf_status.h"

/* Flags for a new tape. */
enum {
  WEIR_TAPE_PERSISTENT = 1,     /* It can give gradients more than once. */
  WEIR_TAPE_WATCH_VARIABLES = 2 /* It watches every variable that an op is given. */
};

/* Computes a gradient by running ops in `ctx`. `op` has the attributes. `output_gradients` has a
 * handle for each output that is a float, a complex number or a variant, and null for the others.
 * Set each element of `input_gradients` to a new handle, which the library frees, or leave it null
 * for no gradient. The other handles are only lent. */
typedef void (*WEIR_GradientFunction)(TFE_Context *ctx, const TFE_Op *op,
                                      TFE_TensorHandle *const *inputs, int num_inputs,
                                      TFE_TensorHandle *const *outputs,
                                      TFE_TensorHandle *const *output_gradients, int num_outputs,
                                      TFE_TensorHandle **input_gradients, void *data,
                                      TF_Status *status);

/* Computes one tensor by running ops in `ctx`. Returns a new handle, which the library frees. */
typedef TFE_TensorHandle *(*WEIR_CheckedFunction)(TFE_Context *ctx, TFE_TensorHandle *const *inputs,
                                                  int num_inputs, void *data, TF_Status *status);

// One thread at a time may use a tape.
typedef struct WEIR_Tape WEIR_Tape;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes `function` the gradient of every op of this type that the context's tapes record from now
// on, also inside functions. A null one brings the op's own gradient back.
//
// For an op inside a function, it is traced once: it gets traced tensors, and can use no variable.
// `deleter`, unless it is null, gets `data` exactly once, when that is no longer needed.
TF_CAPI_EXPORT
void WEIR_RegisterGradient(TFE_Context *ctx,
                           const char *op_type,
                           WEIR_GradientFunction function,
                           void *data,
                           void (*deleter)(void *data),
                           TF_Status *status);

// Gives a custom gradient to one call, or to any ops that have made `outputs` from `inputs`.
// Writes a new handle with the value of each output to `results`, or nulls on failure. The
// gradients of those go through `function` to `inputs`, and not through the ops.
//
// Inside a trace, `function` is traced at once and becomes part of the traced function. `data` and
// `deleter` are as for WEIR_RegisterGradient.
TF_CAPI_EXPORT
void WEIR_AttachGradient(TFE_Context *ctx,
                         TFE_TensorHandle *const *inputs,
                         int num_inputs,
                         TFE_TensorHandle *const *outputs,
                         int num_outputs,
                         WEIR_GradientFunction function,
                         void *data,
                         void (*deleter)(void *data),
                         TFE_TensorHandle **results,
                         TF_Status *status);

// Returns the largest difference between an element of the Jacobian of `function` as a tape gives
// it, and as central differences with a step of `delta` do. On failure it returns NaN.
//
// Each element of each input of floats or complex numbers is varied, and of each variable, which
// gets its value back. Good steps are 1e-6 for doubles and 1e-2 for floats.
TF_CAPI_EXPORT
double WEIR_CheckGradient(TFE_Context *ctx,
                          WEIR_CheckedFunction function,
                          void *data,
                          TFE_TensorHandle *const *inputs,
                          int num_inputs,
                          double delta,
                          TF_Status *status);

// Returns a tape that records this thread's ops from now on, or null on failure. Free it with
// WEIR_DeleteTape. One that begins inside a trace records that trace's ops.
//
// Tapes nest: one records the gradients that later ones give, and so has those of higher order.
TF_CAPI_EXPORT struct WEIR_Tape *WEIR_NewTape(TFE_Context *ctx, uint32_t flags, TF_Status *status);

// Like WEIR_NewTape, for the ops that TF_ExecuteOperation executes or traces in `ctx`.
TF_CAPI_EXPORT
struct WEIR_Tape *WEIR_NewAbstractTape(TF_ExecutionContext *ctx,
                                       uint32_t flags,
                                       TF_Status *status);

// Returns the handle by which a tape knows `tensor`, even a traced one, or null on failure. The
// caller does not free it. TF_CreateAbstractTensorFromEagerTensor goes the other way.
TF_CAPI_EXPORT
TFE_TensorHandle *WEIR_AbstractTensorHandle(TF_AbstractTensor *tensor,
                                            TF_Status *status);

// Frees a tape, and all that it holds.
TF_CAPI_EXPORT void WEIR_DeleteTape(struct WEIR_Tape *tape);

// Follows a tensor of floats or complex numbers from now on, or a variable by any of its handles.
TF_CAPI_EXPORT
void WEIR_TapeWatch(struct WEIR_Tape *tape,
                    TFE_TensorHandle *tensor,
                    TF_Status *status);

// Stops recording. To the tape, the results of ops are then constants.
TF_CAPI_EXPORT void WEIR_TapePause(struct WEIR_Tape *tape);

// Records again, and from now on the ops of the calling thread.
TF_CAPI_EXPORT void WEIR_TapeResume(struct WEIR_Tape *tape);

// Writes the gradient of the sum of `targets` by each source to `gradients`: a new handle for the
// caller to free, or null if no recorded op leads from that source to a target. A source is a
// watched tensor or variable, or a result that the tape recorded. On failure, all are null.
//
// `target_gradients`, or any element of it, may be null, which stands for ones.
//
// With a null `indices`, every gradient is dense. Otherwise one that only gathers contribute to
// stays sparse: it holds the rows that were gathered, each once, and its element of `indices`
// receives a new int64 vector of their positions. The other elements are set to null.
//
// A tape that is not persistent frees its tensors on the way, and then refuses every call.
TF_CAPI_EXPORT
void WEIR_TapeGradient(struct WEIR_Tape *tape,
                       TFE_TensorHandle *const *targets,
                       TFE_TensorHandle *const *target_gradients,
                       int num_targets,
                       TFE_TensorHandle *const *sources,
                       int num_sources,
                       TFE_TensorHandle **gradients,
                       TFE_TensorHandle **indices,
                       TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WEIR_TAPE_H_ */
