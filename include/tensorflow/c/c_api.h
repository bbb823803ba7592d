// Graphs, and the sessions that run them.
//
// Any function may be called on any thread. A null argument gives an error status, or a harmless
// result where there is no status. Every delete function accepts null.
//
// Made by `cargo xtask headers` from src/c_api.

#ifndef TENSORFLOW_C_C_API_H_
#define TENSORFLOW_C_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/c/tf_tstring.h"

/* Bytes that belong to someone else. */
typedef struct TF_StringView {
  const char *data;
  size_t len;
} TF_StringView;

/* No such options exist. Pass null. */
typedef struct TF_FunctionOptions TF_FunctionOptions;

// How each op of a list is presented in a binding: its names, order of arguments and documentation.
typedef struct TF_ApiDefMap TF_ApiDefMap;

// A session with a graph of its own, which grows by TF_ExtendGraph.
typedef struct TF_DeprecatedSession TF_DeprecatedSession;

// A copy of what is known about some devices.
typedef struct TF_DeviceList TF_DeviceList;

// A named graph with inputs and outputs, which operations can call.
typedef struct TF_Function TF_Function;

// Operations joined by tensors, and the functions that they call.
typedef struct TF_Graph TF_Graph;

// How a GraphDef is to be imported. Every string is copied. The import reports the first mistake.
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;

// What an import was asked to return.
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;

// A shared library that has been loaded.
typedef struct TF_Library TF_Library;

// A node of a graph. The graph owns it, and the strings that describe it.
typedef struct TF_Operation TF_Operation;

// An operation that is being described. TF_FinishOperation reports the first mistake in it.
typedef struct TF_OperationDescription TF_OperationDescription;

// One task of a cluster, with devices and variables of its own.
typedef struct TF_Server TF_Server;

// Runs a graph and holds its variables. Any number of threads may run one session at once.
typedef struct TF_Session TF_Session;

// How a session is to be made.
typedef struct TF_SessionOptions TF_SessionOptions;

// One output of an operation.
typedef struct TF_Output {
  struct TF_Operation *oper;
  int index;
} TF_Output;

// One input of an operation.
typedef struct TF_Input {
  struct TF_Operation *oper;
  int index;
} TF_Input;

// What an attribute holds, and how much room reading it takes.
typedef struct TF_AttrMetadata {
  unsigned char is_list;
  // The length of a list, or else -1.
  int64_t list_size;
  // The kind of the value, or of a list's items.
  TF_AttrType type;
  // The bytes of all strings, or the dimensions of all shapes. -1 for a lone shape of unknown
  // rank, for an empty list and for the other kinds.
  int64_t total_size;
} TF_AttrMetadata;

// A loop that is being built. The caller adds to both graphs, sets `cond_output`, each of
// `body_outputs` and `name`, and changes nothing else. Each array has `ninputs` elements.
typedef struct TF_WhileParams {
  int ninputs;
  // Computes whether to go on, a bool scalar, from `cond_inputs`.
  struct TF_Graph *cond_graph;
  const struct TF_Output *cond_inputs;
  struct TF_Output cond_output;
  // Computes the next values of the variables from `body_inputs`.
  struct TF_Graph *body_graph;
  const struct TF_Output *body_inputs;
  struct TF_Output *body_outputs;
  // The prefix of the names of the loop's operations.
  const char *name;
} TF_WhileParams;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the TensorFlow version that this library stands in for, then Weir's own. Never free it.
TF_CAPI_EXPORT const char *TF_Version(void);

// Replaces the type, shape and elements of `to` with those of the encoded TensorProto in `from`.
TF_CAPI_EXPORT void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status);

// From now on, gives `listener` whatever a model prints with `tf.print`, in place of printing it.
// It is called on the thread that runs the model, and the text lasts until it returns.
TF_CAPI_EXPORT void TF_RegisterLogListener(void (*listener)(const char*));

// Starts an operation of an op or function. TF_FinishOperation frees the description.
TF_CAPI_EXPORT
struct TF_OperationDescription *TF_NewOperation(struct TF_Graph *graph,
                                                const char *op_type,
                                                const char *oper_name);

// The same as TF_NewOperation.
TF_CAPI_EXPORT
struct TF_OperationDescription *TF_NewOperationLocked(struct TF_Graph *graph,
                                                      const char *op_type,
                                                      const char *oper_name);

// Asks for a device.
TF_CAPI_EXPORT void TF_SetDevice(struct TF_OperationDescription *desc, const char *device);

// Gives the next input argument, which takes a single tensor.
TF_CAPI_EXPORT void TF_AddInput(struct TF_OperationDescription *desc, struct TF_Output input);

// Gives the next input argument, which takes a list.
TF_CAPI_EXPORT
void TF_AddInputList(struct TF_OperationDescription *desc,
                     const struct TF_Output *inputs,
                     int num_inputs);

// Makes the operation wait for `input`.
TF_CAPI_EXPORT
void TF_AddControlInput(struct TF_OperationDescription *desc,
                        struct TF_Operation *input);

// Asks for the same device as `op`.
TF_CAPI_EXPORT void TF_ColocateWith(struct TF_OperationDescription *desc, struct TF_Operation *op);

// Checks the description, adds the operation and returns it, or null on failure. The graph owns
// the operation. The description is freed either way.
TF_CAPI_EXPORT
struct TF_Operation *TF_FinishOperation(struct TF_OperationDescription *desc,
                                        TF_Status *status);

// The same as TF_FinishOperation.
TF_CAPI_EXPORT
struct TF_Operation *TF_FinishOperationLocked(struct TF_OperationDescription *desc,
                                              TF_Status *status);

// Sets a string attribute to `length` bytes.
TF_CAPI_EXPORT
void TF_SetAttrString(struct TF_OperationDescription *desc,
                      const char *attr_name,
                      const void *value,
                      size_t length);

// Sets a list of strings, each with its length.
TF_CAPI_EXPORT
void TF_SetAttrStringList(struct TF_OperationDescription *desc,
                          const char *attr_name,
                          const void *const *values,
                          const size_t *lengths,
                          int num_values);

