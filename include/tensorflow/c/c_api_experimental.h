// More for graphs and eager execution, and reading checkpoints without a graph.
//
// Made by `cargo xtask headers` from src/c_api_experimental.

#ifndef TENSORFLOW_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_C_API_EXPERIMENTAL_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"

// An op's name and type attributes. TF_AttrBuilderCheckCanRunOnDevice reports the first mistake.
typedef struct TF_AttrBuilder TF_AttrBuilder;

// An open checkpoint.
typedef struct TF_CheckpointReader TF_CheckpointReader;

// A shape and a type. An unknown rank or size is -1, and an unknown type is 0.
typedef struct TF_ShapeAndType {
  int num_dims;
  int64_t *dims;
  TF_DataType dtype;
} TF_ShapeAndType;

// Shapes and types. The list owns its arrays.
typedef struct TF_ShapeAndTypeList {
  int num_items;
  struct TF_ShapeAndType *items;
} TF_ShapeAndTypeList;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns a builder with no attributes. Free it with TF_DeleteAttrBuilder.
TF_CAPI_EXPORT struct TF_AttrBuilder *TF_NewAttrBuilder(const char *op_name);

// Frees a builder.
TF_CAPI_EXPORT void TF_DeleteAttrBuilder(struct TF_AttrBuilder *builder);

// Sets a type.
TF_CAPI_EXPORT
void TF_AttrBuilderSetType(struct TF_AttrBuilder *builder,
                           const char *attr_name,
                           TF_DataType value);

// Sets a list of types.
TF_CAPI_EXPORT
void TF_AttrBuilderSetTypeList(struct TF_AttrBuilder *builder,
                               const char *attr_name,
                               const TF_DataType *values,
                               int num_values);

// Sets the status to TF_NOT_FOUND unless the op has a kernel for a device of this type, such as
// "CPU", and admits the types that were set.
TF_CAPI_EXPORT
void TF_AttrBuilderCheckCanRunOnDevice(struct TF_AttrBuilder *builder,
                                       const char *device_type,
                                       TF_Status *status);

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

// Returns the encoded form of a ServerDef in text form, or null on failure. Free it with
// TF_DeleteBuffer.
TF_CAPI_EXPORT TF_Buffer *TFE_GetServerDef(const char *text_proto, TF_Status *status);

// Does nothing, as in TensorFlow outside Google: the library needs no setting up.
TF_CAPI_EXPORT void TF_InitMain(const char *usage, int *argc, char ***argv);

// Returns a port that is free on the loopback address and has not been returned lately, or -1.
TF_CAPI_EXPORT int TF_PickUnusedPortOrDie(void);

// Makes the context one task of the cluster in an encoded ServerDef, in which every task is a client
// and calls this. They run collective ops together, under the `collective_group_leader` of its
// config. If that has a `coordination_config`, the call waits for all of them.
//
// Calling it again forgets all groups, and ends an abort.
TF_CAPI_EXPORT
void TFE_EnableCollectiveOps(TFE_Context *ctx,
                             const void *proto,
                             size_t proto_len,
                             TF_Status *status);

// Fails if `task` cannot be reached, does not answer within a positive `timeout_in_ms`, or has
// restarted since it joined a group with this one.
TF_CAPI_EXPORT
void TFE_CollectiveOpsCheckPeerHealth(TFE_Context *ctx,
                                      const char *task,
                                      int64_t timeout_in_ms,
                                      TF_Status *status);

// Infers the shapes of the op's outputs from its attributes and from `input_shapes`, whose types do
// not count. Nor do the inputs that were added to the op. Free the result with
// TF_DeleteShapeAndTypeList.
//
// The other arguments may be null, and so may their items. For each input, `input_tensors` has its
// value and `input_resource_shapes_and_types` the tensors that a resource holds.
// `output_resource_shapes_and_types` receives the same for each output: free it with
// TF_DeleteShapeAndTypeListArray. `input_tensor_as_shapes` is not used.
TF_CAPI_EXPORT
void TFE_InferShapes(TFE_Op *op,
                     struct TF_ShapeAndTypeList *input_shapes,
                     TF_Tensor **input_tensors,
                     struct TF_ShapeAndTypeList *_input_tensor_as_shapes,
                     struct TF_ShapeAndTypeList **input_resource_shapes_and_types,
                     struct TF_ShapeAndTypeList **output_shapes,
                     struct TF_ShapeAndTypeList ***output_resource_shapes_and_types,
                     TF_Status *status);

// Returns a handle to a copy of the scalar in the `len` bytes at `data`, or null on failure. Free it
// with TFE_DeleteTensorHandle.
TF_CAPI_EXPORT
TFE_TensorHandle *TFE_NewTensorHandleFromScalar(TF_DataType data_type,
                                                void *data,
                                                size_t len,
                                                TF_Status *status);

// Fails the context's collective ops with the error in `status`, which stays as it is: those that
// wait, and all later ones. With TF_OK, it does nothing.
TF_CAPI_EXPORT void TFE_AbortCollectiveOps(TFE_Context *ctx, TF_Status *status);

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

