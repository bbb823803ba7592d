// One set of calls that either executes ops or traces them into a function.
//
// Made by `cargo xtask headers` from src/eager/c_api_unified_experimental.

#ifndef TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_

#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

// A function that has been traced.
typedef struct TF_AbstractFunction TF_AbstractFunction;

// An op that is being described: first its type, then its name if it is traced, and then its
// attributes.
typedef struct TF_AbstractOp TF_AbstractOp;

// An eager tensor, or one of a function that is being traced.
typedef struct TF_AbstractTensor TF_AbstractTensor;

// Where ops go: to an eager context, or into a function.
typedef struct TF_ExecutionContext TF_ExecutionContext;

// The outputs of an op, or the results of a function. The list does not own them.
typedef struct TF_OutputList TF_OutputList;

// A shape. An unknown rank or size is -1.
typedef struct TF_Shape {
  int num_dims;
  int64_t *dim_sizes;
} TF_Shape;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Accepts "graphdef" and "mlir". Both name the same tracer.
TF_CAPI_EXPORT void TF_SetTracingImplementation(const char *name, TF_Status *status);

// Returns a context that traces the function of this name, or null on failure. Free it with
// TF_FinalizeFunction or TF_DeleteExecutionContext.
TF_CAPI_EXPORT
struct TF_ExecutionContext *TF_CreateFunction(const char *fn_name,
                                              TF_Status *status);

// Returns a context that executes, or null on failure. Free it with TF_DeleteExecutionContext.
TF_CAPI_EXPORT
struct TF_ExecutionContext *TF_NewEagerExecutionContext(TFE_ContextOptions *options,
                                                        TF_Status *status);

// Frees a context. Its ops and tensors may be freed later.
TF_CAPI_EXPORT void TF_DeleteExecutionContext(struct TF_ExecutionContext *ctx);

// Returns the eager context inside `ctx`, which the caller does not free, or null on failure.
TF_CAPI_EXPORT
TFE_Context *TF_ExecutionContextGetTFEContext(struct TF_ExecutionContext *ctx,
                                              TF_Status *status);

// Returns the function's next parameter, or null on failure. Free it with TF_DeleteAbstractTensor.
TF_CAPI_EXPORT
struct TF_AbstractTensor *TF_AddFunctionParameter(struct TF_ExecutionContext *func,
                                                  TF_DataType dtype,
                                                  struct TF_Shape shape,
                                                  TF_Status *status);

// Returns the function with these results, or null on failure. Free it with
// TF_DeleteAbstractFunction. A context that traces is freed either way, and an eager one is not.
//
// The function runs all its stateful ops, in the order in which they were traced.
TF_CAPI_EXPORT
struct TF_AbstractFunction *TF_FinalizeFunction(struct TF_ExecutionContext *ctx,
                                                struct TF_OutputList *outputs,
                                                TF_Status *status);

// Frees a function. Contexts that it was registered with keep it.
TF_CAPI_EXPORT void TF_DeleteAbstractFunction(struct TF_AbstractFunction *func);

// Lets ops of a context of either kind call `func` by its name. The functions that were registered
// while it was traced come with it.
TF_CAPI_EXPORT
void TF_ExecutionContextRegisterFunction(struct TF_ExecutionContext *ctx,
                                         struct TF_AbstractFunction *func,
                                         TF_Status *status);

// Returns an op without a type. Free it with TF_DeleteAbstractOp.
TF_CAPI_EXPORT struct TF_AbstractOp *TF_NewAbstractOp(struct TF_ExecutionContext *ctx);

// Frees an op.
TF_CAPI_EXPORT void TF_DeleteAbstractOp(struct TF_AbstractOp *op);

// Makes it an op of this type, or a call of this function, with no attributes.
TF_CAPI_EXPORT
void TF_AbstractOpSetOpType(struct TF_AbstractOp *op,
                            const char *op_type,
                            TF_Status *status);

// Names an op that is traced. A name that is taken gets a suffix.
TF_CAPI_EXPORT
void TF_AbstractOpSetOpName(struct TF_AbstractOp *op,
                            const char *op_name,
                            TF_Status *status);

// Sets a type attribute. Those that the inputs imply need not be set.
TF_CAPI_EXPORT
void TF_AbstractOpSetAttrType(struct TF_AbstractOp *op,
                              const char *attr_name,
                              TF_DataType value,
                              TF_Status *status);

// Executes or traces the op, and puts its outputs at the start of `outputs`. Free each with
// TF_DeleteAbstractTensor. To execute, the list must have room for them. Tracing makes the room.
//
// An argument that is a list takes the inputs that the other arguments leave.
TF_CAPI_EXPORT
void TF_ExecuteOperation(struct TF_AbstractOp *op,
                         int num_inputs,
                         struct TF_AbstractTensor *const *inputs,
                         struct TF_OutputList *outputs,
                         TF_Status *status);

// Returns a tensor that takes over the handle, or null on failure. Free it, and so the handle, with
// TF_DeleteAbstractTensor.
TF_CAPI_EXPORT
struct TF_AbstractTensor *TF_CreateAbstractTensorFromEagerTensor(TFE_TensorHandle *t,
                                                                 TF_Status *status);

// Returns the handle inside an eager tensor, which the caller does not free, or null on failure.
TF_CAPI_EXPORT
TFE_TensorHandle *TF_AbstractTensorGetEagerTensor(struct TF_AbstractTensor *tensor,
                                                  TF_Status *status);

// Frees a tensor.
TF_CAPI_EXPORT void TF_DeleteAbstractTensor(struct TF_AbstractTensor *tensor);

// Returns an empty list. Free it with TF_DeleteOutputList.
TF_CAPI_EXPORT struct TF_OutputList *TF_NewOutputList(void);

// Frees a list, but not its tensors.
TF_CAPI_EXPORT void TF_DeleteOutputList(struct TF_OutputList *list);

// Makes the list this many nulls.
TF_CAPI_EXPORT
void TF_OutputListSetNumOutputs(struct TF_OutputList *list,
                                int num_outputs,
                                TF_Status *status);

// Returns the length of the list.
TF_CAPI_EXPORT int TF_OutputListNumOutputs(struct TF_OutputList *list);

// Returns one item, or null if there is none at `index`. The list does not own its items: free
// each once, with TF_DeleteAbstractTensor.
TF_CAPI_EXPORT struct TF_AbstractTensor *TF_OutputListGet(struct TF_OutputList *list, int index);

// Appends a tensor, which the caller still frees.
TF_CAPI_EXPORT
void TF_OutputListPushBack(struct TF_OutputList *list,
                           struct TF_AbstractTensor *tensor,
                           TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_ */