// Sets an integer attribute.
TF_CAPI_EXPORT
void TF_SetAttrInt(struct TF_OperationDescription *desc,
                   const char *attr_name,
                   int64_t value);

// Sets a list of integers.
TF_CAPI_EXPORT
void TF_SetAttrIntList(struct TF_OperationDescription *desc,
                       const char *attr_name,
                       const int64_t *values,
                       int num_values);

// Sets a float attribute.
TF_CAPI_EXPORT
void TF_SetAttrFloat(struct TF_OperationDescription *desc,
                     const char *attr_name,
                     float value);

// Sets a list of floats.
TF_CAPI_EXPORT
void TF_SetAttrFloatList(struct TF_OperationDescription *desc,
                         const char *attr_name,
                         const float *values,
                         int num_values);

// Sets a boolean attribute.
TF_CAPI_EXPORT
void TF_SetAttrBool(struct TF_OperationDescription *desc,
                    const char *attr_name,
                    unsigned char value);

// Sets a list of booleans.
TF_CAPI_EXPORT
void TF_SetAttrBoolList(struct TF_OperationDescription *desc,
                        const char *attr_name,
                        const unsigned char *values,
                        int num_values);

// Sets a type attribute.
TF_CAPI_EXPORT
void TF_SetAttrType(struct TF_OperationDescription *desc,
                    const char *attr_name,
                    TF_DataType value);

// Sets a list of types.
TF_CAPI_EXPORT
void TF_SetAttrTypeList(struct TF_OperationDescription *desc,
                        const char *attr_name,
                        const TF_DataType *values,
                        int num_values);

// Leaves an attribute to the callers of the function that this graph becomes. They set it under
// the name `placeholder`.
TF_CAPI_EXPORT
void TF_SetAttrPlaceholder(struct TF_OperationDescription *desc,
                           const char *attr_name,
                           const char *placeholder);

// Sets a function attribute to the function whose name is these `length` bytes.
TF_CAPI_EXPORT
void TF_SetAttrFuncName(struct TF_OperationDescription *desc,
                        const char *attr_name,
                        const char *value,
                        size_t length);

// Sets a shape attribute. -1 is an unknown size, and as `num_dims` an unknown rank.
TF_CAPI_EXPORT
void TF_SetAttrShape(struct TF_OperationDescription *desc,
                     const char *attr_name,
                     const int64_t *dims,
                     int num_dims);

// Sets a list of shapes, each as in TF_SetAttrShape.
TF_CAPI_EXPORT
void TF_SetAttrShapeList(struct TF_OperationDescription *desc,
                         const char *attr_name,
                         const int64_t *const *dims,
                         const int *num_dims,
                         int num_shapes);

// Sets a shape attribute from an encoded TensorShapeProto.
TF_CAPI_EXPORT
void TF_SetAttrTensorShapeProto(struct TF_OperationDescription *desc,
                                const char *attr_name,
                                const void *proto,
                                size_t proto_len,
                                TF_Status *status);

// Sets a list of shapes from encoded TensorShapeProtos.
TF_CAPI_EXPORT
void TF_SetAttrTensorShapeProtoList(struct TF_OperationDescription *desc,
                                    const char *attr_name,
                                    const void *const *protos,
                                    const size_t *proto_lens,
                                    int num_shapes,
                                    TF_Status *status);

// Sets a tensor attribute to a copy of `value`, which the caller still frees.
TF_CAPI_EXPORT
void TF_SetAttrTensor(struct TF_OperationDescription *desc,
                      const char *attr_name,
                      TF_Tensor *value,
                      TF_Status *status);

// Sets a list of tensors to copies of `values`, which the caller still frees.
TF_CAPI_EXPORT
void TF_SetAttrTensorList(struct TF_OperationDescription *desc,
                          const char *attr_name,
                          TF_Tensor *const *values,
                          int num_values,
                          TF_Status *status);

// Sets an attribute of any kind from an encoded AttrValue.
TF_CAPI_EXPORT
void TF_SetAttrValueProto(struct TF_OperationDescription *desc,
                          const char *attr_name,
                          const void *proto,
                          size_t proto_len,
                          TF_Status *status);

// Returns a session with an empty graph, or null on failure. Free it with
// TF_DeleteDeprecatedSession.
TF_CAPI_EXPORT
struct TF_DeprecatedSession *TF_NewDeprecatedSession(const struct TF_SessionOptions *opts,
                                                     TF_Status *status);

// Like TF_CloseSession.
TF_CAPI_EXPORT
void TF_CloseDeprecatedSession(struct TF_DeprecatedSession *session,
                               TF_Status *status);

// Frees a session and its graph.
TF_CAPI_EXPORT
void TF_DeleteDeprecatedSession(struct TF_DeprecatedSession *session,
                                TF_Status *status);

// Closes every session of this process, of either kind. That puts the variables of all containers
// out of reach, whichever `containers` names. With a target, it closes that master's sessions instead,
// and empties those containers, or else the default one, on all tasks.
TF_CAPI_EXPORT
void TF_Reset(const struct TF_SessionOptions *opts,
              const char **containers,
              int ncontainers,
              TF_Status *status);

// Adds the nodes of an encoded GraphDef, whose inputs may name nodes that were added before.
TF_CAPI_EXPORT
void TF_ExtendGraph(struct TF_DeprecatedSession *session,
                    const void *proto,
                    size_t proto_len,
                    TF_Status *status);

// Like TF_SessionRun, with tensors named as in "node:0".
TF_CAPI_EXPORT
void TF_Run(struct TF_DeprecatedSession *session,
            const TF_Buffer *run_options,
            const char **input_names,
            TF_Tensor **inputs,
            int ninputs,
            const char **output_names,
            TF_Tensor **outputs,
            int noutputs,
            const char **target_oper_names,
            int ntargets,
            TF_Buffer *run_metadata,
            TF_Status *status);

