//! Gradient tapes. A tape records the eager ops and function calls that follow from the tensors and
//! variables that it watches, and then gives gradients. It works inside a trace too.
//!
//! ```c
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/eager/c_api.h"
//! #include "tensorflow/c/eager/c_api_unified_experimental.h"
//! #include "tensorflow/c/tf_status.h"
//!
//! /* Flags for a new tape. */
//! enum {
//!   WEIR_TAPE_PERSISTENT = 1,     /* It can give gradients more than once. */
//!   WEIR_TAPE_WATCH_VARIABLES = 2 /* It watches every variable that an op is given. */
//! };
//!
//! /* Computes a gradient by running ops in `ctx`. `op` has the attributes. `output_gradients` has a
//!  * handle for each output that is a float, a complex number or a variant, and null for the others.
//!  * Set each element of `input_gradients` to a new handle, which the library frees, or leave it null
//!  * for no gradient. The other handles are only lent. */
//! typedef void (*WEIR_GradientFunction)(TFE_Context *ctx, const TFE_Op *op,
//!                                       TFE_TensorHandle *const *inputs, int num_inputs,
//!                                       TFE_TensorHandle *const *outputs,
//!                                       TFE_TensorHandle *const *output_gradients, int num_outputs,
//!                                       TFE_TensorHandle **input_gradients, void *data,
//!                                       TF_Status *status);
//!
//! /* Computes one tensor by running ops in `ctx`. Returns a new handle, which the library frees. */
//! typedef TFE_TensorHandle *(*WEIR_CheckedFunction)(TFE_Context *ctx, TFE_TensorHandle *const *inputs,
//!                                                   int num_inputs, void *data, TF_Status *status);
//! ```

mod custom;
mod recording;
