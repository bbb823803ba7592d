// More for graphs, and reading checkpoints without one.
//
// Made by `cargo xtask headers` from src/c_api_experimental.

#ifndef TENSORFLOW_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_C_API_EXPERIMENTAL_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"

// An open checkpoint.
typedef struct TF_CheckpointReader TF_CheckpointReader;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Opens the checkpoint whose files start with `filename`, or returns null. Free it with
// TF_DeleteCheckpointReader.
TF_CAPI_EXPORT
struct TF_CheckpointReader *TF_NewCheckpointReader(const char *filename,
                                                   TF_Status *status);

// Frees a reader. Tensors that it returned stay valid.
TF_CAPI_EXPORT void TF_DeleteCheckpointReader(struct TF_CheckpointReader *reader);

// Returns 1 if the checkpoint has a tensor of this name, and otherwise 0.
TF_CAPI_EXPORT
int TF_CheckpointReaderHasTensor(struct TF_CheckpointReader *reader,
                                 const char *name);

// Returns the number of tensors.
TF_CAPI_EXPORT int TF_CheckpointReaderSize(struct TF_CheckpointReader *reader);

// Returns one of the tensors' sorted names, which the reader owns, or null if there are fewer.
TF_CAPI_EXPORT
const char *TF_CheckpointReaderGetVariable(struct TF_CheckpointReader *reader,
                                           int index);

// Returns a tensor's type, or 0 if there is no such tensor.
TF_CAPI_EXPORT
TF_DataType TF_CheckpointReaderGetVariableDataType(struct TF_CheckpointReader *reader,
                                                   const char *name);

// Returns a tensor's rank, or -1 if there is no such tensor.
TF_CAPI_EXPORT
int TF_CheckpointReaderGetVariableNumDims(struct TF_CheckpointReader *reader,
                                          const char *name);

// Writes a tensor's sizes to `dims`. `num_dims` must be its rank.
TF_CAPI_EXPORT
void TF_CheckpointReaderGetVariableShape(struct TF_CheckpointReader *reader,
                                         const char *name,
                                         int64_t *dims,
                                         int num_dims,
                                         TF_Status *status);

// Reads a tensor and checks its checksum. Returns it, for the caller to free, or null on failure.
TF_CAPI_EXPORT
TF_Tensor *TF_CheckpointReaderGetTensor(struct TF_CheckpointReader *reader,
                                        const char *name,
                                        TF_Status *status);

// Returns a description for people to read, and writes its length. Free it with free().
TF_CAPI_EXPORT const char *TF_GraphDebugString(TF_Graph *graph, size_t *len);

// Returns a description for people to read, and writes its length. Free it with free().
TF_CAPI_EXPORT char *TF_FunctionDebugString(TF_Function *func, size_t *len);

// Removes a function from the graph. Operations that call it can no longer run.
TF_CAPI_EXPORT void TF_GraphRemoveFunction(TF_Graph *g, const char *func_name, TF_Status *status);

// Says whether colocation with an operation outside the GraphDef is refused. By default it is.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetValidateColocationConstraints(TF_ImportGraphDefOptions *opts,
                                                              unsigned char enable);

// Returns the name of the attribute that gives the length of a list input, or null on failure.
// Never free it.
TF_CAPI_EXPORT
const char *TF_GetNumberAttrForOpListInput(const char *op_name,
                                           int input_index,
                                           TF_Status *status);

// Returns 1 if the op has state or side effects, and otherwise 0.
TF_CAPI_EXPORT int TF_OpIsStateful(const char *op_type, TF_Status *status);

// Sets the status to TF_INTERNAL with a copy of the message.
TF_CAPI_EXPORT void TF_MakeInternalErrorStatus(TF_Status *status, const char *message);

// Returns a ConfigProto with this many CPU devices, for TF_SetConfig. It also carries the other two
// settings, which have no effect here. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT
TF_Buffer *TF_CreateConfig(unsigned char enable_xla_compilation,
                           unsigned char gpu_memory_allow_growth,
                           unsigned int num_cpu_devices);

// Returns a RunOptions that asks for a full trace or for none. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT TF_Buffer *TF_CreateRunOptions(unsigned char enable_full_trace);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_C_API_EXPERIMENTAL_H_ */