// Like TF_SessionPRunSetup, with names.
TF_CAPI_EXPORT
void TF_PRunSetup(struct TF_DeprecatedSession *session,
                  const char **input_names,
                  int ninputs,
                  const char **output_names,
                  int noutputs,
                  const char **target_oper_names,
                  int ntargets,
                  const char **handle,
                  TF_Status *status);

// Like TF_SessionPRun, with names.
TF_CAPI_EXPORT
void TF_PRun(struct TF_DeprecatedSession *session,
             const char *handle,
             const char **input_names,
             TF_Tensor **inputs,
             int ninputs,
             const char **output_names,
             TF_Tensor **outputs,
             int noutputs,
             const char **target_oper_names,
             int ntargets,
             TF_Status *status);

// Like TF_SessionListDevices.
TF_CAPI_EXPORT
struct TF_DeviceList *TF_DeprecatedSessionListDevices(struct TF_DeprecatedSession *session,
                                                      TF_Status *status);

// Returns the session's devices, or null on failure. Free them with TF_DeleteDeviceList.
TF_CAPI_EXPORT
struct TF_DeviceList *TF_SessionListDevices(struct TF_Session *session,
                                            TF_Status *status);

// Frees a list, and with it the names that it gave out.
TF_CAPI_EXPORT void TF_DeleteDeviceList(struct TF_DeviceList *list);

// Returns the number of devices in the list.
TF_CAPI_EXPORT int TF_DeviceListCount(const struct TF_DeviceList *list);

// Returns a device's full name, which the list owns, or null on failure.
TF_CAPI_EXPORT
const char *TF_DeviceListName(const struct TF_DeviceList *list,
                              int index,
                              TF_Status *status);

// Returns a device's type, such as "CPU", which the list owns, or null on failure.
TF_CAPI_EXPORT
const char *TF_DeviceListType(const struct TF_DeviceList *list,
                              int index,
                              TF_Status *status);

// Returns a device's nominal memory, which limits nothing, or -1 on failure.
TF_CAPI_EXPORT
int64_t TF_DeviceListMemoryBytes(const struct TF_DeviceList *list,
                                 int index,
                                 TF_Status *status);

// Returns the random number that tells a device from others of its name, or 0 on failure.
TF_CAPI_EXPORT
uint64_t TF_DeviceListIncarnation(const struct TF_DeviceList *list,
                                  int index,
                                  TF_Status *status);

// Makes `new_src` feed `dst`, in place of a tensor of the same type and a compatible shape.
TF_CAPI_EXPORT
void TF_UpdateEdge(struct TF_Graph *graph,
                   struct TF_Output new_src,
                   struct TF_Input dst,
                   TF_Status *status);

// Makes `op` wait for `input`.
TF_CAPI_EXPORT
void TF_AddOperationControlInput(struct TF_Graph *graph,
                                 struct TF_Operation *op,
                                 struct TF_Operation *input);

// Makes `op` wait for nothing but its inputs.
TF_CAPI_EXPORT void TF_RemoveAllControlInputs(struct TF_Graph *graph, struct TF_Operation *op);

// Sets an attribute from an encoded AttrValue. The operation's inputs, and those of its outputs
// that are in use, must keep their types.
TF_CAPI_EXPORT
void TF_SetAttr(struct TF_Graph *graph,
                struct TF_Operation *op,
                const char *attr_name,
                TF_Buffer *attr_value_proto,
                TF_Status *status);

// Removes an attribute. One that the op declares returns to its default, and must have one.
TF_CAPI_EXPORT
void TF_ClearAttr(struct TF_Graph *graph,
                  struct TF_Operation *op,
                  const char *attr_name,
                  TF_Status *status);

// Records an encoded FullTypeDef, which is exported with the operation.
TF_CAPI_EXPORT
void TF_SetFullType(struct TF_Graph *graph,
                    struct TF_Operation *op,
                    const TF_Buffer *full_type_proto);

// Changes the device that `op` asks for.
TF_CAPI_EXPORT
void TF_SetRequestedDevice(struct TF_Graph *graph,
                           struct TF_Operation *op,
                           const char *device);

// Says what a resource or variant output holds, with an encoded HandleData.
TF_CAPI_EXPORT
void TF_SetHandleShapeAndType(struct TF_Graph *graph,
                              struct TF_Output output,
                              const void *proto,
                              size_t proto_len,
                              TF_Status *status);

// Gives the While operation `dst` one more input. First lengthen its attribute "T" with
// TF_SetAttr: each new type takes effect with its input.
TF_CAPI_EXPORT
void TF_AddWhileInputHack(struct TF_Graph *graph,
                          struct TF_Output new_src,
                          struct TF_Operation *dst,
                          TF_Status *status);

// Has no effect: an op without a shape function is always accepted, and its shapes are unknown.
TF_CAPI_EXPORT void TF_SetRequireShapeInferenceFns(struct TF_Graph *_graph, bool _require);

// Gives the empty buffer the graph as an encoded GraphDef. Imported fields survive, known or not.
TF_CAPI_EXPORT
void TF_GraphToGraphDef(struct TF_Graph *graph,
                        TF_Buffer *output_graph_def,
                        TF_Status *status);

// Gives the empty buffer the encoded OpDef of an op, or of one of the graph's functions.
TF_CAPI_EXPORT
void TF_GraphGetOpDef(struct TF_Graph *graph,
                      const char *op_name,
                      TF_Buffer *output_op_def,
                      TF_Status *status);

// Gives the empty buffer the graph's encoded VersionDef.
TF_CAPI_EXPORT
void TF_GraphVersions(struct TF_Graph *graph,
                      TF_Buffer *output_version_def,
                      TF_Status *status);

// Gives the empty buffer the operation as an encoded NodeDef.
TF_CAPI_EXPORT
void TF_OperationToNodeDef(struct TF_Operation *oper,
                           TF_Buffer *output_node_def,
                           TF_Status *status);

// Returns what a resource or variant output holds as an encoded HandleData, or null if that is
// unknown. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT TF_Buffer *TF_GetHandleShapeAndType(struct TF_Graph *graph, struct TF_Output output);

