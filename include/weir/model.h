// Calling a SavedModel by the keys of its signatures, with no tensor names to find.
//
// Made by `cargo xtask headers` from src/weir/model.

#ifndef WEIR_MODEL_H_
#define WEIR_MODEL_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"

// A loaded SavedModel. Any number of threads may run one model at once.
typedef struct WEIR_Model WEIR_Model;

// A signature that is ready to run at fixed shapes. One thread at a time may run it.
typedef struct WEIR_PreparedCall WEIR_PreparedCall;

// An entry point of a model. The model owns it.
typedef struct WEIR_Signature WEIR_Signature;

// One input or output. Whatever gave it owns it and all that it points to. Later versions may add
// members at the end.
typedef struct WEIR_TensorInfo {
  // The parts of a sparse tensor "x" are "x/dense_shape", "x/indices" and "x/values". Those of a
  // ragged one are "x/0", "x/1" and so on.
  const char *key;
  // The tensor's name in the graph, such as "serving_default_image:0".
  const char *name;
  // The type of its elements.
  TF_DataType dtype;
  // The rank, or -1 if it may be any.
  int num_dims;
  // The size of each dimension, or -1 where it may be any.
  const int64_t *dims;
} WEIR_TensorInfo;

// The caller's memory for the elements of one tensor, in row-major order and at any alignment.
typedef struct WEIR_Buffer {
  // The first element.
  void *data;
  // The bytes at `data`.
  size_t len;
} WEIR_Buffer;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Loads the SavedModel in `export_dir`: its graph with the tag "serve", or its only one. Each run
// uses up to `num_threads` threads, the caller's included, and 0 means one for each core. Returns
// null on failure. Free the model with WEIR_DeleteModel.
TF_CAPI_EXPORT
struct WEIR_Model *WEIR_LoadModel(const char *export_dir,
                                  int num_threads,
                                  TF_Status *status);

// Like WEIR_LoadModel, for the graph that has exactly these tags if there are any, and with the
// settings in `options` unless that is null. The caller keeps `options`.
TF_CAPI_EXPORT
struct WEIR_Model *WEIR_LoadModelWithOptions(const char *export_dir,
                                             const char *const *tags,
                                             int num_tags,
                                             const TF_SessionOptions *options,
                                             TF_Status *status);

// Frees a model and its signatures. Its outputs and its prepared calls stay valid.
TF_CAPI_EXPORT void WEIR_DeleteModel(struct WEIR_Model *model);

// Makes a signature ready to run at the shapes of `examples`, which the caller keeps. The keys are
// those of WEIR_ModelRun, and no input or output may be a string. Returns null on failure. Free the
// call with WEIR_DeletePreparedCall.
//
// It runs the signature a few times on the examples, and then puts back the variables that have
// changed meanwhile. Other effects, as on tables or files, stay.
TF_CAPI_EXPORT
struct WEIR_PreparedCall *WEIR_PrepareCall(const struct WEIR_Model *model,
                                           const char *signature,
                                           const char *const *input_keys,
                                           TF_Tensor *const *examples,
                                           int num_inputs,
                                           const char *const *output_keys,
                                           int num_outputs,
                                           TF_Status *status);

// Returns an output with the shape that each run gives it, or null if there is none at `index`.
// They come in the order in which they were asked for, and the call owns them.
TF_CAPI_EXPORT
const struct WEIR_TensorInfo *WEIR_PreparedCallOutput(const struct WEIR_PreparedCall *call,
                                                      int index);

// Reads `inputs`, runs the signature and writes `outputs`, each in the order that the call was
// prepared with. The caller keeps the buffers, which may overlap. An input's has exactly the bytes
// of its example, and an output's at least those that it needs. A failed run writes nothing.
//
// If the model has one thread and its sizes do not depend on the values, a run that succeeds
// neither allocates nor waits for a lock.
TF_CAPI_EXPORT
void WEIR_RunPreparedCall(const struct WEIR_PreparedCall *call,
                          const struct WEIR_Buffer *inputs,
                          int num_inputs,
                          const struct WEIR_Buffer *outputs,
                          int num_outputs,
                          TF_Status *status);

// Frees a prepared call.
TF_CAPI_EXPORT void WEIR_DeletePreparedCall(struct WEIR_PreparedCall *call);

// Returns a tensor over the caller's `len` bytes of numbers, or null on failure. Unlike
// TF_NewTensor, it copies them only if they are not aligned for their type. They are never written,
// and stay the caller's, who keeps them until the tensor and any eager handle of it are freed. Free
// the tensor with TF_DeleteTensor.
TF_CAPI_EXPORT
TF_Tensor *WEIR_BorrowTensor(TF_DataType dtype,
                             const int64_t *dims,
                             int num_dims,
                             const void *data,
                             size_t len,
                             TF_Status *status);

// Runs the signature that has this key. A null one means "serving_default", or the only signature.
//
// `input_keys` says which input each of `inputs` is, and `output_keys` which output to write to
// each of `outputs`. Null in place of either array means all of them, in the signature's order. An
// input that has a default may be left out. A wrong key gives a list of the right ones.
//
// The caller keeps the inputs. The outputs are new tensors for the caller to free with
// TF_DeleteTensor, or nulls on failure.
TF_CAPI_EXPORT
void WEIR_ModelRun(const struct WEIR_Model *model,
                   const char *signature,
                   const char *const *input_keys,
                   TF_Tensor *const *inputs,
                   int num_inputs,
                   const char *const *output_keys,
                   TF_Tensor **outputs,
                   int num_outputs,
                   TF_Status *status);

// Returns how many signatures the model has.
TF_CAPI_EXPORT int WEIR_ModelNumSignatures(const struct WEIR_Model *model);

// Returns a signature, which the model owns, or null if there is none at `index`. They come in the
// order of their keys.
TF_CAPI_EXPORT
const struct WEIR_Signature *WEIR_ModelSignatureAt(const struct WEIR_Model *model,
                                                   int index);

// Returns the signature that has this key, which the model owns. A null key means
// "serving_default", or the only signature. A wrong one gives null and a list of the right ones.
TF_CAPI_EXPORT
const struct WEIR_Signature *WEIR_ModelSignature(const struct WEIR_Model *model,
                                                 const char *key,
                                                 TF_Status *status);

// Returns the signature's key, which the model owns.
TF_CAPI_EXPORT const char *WEIR_SignatureKey(const struct WEIR_Signature *signature);

// Returns how many inputs the signature has.
TF_CAPI_EXPORT int WEIR_SignatureNumInputs(const struct WEIR_Signature *signature);

// Returns an input, which the model owns, or null if there is none at `index`. They come in the
// order of their keys, byte by byte.
TF_CAPI_EXPORT
const struct WEIR_TensorInfo *WEIR_SignatureInput(const struct WEIR_Signature *signature,
                                                  int index);

// Returns how many outputs the signature has.
TF_CAPI_EXPORT int WEIR_SignatureNumOutputs(const struct WEIR_Signature *signature);

// Like WEIR_SignatureInput, for an output.
TF_CAPI_EXPORT
const struct WEIR_TensorInfo *WEIR_SignatureOutput(const struct WEIR_Signature *signature,
                                                   int index);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WEIR_MODEL_H_ */
