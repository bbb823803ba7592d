// Defining ops. An op that has been registered can be used like any other, once it has a kernel:
// see kernels.h.
//
// Made by `cargo xtask headers` from src/ops.

#ifndef TENSORFLOW_C_OPS_H_
#define TENSORFLOW_C_OPS_H_

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

// Holds one size, which may be unknown.
typedef struct TF_DimensionHandle TF_DimensionHandle;

// An op that is being described. Its mistakes are reported when it is registered.
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;

// Holds a shape, of which the rank or any size may be unknown.
typedef struct TF_ShapeHandle TF_ShapeHandle;

// The node that a shape function has been called for. It lasts for that call.
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns a builder, or null if the name is null. Register it or delete it.
TF_CAPI_EXPORT struct TF_OpDefinitionBuilder *TF_NewOpDefinitionBuilder(const char *op_name);

// Registers the op for the rest of the process, and frees the builder whatever happens. A malformed
// spec gives TF_INVALID_ARGUMENT, and a name that is taken TF_ALREADY_EXISTS.
TF_CAPI_EXPORT
void TF_RegisterOpDefinition(struct TF_OpDefinitionBuilder *builder,
                             TF_Status *status);

// Frees a builder that has not been registered.
TF_CAPI_EXPORT void TF_DeleteOpDefinitionBuilder(struct TF_OpDefinitionBuilder *builder);

// Adds an attribute: `name: KIND [>= minimum] [= default]`.
//
// KIND is `string`, `int`, `float`, `bool`, `type`, `shape`, `tensor` or `func`; a choice of types,
// as `{int32, float}`, `numbertype`, `realnumbertype` or `quantizedtype`; a choice of strings, as
// `{'a', 'b'}`; or `list(...)` of any of those. The default is written as in a text proto.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderAddAttr(struct TF_OpDefinitionBuilder *builder,
                                   const char *attr_spec);

// Adds an input: `name: TYPE`, `name: N * TYPE`, or either with `Ref(...)` around what follows the
// colon. TYPE is a data type, or an attribute that holds a type or a list of them. N is an integer
// attribute.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderAddInput(struct TF_OpDefinitionBuilder *builder,
                                    const char *input_spec);

// Adds an output, written like an input.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderAddOutput(struct TF_OpDefinitionBuilder *builder,
                                     const char *output_spec);

// Says whether the two inputs may be swapped.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetIsCommutative(struct TF_OpDefinitionBuilder *builder,
                                            bool is_commutative);

// Says whether the op combines any number of like inputs, in any order and grouping.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetIsAggregate(struct TF_OpDefinitionBuilder *builder,
                                          bool is_aggregate);

// Says whether the op has effects or keeps state. A stateful node runs even if nothing uses its
// outputs, and has one kernel instance in its session.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetIsStateful(struct TF_OpDefinitionBuilder *builder,
                                         bool is_stateful);

// Says whether a reference input may be a variable that has no value yet.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetAllowsUninitializedInput(struct TF_OpDefinitionBuilder *builder,
                                                       bool allows_uninitialized_input);

// Says in the OpDef that the op is retired as of a GraphDef version. It still runs, as all retired ops do.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderDeprecated(struct TF_OpDefinitionBuilder *builder,
                                      int version,
                                      const char *explanation);

// Sets the function that tells the shapes of a node's outputs. It may be called on any thread, and
// several times for one node. The optimizer relies on what it says.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetShapeInferenceFunction(struct TF_OpDefinitionBuilder *builder,
                                                     void (*shape_inference_func)(struct TF_ShapeInferenceContext *ctx,
                                                                                  TF_Status *status));

// Returns a handle with an unknown shape. Free it with TF_DeleteShapeHandle.
TF_CAPI_EXPORT struct TF_ShapeHandle *TF_NewShapeHandle(void);

// Returns a handle with the shape of a scalar. Free it with TF_DeleteShapeHandle.
TF_CAPI_EXPORT
struct TF_ShapeHandle *TF_ShapeInferenceContextScalar(struct TF_ShapeInferenceContext *_ctx);

// Returns a handle with the shape of a vector. A size of -1 is unknown. Free it with
// TF_DeleteShapeHandle.
TF_CAPI_EXPORT
struct TF_ShapeHandle *TF_ShapeInferenceContextVectorFromSize(struct TF_ShapeInferenceContext *_ctx,
                                                              size_t size);