// If `output` is the same on every run, writes its value, for the caller to free, and returns 1.
// Otherwise writes null and returns 0, which alone is no error.
TF_CAPI_EXPORT
unsigned char TF_TryEvaluateConstant(struct TF_Graph *graph,
                                     struct TF_Output output,
                                     TF_Tensor **result,
                                     TF_Status *status);

// Loads a shared library and registers each scheme that its TF_InitPlugin offers, for good: see
// experimental/filesystem/filesystem_interface.h. A scheme that is refused does not stop the
// others, and the status tells of the first.
TF_CAPI_EXPORT void TF_RegisterFilesystemPlugin(const char *plugin_filename, TF_Status *status);

// Returns a function made of `opers`, or null on failure. Free it with TF_DeleteFunction.
//
// If `num_opers` is -1, the body is every operation but those of `inputs`. All that the body reads
// must be in it or among `inputs`. `output_names` and `description` may be null.
TF_CAPI_EXPORT
struct TF_Function *TF_GraphToFunction(const struct TF_Graph *fn_body,
                                       const char *fn_name,
                                       unsigned char append_hash_to_fn_name,
                                       int num_opers,
                                       const struct TF_Operation *const *opers,
                                       int ninputs,
                                       const struct TF_Output *inputs,
                                       int noutputs,
                                       const struct TF_Output *outputs,
                                       const char *const *output_names,
                                       const TF_FunctionOptions *opts,
                                       const char *description,
                                       TF_Status *status);

// Like TF_GraphToFunction, with operations that run even if no output needs them.
// `control_output_names` may be null.
TF_CAPI_EXPORT
struct TF_Function *TF_GraphToFunctionWithControlOutputs(const struct TF_Graph *fn_body,
                                                         const char *fn_name,
                                                         unsigned char append_hash_to_fn_name,
                                                         int num_opers,
                                                         const struct TF_Operation *const *opers,
                                                         int ninputs,
                                                         const struct TF_Output *inputs,
                                                         int noutputs,
                                                         const struct TF_Output *outputs,
                                                         const char *const *output_names,
                                                         int ncontrol_outputs,
                                                         const struct TF_Operation *const *control_outputs,
                                                         const char *const *control_output_names,
                                                         const TF_FunctionOptions *_opts,
                                                         const char *description,
                                                         TF_Status *status);

// Returns the function's name, which the function owns.
TF_CAPI_EXPORT const char *TF_FunctionName(struct TF_Function *func);

// Gives the empty buffer the function as an encoded FunctionDef.
TF_CAPI_EXPORT
void TF_FunctionToFunctionDef(struct TF_Function *func,
                              TF_Buffer *output_func_def,
                              TF_Status *status);

// Returns the function of an encoded FunctionDef, or null on failure. Free it with
// TF_DeleteFunction.
TF_CAPI_EXPORT
struct TF_Function *TF_FunctionImportFunctionDef(const void *proto,
                                                 size_t proto_len,
                                                 TF_Status *status);

// Sets one of the function's own attributes from an encoded AttrValue. Graphs keep their copies.
TF_CAPI_EXPORT
void TF_FunctionSetAttrValueProto(struct TF_Function *func,
                                  const char *attr_name,
                                  const void *proto,
                                  size_t proto_len,
                                  TF_Status *status);

// Gives the empty buffer one of the function's own attributes as an encoded AttrValue.
TF_CAPI_EXPORT
void TF_FunctionGetAttrValueProto(struct TF_Function *func,
                                  const char *attr_name,
                                  TF_Buffer *output_attr_value,
                                  TF_Status *status);

// Frees a function. Graphs keep their copies.
TF_CAPI_EXPORT void TF_DeleteFunction(struct TF_Function *func);

// Gives the graph a copy of `func`, and unless `grad` is null, of that as its gradient. Adding the
// same function again changes nothing. Another of the same name is refused.
TF_CAPI_EXPORT
void TF_GraphCopyFunction(struct TF_Graph *g,
                          const struct TF_Function *func,
                          const struct TF_Function *grad,
                          TF_Status *status);

// Returns the number of the graph's functions.
TF_CAPI_EXPORT int TF_GraphNumFunctions(struct TF_Graph *g);

// Writes copies of up to `max_func` of the graph's functions, for the caller to free, and returns
// how many it wrote.
TF_CAPI_EXPORT
int TF_GraphGetFunctions(struct TF_Graph *g,
                         struct TF_Function **funcs,
                         int max_func,
                         TF_Status *status);

// Adds operations that compute the gradient of the sum of all `y` with respect to each `x`, and
// stores their outputs in `dy`. Their names begin with "gradients/", or with "gradients_1/" and so
// on if that is taken. A refused call changes nothing.
//
// `dx` has the gradient of each `y`, or is null for ones. The gradient of a variable's handle is
// that of its value. An `x` whose every path stops gradients, as StopGradient does, gets a null
// operation. An `x` that no `y` depends on is an error, and so is an op with no gradient on the way.
//
// A call, If, Case or While on the way may be given more outputs, and copies of its functions that
// return them: they carry the values that its gradient reads.
//
// # Safety
// `y` has `ny` elements, as has `dx` unless it is null. `x` and `dy` have `nx`.
TF_CAPI_EXPORT
void TF_AddGradients(struct TF_Graph *g,
                     struct TF_Output *y,
                     int ny,
                     struct TF_Output *x,
                     int nx,
                     struct TF_Output *dx,
                     TF_Status *status,
                     struct TF_Output *dy);

// Like TF_AddGradients, with names that begin with `prefix` and a slash unless it is null. No
// operation may have that prefix already.
//
// # Safety
// As for TF_AddGradients.
TF_CAPI_EXPORT
void TF_AddGradientsWithPrefix(struct TF_Graph *g,
                               const char *prefix,
                               struct TF_Output *y,
                               int ny,
                               struct TF_Output *x,
                               int nx,
                               struct TF_Output *dx,
                               TF_Status *status,
                               struct TF_Output *dy);

// Returns an empty graph. Free it with TF_DeleteGraph.
TF_CAPI_EXPORT struct TF_Graph *TF_NewGraph(void);

