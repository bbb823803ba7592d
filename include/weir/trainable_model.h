// Fine-tuning: a SavedModel whose variables and signatures are open to eager ops and tapes.
//
// Made by `cargo xtask headers` from src/weir/trainable_model.

#ifndef WEIR_TRAINABLE_MODEL_H_
#define WEIR_TRAINABLE_MODEL_H_

#include <stdbool.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/tf_status.h"
#include "weir/function.h"

// Its functions, and copies of its variables' handles, may outlive it.
typedef struct WEIR_TrainableModel WEIR_TrainableModel;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Loads the meta graph that has exactly these tags, or with none the one tagged "serve". Returns
// null on failure. Free the model with WEIR_DeleteTrainableModel.
TF_CAPI_EXPORT
struct WEIR_TrainableModel *WEIR_LoadTrainableModel(TFE_Context *ctx,
                                                    const char *export_dir,
                                                    const char *const *tags,
                                                    int num_tags,
                                                    TF_Status *status);

// Frees a model.
TF_CAPI_EXPORT void WEIR_DeleteTrainableModel(struct WEIR_TrainableModel *model);

// Returns how many variables the model's signatures use.
TF_CAPI_EXPORT int WEIR_TrainableModelNumVariables(const struct WEIR_TrainableModel *model);

// Returns a variable's handle, which the caller does not free, or null if there is none at `index`.
// They come in the order in which the signatures use them.
TF_CAPI_EXPORT
TFE_TensorHandle *WEIR_TrainableModelVariable(const struct WEIR_TrainableModel *model,
                                              int index);

// Returns a variable's name, such as "dense/kernel", or null. The model owns the text.
TF_CAPI_EXPORT
const char *WEIR_TrainableModelVariableName(const struct WEIR_TrainableModel *model,
                                            int index);

// Returns whether the model's author meant a variable to be trained, as a weight is and a moving
// average is not.
TF_CAPI_EXPORT
bool WEIR_TrainableModelVariableIsTrainable(const struct WEIR_TrainableModel *model,
                                            int index);

// Returns a signature, such as "serving_default", or null on failure. Its inputs and its outputs
// come in the order of their keys. Free it with WEIR_DeleteFunction.
TF_CAPI_EXPORT
WEIR_Function *WEIR_TrainableModelSignature(const struct WEIR_TrainableModel *model,
                                            const char *key,
                                            TF_Status *status);

// Writes the model, with its variables as they are now, as a SavedModel that TensorFlow loads.
// `export_dir` may be the folder that it came from.
TF_CAPI_EXPORT
void WEIR_SaveTrainableModel(const struct WEIR_TrainableModel *model,
                             const char *export_dir,
                             TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WEIR_TRAINABLE_MODEL_H_ */