// Frees a handle.
TF_CAPI_EXPORT void TF_DeleteShapeHandle(struct TF_ShapeHandle *handle);

// Returns a handle with an unknown size. Free it with TF_DeleteDimensionHandle.
TF_CAPI_EXPORT struct TF_DimensionHandle *TF_NewDimensionHandle(void);

// Frees a handle.
TF_CAPI_EXPORT void TF_DeleteDimensionHandle(struct TF_DimensionHandle *handle);

// Returns the size, or -1 if it is unknown.
TF_CAPI_EXPORT int64_t TF_DimensionHandleValue(struct TF_DimensionHandle *dim_handle);

// Returns 1 if the size is known, and otherwise 0.
TF_CAPI_EXPORT int TF_DimensionHandleValueKnown(struct TF_DimensionHandle *dim_handle);

// Returns the number of input tensors.
TF_CAPI_EXPORT int64_t TF_ShapeInferenceContextNumInputs(struct TF_ShapeInferenceContext *ctx);

// Puts the shape of an input into `handle`.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextGetInput(struct TF_ShapeInferenceContext *ctx,
                                      int i,
                                      struct TF_ShapeHandle *handle,
                                      TF_Status *status);

// Sets the shape of an output. One that is not set is unknown.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextSetOutput(struct TF_ShapeInferenceContext *ctx,
                                       int i,
                                       struct TF_ShapeHandle *handle,
                                       TF_Status *status);

// Makes the shape of every output unknown.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextSetUnknownShape(struct TF_ShapeInferenceContext *ctx,
                                             TF_Status *status);

// Writes a type attribute of the node.
TF_CAPI_EXPORT
void TF_ShapeInferenceContext_GetAttrType(struct TF_ShapeInferenceContext *ctx,
                                          const char *attr_name,
                                          TF_DataType *val,
                                          TF_Status *status);

// Returns the rank, or -1 if it is unknown.
TF_CAPI_EXPORT
int64_t TF_ShapeInferenceContextRank(struct TF_ShapeInferenceContext *_ctx,
                                     struct TF_ShapeHandle *handle);

// Returns 1 if the rank is known, and otherwise 0.
TF_CAPI_EXPORT
int TF_ShapeInferenceContextRankKnown(struct TF_ShapeInferenceContext *ctx,
                                      struct TF_ShapeHandle *handle);

// Puts the shape into `result` if it can have this rank. An unknown rank becomes this one.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextWithRank(struct TF_ShapeInferenceContext *_ctx,
                                      struct TF_ShapeHandle *handle,
                                      int64_t rank,
                                      struct TF_ShapeHandle *result,
                                      TF_Status *status);

// Puts the shape into `result`, unless it is known to have a lower rank.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextWithRankAtLeast(struct TF_ShapeInferenceContext *_ctx,
                                             struct TF_ShapeHandle *handle,
                                             int64_t rank,
                                             struct TF_ShapeHandle *result,
                                             TF_Status *status);

// Puts the shape into `result`, unless it is known to have a higher rank.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextWithRankAtMost(struct TF_ShapeInferenceContext *_ctx,
                                            struct TF_ShapeHandle *handle,
                                            int64_t rank,
                                            struct TF_ShapeHandle *result,
                                            TF_Status *status);

// Puts one size of a shape into `result`. A negative `i` counts from the end, and one that is out of
// range gives an unknown size.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextDim(struct TF_ShapeInferenceContext *_ctx,
                                 struct TF_ShapeHandle *shape_handle,
                                 int64_t i,
                                 struct TF_DimensionHandle *result);

// Puts the sizes from `start` up to `end` into `result`. A negative bound counts from the end, and one
// past the end stands for the end.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextSubshape(struct TF_ShapeInferenceContext *_ctx,
                                      struct TF_ShapeHandle *shape_handle,
                                      int64_t start,
                                      int64_t end,
                                      struct TF_ShapeHandle *result,
                                      TF_Status *status);

// Puts the sizes of `first` and then those of `second` into `result`.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextConcatenateShapes(struct TF_ShapeInferenceContext *_ctx,
                                               struct TF_ShapeHandle *first,
                                               struct TF_ShapeHandle *second,
                                               struct TF_ShapeHandle *result,
                                               TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_OPS_H_ */