// Frees a graph and its operations, as soon as no session uses it.
TF_CAPI_EXPORT void TF_DeleteGraph(struct TF_Graph *graph);

// Adds to what is known of the shape of `output`. -1 is an unknown size, and as `num_dims` an
// unknown rank. A shape that contradicts the known one is refused.
TF_CAPI_EXPORT
void TF_GraphSetTensorShape(struct TF_Graph *graph,
                            struct TF_Output output,
                            const int64_t *dims,
                            int num_dims,
                            TF_Status *status);

// Returns the rank of `output`, or -1 if it is unknown or the call fails.
TF_CAPI_EXPORT
int TF_GraphGetTensorNumDims(struct TF_Graph *graph,
                             struct TF_Output output,
                             TF_Status *status);

// Writes the sizes of `output` to `dims`, with -1 for unknown ones. `num_dims` must be what
// TF_GraphGetTensorNumDims returns.
TF_CAPI_EXPORT
void TF_GraphGetTensorShape(struct TF_Graph *graph,
                            struct TF_Output output,
                            int64_t *dims,
                            int num_dims,
                            TF_Status *status);

// Returns the operation of this name, which the graph owns, or null if there is none.
TF_CAPI_EXPORT
struct TF_Operation *TF_GraphOperationByName(struct TF_Graph *graph,
                                             const char *oper_name);

// Returns the next operation, or null after the last. Start with `*pos` set to 0. The graph owns
// it.
TF_CAPI_EXPORT struct TF_Operation *TF_GraphNextOperation(struct TF_Graph *graph, size_t *pos);

// Returns the default options. Free them with TF_DeleteImportGraphDefOptions.
TF_CAPI_EXPORT struct TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void);

// Frees import options.
TF_CAPI_EXPORT void TF_DeleteImportGraphDefOptions(struct TF_ImportGraphDefOptions *opts);

// Puts `prefix` and a slash before the name of every imported operation.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetPrefix(struct TF_ImportGraphDefOptions *opts,
                                       const char *prefix);

// Sets the device of the imported operations that ask for none.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetDefaultDevice(struct TF_ImportGraphDefOptions *opts,
                                              const char *device);

// Says whether a name that the graph has already gets a number. By default it is refused.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetUniquifyNames(struct TF_ImportGraphDefOptions *opts,
                                              unsigned char uniquify_names);

// Says whether a prefix that the graph has already gets a number. By default it does not.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetUniquifyPrefix(struct TF_ImportGraphDefOptions *opts,
                                               unsigned char uniquify_prefix);

// Has imported operations read `dst` in place of output `src_index` of the GraphDef's `src_name`.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsAddInputMapping(struct TF_ImportGraphDefOptions *opts,
                                             const char *src_name,
                                             int src_index,
                                             struct TF_Output dst);

// Has imported operations wait for `dst` in place of the GraphDef's `src_name`.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsRemapControlDependency(struct TF_ImportGraphDefOptions *opts,
                                                    const char *src_name,
                                                    struct TF_Operation *dst);

// Has all imported operations wait for `oper`.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsAddControlDependency(struct TF_ImportGraphDefOptions *opts,
                                                  struct TF_Operation *oper);

// Asks for an output by its name in the GraphDef. A mapped one gives what it is mapped to.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsAddReturnOutput(struct TF_ImportGraphDefOptions *opts,
                                             const char *oper_name,
                                             int index);

// Returns the number of outputs that were asked for.
TF_CAPI_EXPORT
int TF_ImportGraphDefOptionsNumReturnOutputs(const struct TF_ImportGraphDefOptions *opts);

// Asks for an operation by its name in the GraphDef.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsAddReturnOperation(struct TF_ImportGraphDefOptions *opts,
                                                const char *oper_name);

// Returns the number of operations that were asked for.
TF_CAPI_EXPORT
int TF_ImportGraphDefOptionsNumReturnOperations(const struct TF_ImportGraphDefOptions *opts);

// Points `outputs` at the outputs that were asked for. The results own the array.
TF_CAPI_EXPORT
void TF_ImportGraphDefResultsReturnOutputs(struct TF_ImportGraphDefResults *results,
                                           int *num_outputs,
                                           struct TF_Output **outputs);

// Points `opers` at the operations that were asked for. The results own the array.
TF_CAPI_EXPORT
void TF_ImportGraphDefResultsReturnOperations(struct TF_ImportGraphDefResults *results,
                                              int *num_opers,
                                              struct TF_Operation ***opers);

// Lists the input mappings for outputs that the GraphDef neither has nor uses. The results own the
// arrays and the names.
TF_CAPI_EXPORT
void TF_ImportGraphDefResultsMissingUnusedInputMappings(struct TF_ImportGraphDefResults *results,
                                                        int *num_missing_unused_input_mappings,
                                                        const char ***src_names,
                                                        int **src_indexes);

// Frees import results.
TF_CAPI_EXPORT void TF_DeleteImportGraphDefResults(struct TF_ImportGraphDefResults *results);

// Adds the operations and functions of an encoded GraphDef. A refused import changes nothing.
TF_CAPI_EXPORT
void TF_GraphImportGraphDef(struct TF_Graph *graph,
                            const TF_Buffer *graph_def,
                            const struct TF_ImportGraphDefOptions *options,
                            TF_Status *status);

// Like TF_GraphImportGraphDef. Returns what the options ask for, or null on failure. Free it with
// TF_DeleteImportGraphDefResults.
TF_CAPI_EXPORT
struct TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(struct TF_Graph *graph,
                                                                   const TF_Buffer *graph_def,
                                                                   const struct TF_ImportGraphDefOptions *options,
                                                                   TF_Status *status);

// The same as TF_GraphImportGraphDefWithResults. In TensorFlow, `graph_def->data` is one of its C++
// objects instead, which only a program that links TensorFlow can have. Such a buffer, with data but no
// length, gives TF_UNIMPLEMENTED.
TF_CAPI_EXPORT
struct TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResultsNoSerialization(struct TF_Graph *graph,
                                                                                  const TF_Buffer *graph_def,
                                                                                  const struct TF_ImportGraphDefOptions *options,
                                                                                  TF_Status *status);