// Returns a ConfigProto with this many CPU devices, for TF_SetConfig. Its first setting is that of
// TF_EnableXLACompilation. A GPU's memory always grows as it is needed. Free the buffer with
// TF_DeleteBuffer.
TF_CAPI_EXPORT
TF_Buffer *TF_CreateConfig(unsigned char enable_xla_compilation,
                           unsigned char gpu_memory_allow_growth,
                           unsigned int num_cpu_devices);

// Returns a RunOptions that asks for a full trace or for none. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT TF_Buffer *TF_CreateRunOptions(unsigned char enable_full_trace);

// Loads a plugin, and calls those of GetPjrtApi, TF_InitKernel and TF_InitGraph that it has. Its devices
// appear in the sessions and contexts that are made afterwards. Returns null on failure, as for a
// library that is no plugin. Free the handle with TF_DeletePluggableDeviceLibraryHandle.
TF_CAPI_EXPORT
TF_Library *TF_LoadPluggableDeviceLibrary(const char *library_filename,
                                          TF_Status *status);

// Frees the handle. The plugin stays loaded.
TF_CAPI_EXPORT void TF_DeletePluggableDeviceLibraryHandle(TF_Library *lib_handle);

// Runs the node named "fifo_queue_dequeue_" and then `tensor_id`, which waits while its queue is
// empty. Returns its tensor, or null on failure. Free that with TF_DeleteTensor.
TF_CAPI_EXPORT
TF_Tensor *TF_DequeueNamedTensor(TF_Session *session,
                                 int tensor_id,
                                 TF_Status *status);

// Feeds `tensor`, which the caller keeps, to the node named "arg_tensor_enqueue_" and then
// `tensor_id`. Runs the one named "fifo_queue_enqueue_" likewise, which waits while its queue is full.
TF_CAPI_EXPORT
void TF_EnqueueNamedTensor(TF_Session *session,
                           int tensor_id,
                           TF_Tensor *tensor,
                           TF_Status *status);

// Returns a list of scalars of unknown type, or null on failure. Free it with
// TF_DeleteShapeAndTypeList.
TF_CAPI_EXPORT struct TF_ShapeAndTypeList *TF_NewShapeAndTypeList(int num_shapes);

// Gives one item a copy of `dims`.
TF_CAPI_EXPORT
void TF_ShapeAndTypeListSetShape(struct TF_ShapeAndTypeList *shape_list,
                                 int index,
                                 const int64_t *dims,
                                 int num_dims);

// Makes the rank of one item unknown.
TF_CAPI_EXPORT
void TF_ShapeAndTypeListSetUnknownShape(struct TF_ShapeAndTypeList *shape_list,
                                        int index);

// Sets the type of one item.
TF_CAPI_EXPORT
void TF_ShapeAndTypeListSetDtype(struct TF_ShapeAndTypeList *shape_list,
                                 int index,
                                 TF_DataType dtype);

// Frees a list.
TF_CAPI_EXPORT void TF_DeleteShapeAndTypeList(struct TF_ShapeAndTypeList *shape_list);

// Frees an array from TFE_InferShapes, and the lists in it.
TF_CAPI_EXPORT
void TF_DeleteShapeAndTypeListArray(struct TF_ShapeAndTypeList **shape_list_array,
                                    int num_items);

// Has sessions with these options compile whatever they can, or not. Enabling it also does what
// TF_SetTfXlaCpuGlobalJit(1) and TF_SetXlaMinClusterSize(1) do, and disabling does not undo that.
TF_CAPI_EXPORT void TF_EnableXLACompilation(TF_SessionOptions *options, unsigned char enable);

// Says whether an automatic cluster, once compiled, runs other shapes on Weir's own kernels until
// they come again. Returns the previous setting, which starts as 1.
TF_CAPI_EXPORT unsigned char TF_SetXlaEnableLazyCompilation(unsigned char enable);

// Says whether automatic clustering may use a plugin that runs on the CPU. Returns the previous
// setting, which starts as 0.
TF_CAPI_EXPORT unsigned char TF_SetTfXlaCpuGlobalJit(unsigned char enable);

// Overrides every config: "1" and "2" turn automatic clustering on, "-1" turns it off, and "0"
// leaves it to the config again. "single-gpu(N)" does so for GPUs alone, and "fusible" clusters
// all but products and convolutions. Any other text changes nothing.
TF_CAPI_EXPORT void TF_SetXlaAutoJitMode(const char *mode);

// Returns whether TF_SetXlaAutoJitMode has turned automatic clustering on for any device.
TF_CAPI_EXPORT unsigned char TF_GetXlaAutoJitEnabled(void);

// Sets the fewest ops that are clustered automatically. It starts as 4.
TF_CAPI_EXPORT void TF_SetXlaMinClusterSize(int size);

// Returns what TF_SetXlaConstantFoldingDisabled has set. It starts as 0.
TF_CAPI_EXPORT unsigned char TF_GetXlaConstantFoldingDisabled(void);

// Says whether ops on constants alone are left for XLA, and not computed ahead. This is for tests.
TF_CAPI_EXPORT void TF_SetXlaConstantFoldingDisabled(unsigned char should_enable);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_C_API_EXPERIMENTAL_H_ */