// Like TF_GraphImportGraphDef, and writes the outputs that the options ask for, which must be
// `num_return_outputs`. The options must not ask for operations.
TF_CAPI_EXPORT
void TF_GraphImportGraphDefWithReturnOutputs(struct TF_Graph *graph,
                                             const TF_Buffer *graph_def,
                                             const struct TF_ImportGraphDefOptions *options,
                                             struct TF_Output *return_outputs,
                                             int num_return_outputs,
                                             TF_Status *status);

// Loads a shared library, which runs its constructors but not its TF_InitKernel. Returns null on
// failure, as for a library of ops written against TensorFlow's C++ API. Free the handle with
// TF_DeleteLibraryHandle.
TF_CAPI_EXPORT struct TF_Library *TF_LoadLibrary(const char *library_filename, TF_Status *status);

// Returns the encoded OpList of the ops that the library registered, which the handle owns.
TF_CAPI_EXPORT TF_Buffer TF_GetOpList(struct TF_Library *lib_handle);

// Frees the handle. The library stays loaded.
TF_CAPI_EXPORT void TF_DeleteLibraryHandle(struct TF_Library *lib_handle);

// Returns the operation's name. The graph owns the text.
TF_CAPI_EXPORT const char *TF_OperationName(struct TF_Operation *oper);

// Returns the name of the op or function that the operation runs. The graph owns the text.
TF_CAPI_EXPORT const char *TF_OperationOpType(struct TF_Operation *oper);

// Returns the device that the operation asks for, which may be empty. The graph owns the text.
TF_CAPI_EXPORT const char *TF_OperationDevice(struct TF_Operation *oper);

// Returns the number of output tensors.
TF_CAPI_EXPORT int TF_OperationNumOutputs(struct TF_Operation *oper);

// Returns the type of an output, plus 100 if it is a reference, or 0 if there is no such output.
TF_CAPI_EXPORT TF_DataType TF_OperationOutputType(struct TF_Output oper_out);

// Returns how many tensors the output argument of this name has, or -1 if the call fails.
TF_CAPI_EXPORT
int TF_OperationOutputListLength(struct TF_Operation *oper,
                                 const char *arg_name,
                                 TF_Status *status);

// Returns the number of input tensors.
TF_CAPI_EXPORT int TF_OperationNumInputs(struct TF_Operation *oper);

// Returns the type of an input, plus 100 if it is a reference, or 0 if there is no such input.
TF_CAPI_EXPORT TF_DataType TF_OperationInputType(struct TF_Input oper_in);

// Returns how many tensors the input argument of this name has, or -1 if the call fails.
TF_CAPI_EXPORT
int TF_OperationInputListLength(struct TF_Operation *oper,
                                const char *arg_name,
                                TF_Status *status);

// Returns the output that feeds an input. Its operation is null if there is no such input.
TF_CAPI_EXPORT struct TF_Output TF_OperationInput(struct TF_Input oper_in);

// Writes the outputs that feed the first `max_inputs` inputs.
TF_CAPI_EXPORT
void TF_OperationAllInputs(struct TF_Operation *oper,
                           struct TF_Output *inputs,
                           int max_inputs);

// Returns the number of operations that this one waits for.
TF_CAPI_EXPORT int TF_OperationNumControlInputs(struct TF_Operation *oper);

// Writes as many of the operations that this one waits for as fit, and returns how many there are.
TF_CAPI_EXPORT
int TF_OperationGetControlInputs(struct TF_Operation *oper,
                                 struct TF_Operation **control_inputs,
                                 int max_control_inputs);

// Returns the number of inputs that an output feeds.
TF_CAPI_EXPORT int TF_OperationOutputNumConsumers(struct TF_Output oper_out);

// Writes as many of the inputs that an output feeds as fit, and returns how many there are.
TF_CAPI_EXPORT
int TF_OperationOutputConsumers(struct TF_Output oper_out,
                                struct TF_Input *consumers,
                                int max_consumers);

// Returns the number of operations that wait for this one.
TF_CAPI_EXPORT int TF_OperationNumControlOutputs(struct TF_Operation *oper);

// Writes as many of the operations that wait for this one as fit, and returns how many there are.
TF_CAPI_EXPORT
int TF_OperationGetControlOutputs(struct TF_Operation *oper,
                                  struct TF_Operation **control_outputs,
                                  int max_control_outputs);

// Describes an attribute.
TF_CAPI_EXPORT
struct TF_AttrMetadata TF_OperationGetAttrMetadata(struct TF_Operation *oper,
                                                   const char *attr_name,
                                                   TF_Status *status);

// Writes up to `max_length` bytes of a string attribute, without a terminator.
TF_CAPI_EXPORT
void TF_OperationGetAttrString(struct TF_Operation *oper,
                               const char *attr_name,
                               void *value,
                               size_t max_length,
                               TF_Status *status);

// Copies up to `max_values` strings into `storage`, and writes where each starts and its length.
TF_CAPI_EXPORT
void TF_OperationGetAttrStringList(struct TF_Operation *oper,
                                   const char *attr_name,
                                   void **values,
                                   size_t *lengths,
                                   int max_values,
                                   void *storage,
                                   size_t storage_size,
                                   TF_Status *status);

// Writes an integer attribute.
TF_CAPI_EXPORT
void TF_OperationGetAttrInt(struct TF_Operation *oper,
                            const char *attr_name,
                            int64_t *value,
                            TF_Status *status);

// Writes up to `max_values` items of a list of integers.
TF_CAPI_EXPORT
void TF_OperationGetAttrIntList(struct TF_Operation *oper,
                                const char *attr_name,
                                int64_t *values,
                                int max_values,
                                TF_Status *status);

// Writes a float attribute.
TF_CAPI_EXPORT
void TF_OperationGetAttrFloat(struct TF_Operation *oper,
                              const char *attr_name,
                              float *value,
                              TF_Status *status);

// Writes up to `max_values` items of a list of floats.
TF_CAPI_EXPORT
void TF_OperationGetAttrFloatList(struct TF_Operation *oper,
                                  const char *attr_name,
                                  float *values,
                                  int max_values,
                                  TF_Status *status);

// Writes a boolean attribute.
TF_CAPI_EXPORT
void TF_OperationGetAttrBool(struct TF_Operation *oper,
                             const char *attr_name,
                             unsigned char *value,
                             TF_Status *status);

// Writes up to `max_values` items of a list of booleans.
TF_CAPI_EXPORT
void TF_OperationGetAttrBoolList(struct TF_Operation *oper,
                                 const char *attr_name,
                                 unsigned char *values,
                                 int max_values,
                                 TF_Status *status);

// Writes a type attribute.
TF_CAPI_EXPORT
void TF_OperationGetAttrType(struct TF_Operation *oper,
                             const char *attr_name,
                             TF_DataType *value,
                             TF_Status *status);

// Writes up to `max_values` items of a list of types.
TF_CAPI_EXPORT
void TF_OperationGetAttrTypeList(struct TF_Operation *oper,
                                 const char *attr_name,
                                 TF_DataType *values,
                                 int max_values,
                                 TF_Status *status);

// Writes up to `num_dims` sizes of a shape attribute, with -1 for unknown ones.
TF_CAPI_EXPORT
void TF_OperationGetAttrShape(struct TF_Operation *oper,
                              const char *attr_name,
                              int64_t *value,
                              int num_dims,
                              TF_Status *status);

// Copies the sizes of up to `num_shapes` shapes into `storage`, and writes where each starts and
// its rank, or -1 if that is unknown.
TF_CAPI_EXPORT
void TF_OperationGetAttrShapeList(struct TF_Operation *oper,
                                  const char *attr_name,
                                  int64_t **dims,
                                  int *num_dims,
                                  int num_shapes,
                                  int64_t *storage,
                                  int storage_size,
                                  TF_Status *status);

// Gives the empty buffer `value` a shape attribute as an encoded TensorShapeProto.
TF_CAPI_EXPORT
void TF_OperationGetAttrTensorShapeProto(struct TF_Operation *oper,
                                         const char *attr_name,
                                         TF_Buffer *value,
                                         TF_Status *status);

// Writes up to `max_values` new buffers, each an encoded TensorShapeProto, for the caller to free.
TF_CAPI_EXPORT
void TF_OperationGetAttrTensorShapeProtoList(struct TF_Operation *oper,
                                             const char *attr_name,
                                             TF_Buffer **values,
                                             int max_values,
                                             TF_Status *status);

// Writes a copy of a tensor attribute, for the caller to free, or null on failure.
TF_CAPI_EXPORT
void TF_OperationGetAttrTensor(struct TF_Operation *oper,
                               const char *attr_name,
                               TF_Tensor **value,
                               TF_Status *status);

// Writes copies of up to `max_values` items of a list of tensors, for the caller to free.
TF_CAPI_EXPORT
void TF_OperationGetAttrTensorList(struct TF_Operation *oper,
                                   const char *attr_name,
                                   TF_Tensor **values,
                                   int max_values,
                                   TF_Status *status);

// Gives the empty buffer an attribute of any kind as an encoded AttrValue.
TF_CAPI_EXPORT
void TF_OperationGetAttrValueProto(struct TF_Operation *oper,
                                   const char *attr_name,
                                   TF_Buffer *output_attr_value,
                                   TF_Status *status);

// Returns the number of attributes, defaults included.
TF_CAPI_EXPORT int TF_OperationGetNumAttrs(struct TF_Operation *oper);

// Returns the length of the name of attribute `i`, or -1 if there is no such attribute.
TF_CAPI_EXPORT int TF_OperationGetAttrNameLength(struct TF_Operation *oper, int i);

// Writes the name of attribute `i`: TF_OperationGetAttrNameLength bytes, without a terminator.
TF_CAPI_EXPORT
void TF_OperationGetAttrName(struct TF_Operation *oper,
                             int i,
                             char *output,
                             TF_Status *status);

// Returns the encoded OpList of every op, with or without a kernel. It has no documentation. Free
// it with TF_DeleteBuffer.
TF_CAPI_EXPORT TF_Buffer *TF_GetAllOpList(void);

// Returns an encoded KernelList with one CPU entry for each op that the library can run, and one
// for each kernel of a plugin. Free it with TF_DeleteBuffer.
TF_CAPI_EXPORT TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status);

// Like TF_GetAllRegisteredKernels, for one op. The list is empty if it cannot run.
TF_CAPI_EXPORT TF_Buffer *TF_GetRegisteredKernelsForOp(const char *name, TF_Status *status);

// Returns the default ApiDefs for an encoded OpList, or null on failure. Free them with
// TF_DeleteApiDefMap.
TF_CAPI_EXPORT struct TF_ApiDefMap *TF_NewApiDefMap(TF_Buffer *op_list_buffer, TF_Status *status);

// Frees a map of ApiDefs.
TF_CAPI_EXPORT void TF_DeleteApiDefMap(struct TF_ApiDefMap *apimap);

// Amends the map with an ApiDefs message in text form. It is refused after TF_ApiDefMapGet.
TF_CAPI_EXPORT
void TF_ApiDefMapPut(struct TF_ApiDefMap *api_def_map,
                     const char *text,
                     size_t text_len,
                     TF_Status *status);

// Returns an op's encoded ApiDef, or null if the map has no such op, which alone is no error. Free
// it with TF_DeleteBuffer.
TF_CAPI_EXPORT
TF_Buffer *TF_ApiDefMapGet(struct TF_ApiDefMap *api_def_map,
                           const char *name,
                           size_t name_len,
                           TF_Status *status);

// Feeds `input_values` to `inputs`, runs `target_opers`, and writes the values of `outputs` to
// `output_values`: new tensors for the caller to free, or nulls on failure. The caller keeps the
// input tensors. `run_options` and `run_metadata` may be null.
TF_CAPI_EXPORT
void TF_SessionRun(struct TF_Session *session,
                   const TF_Buffer *run_options,
                   const struct TF_Output *inputs,
                   TF_Tensor *const *input_values,
                   int ninputs,
                   const struct TF_Output *outputs,
                   TF_Tensor **output_values,
                   int noutputs,
                   const struct TF_Operation *const *target_opers,
                   int ntargets,
                   TF_Buffer *run_metadata,
                   TF_Status *status);

// Starts a run whose feeds and fetches are spread over calls of TF_SessionPRun. `handle` receives
// its name, or null on failure. Free that with TF_DeletePRunHandle.
TF_CAPI_EXPORT
void TF_SessionPRunSetup(struct TF_Session *session,
                         const struct TF_Output *inputs,
                         int ninputs,
                         const struct TF_Output *outputs,
                         int noutputs,
                         const struct TF_Operation *const *target_opers,
                         int ntargets,
                         const char **handle,
                         TF_Status *status);

// Like TF_SessionRun, for some of the feeds and fetches of a partial run. Each may be given once,
// and the run ends with the last. The targets of the setup run as soon as their inputs allow.
TF_CAPI_EXPORT
void TF_SessionPRun(struct TF_Session *session,
                    const char *handle,
                    const struct TF_Output *inputs,
                    TF_Tensor *const *input_values,
                    int ninputs,
                    const struct TF_Output *outputs,
                    TF_Tensor **output_values,
                    int noutputs,
                    const struct TF_Operation *const *target_opers,
                    int ntargets,
                    TF_Status *status);

// Frees a partial run's name. An unfinished run keeps its tensors until its session is freed.
TF_CAPI_EXPORT void TF_DeletePRunHandle(const char *handle);

// Returns the task that an encoded ServerDef describes, or null on failure. Free it with
// TF_DeleteServer. It binds the address that the cluster gives it, and no other. Port 0 picks a
// free one.
TF_CAPI_EXPORT
struct TF_Server *TF_NewServer(const void *proto,
                               size_t proto_len,
                               TF_Status *status);

// Begins to answer requests. Starting again changes nothing, but a stopped server cannot start.
TF_CAPI_EXPORT void TF_ServerStart(struct TF_Server *server, TF_Status *status);

// Fails the requests in flight, and frees the port, the variables and the threads.
TF_CAPI_EXPORT void TF_ServerStop(struct TF_Server *server, TF_Status *status);

// Waits until another thread has stopped the server. One that has not started stops now.
TF_CAPI_EXPORT void TF_ServerJoin(struct TF_Server *server, TF_Status *status);

// Returns what TF_SetTarget needs to reach the server, which owns the text.
TF_CAPI_EXPORT const char *TF_ServerTarget(struct TF_Server *server);

// Stops a server and frees it.
TF_CAPI_EXPORT void TF_DeleteServer(struct TF_Server *server);

// Returns the default options. Free them with TF_DeleteSessionOptions.
TF_CAPI_EXPORT struct TF_SessionOptions *TF_NewSessionOptions(void);

// Says where sessions run. The default, an empty target, is this process. With
// `grpc://host:port`, that task of a cluster runs the graph, on the devices of all tasks.
TF_CAPI_EXPORT void TF_SetTarget(struct TF_SessionOptions *options, const char *target);

// Sets the options from a copy of an encoded ConfigProto. Its GPUOptions have no effect.
TF_CAPI_EXPORT
void TF_SetConfig(struct TF_SessionOptions *options,
                  const void *proto,
                  size_t proto_len,
                  TF_Status *status);

// Frees session options. Sessions that were made with them are not affected.
TF_CAPI_EXPORT void TF_DeleteSessionOptions(struct TF_SessionOptions *options);

// Returns a session, or null on failure. It keeps `graph` alive and sees operations that are added
// later. Free it with TF_DeleteSession.
TF_CAPI_EXPORT
struct TF_Session *TF_NewSession(struct TF_Graph *graph,
                                 const struct TF_SessionOptions *opts,
                                 TF_Status *status);

// Loads the graph with these tags from the SavedModel in `export_dir` into the empty `graph`.
// Returns a session with the variables restored, or null on failure. Free it with
// TF_DeleteSession. `meta_graph_def` receives the MetaGraphDef. It and `run_options` may be null.
TF_CAPI_EXPORT
struct TF_Session *TF_LoadSessionFromSavedModel(const struct TF_SessionOptions *session_options,
                                                const TF_Buffer *run_options,
                                                const char *export_dir,
                                                const char *const *tags,
                                                int tags_len,
                                                struct TF_Graph *graph,
                                                TF_Buffer *meta_graph_def,
                                                TF_Status *status);

// Cancels the session's runs and refuses later ones. The session must still be freed.
TF_CAPI_EXPORT void TF_CloseSession(struct TF_Session *session, TF_Status *status);

// Frees a session, closed or not. Tensors that it returned stay valid.
TF_CAPI_EXPORT void TF_DeleteSession(struct TF_Session *session, TF_Status *status);

// Hands a remote session the operations that were added to its graph, as its next run would.
TF_CAPI_EXPORT void TF_ExtendSession(struct TF_Session *session, TF_Status *status);

// Starts a loop in `g` whose variables begin as `inputs`. Unless this fails, pass the result to
// TF_FinishWhile or TF_AbortWhile, which free its graphs and arrays.
TF_CAPI_EXPORT
struct TF_WhileParams TF_NewWhile(struct TF_Graph *g,
                                  struct TF_Output *inputs,
                                  int ninputs,
                                  TF_Status *status);

// Adds the loop and writes each variable's last value to `outputs`. A refused loop changes
// nothing. The parameters' graphs and arrays are freed either way.
TF_CAPI_EXPORT
void TF_FinishWhile(const struct TF_WhileParams *params,
                    TF_Status *status,
                    struct TF_Output *outputs);

// Frees the parameters' graphs and arrays, and adds nothing.
TF_CAPI_EXPORT void TF_AbortWhile(const struct TF_WhileParams *params);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_C_API_H_ */
