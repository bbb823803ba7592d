// Graph optimizers. One for `CPU` gets a session's GraphDef before each new kind of run, and gives
// another that runs in its place. If it fails, the graph runs as it was.
//
// Made by `cargo xtask headers` from src/experimental/grappler/grappler.

#ifndef TENSORFLOW_C_EXPERIMENTAL_GRAPPLER_GRAPPLER_H_
#define TENSORFLOW_C_EXPERIMENTAL_GRAPPLER_GRAPPLER_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_status.h"

#define GO_MAJOR 0
#define GO_MINOR 0
#define GO_PATCH 1

typedef enum TF_TriState { TF_TriState_Default = 0, TF_TriState_Off, TF_TriState_On } TF_TriState;

/* Wishes about TensorFlow's own optimizers. Weir has others, and reads none of these. */
typedef struct TP_OptimizerConfigs {
  size_t struct_size;
  void *ext;
  TF_TriState disable_model_pruning;
  TF_TriState implementation_selector;
  TF_TriState function_optimization;
  TF_TriState common_subgraph_elimination;
  TF_TriState arithmetic_optimization;
  TF_TriState debug_stripper;
  TF_TriState constant_folding;
  TF_TriState shape_optimization;
  TF_TriState auto_mixed_precision;
  TF_TriState auto_mixed_precision_onednn_bfloat16;
  TF_TriState auto_mixed_precision_mkl;
  TF_TriState pin_to_host_optimization;
  TF_TriState layout_optimizer;
  TF_TriState remapping;
  TF_TriState loop_optimization;
  TF_TriState dependency_optimization;
  TF_TriState auto_parallel;
  TF_TriState memory_optimization;
  TF_TriState scoped_allocator_optimization;
} TP_OptimizerConfigs;

/* The graph that is being optimized, and what is asked of it. It lasts for `optimize_func`. */
typedef struct TF_GrapplerItem TF_GrapplerItem;

/* For each graph, `create_func` makes a state and `destroy_func` ends it. Both may be null.
 * `optimize_func` gets that state and a GraphDef, and fills a buffer that the library frees. */
typedef struct TP_Optimizer {
  size_t struct_size;
  void *ext;
  void *(*create_func)(void);
  void (*optimize_func)(void *, const TF_Buffer *, const TF_GrapplerItem *, TF_Buffer *, TF_Status *);
  void (*destroy_func)(void *);
} TP_Optimizer;

/* The library allocates all three structs. The plugin sets their sizes, and the type of device. */
typedef struct TP_OptimizerRegistrationParams {
  size_t struct_size;
  void *ext;
  int32_t major_version;
  int32_t minor_version;
  int32_t patch_version;
  const char *device_type;
  TP_OptimizerConfigs *optimizer_configs;
  TP_Optimizer *optimizer;
} TP_OptimizerRegistrationParams;

#define TP_OPTIMIZER_CONFIGS_STRUCT_SIZE \
  TF_OFFSET_OF_END(TP_OptimizerConfigs, scoped_allocator_optimization)
#define TP_OPTIMIZER_STRUCT_SIZE TF_OFFSET_OF_END(TP_Optimizer, destroy_func)
#define TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE \
  TF_OFFSET_OF_END(TP_OptimizerRegistrationParams, optimizer)

/* A plugin defines this. TF_LoadPluggableDeviceLibrary calls it. */
#ifdef __cplusplus
extern "C"
#endif
void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status);

// The functions of a GraphDef.
typedef struct TF_FunctionLibraryDefinition TF_FunctionLibraryDefinition;

// What is known of the tensors of an item's graph, once TF_InferStatically has been called.
typedef struct TF_GraphProperties TF_GraphProperties;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the functions of an encoded GraphDef, or null. Free them with
// TF_DeleteFunctionLibraryDefinition.
TF_CAPI_EXPORT
struct TF_FunctionLibraryDefinition *TF_NewFunctionLibraryDefinition(const TF_Buffer *graph_buf,
                                                                     TF_Status *status);

// Frees them.
TF_CAPI_EXPORT void TF_DeleteFunctionLibraryDefinition(struct TF_FunctionLibraryDefinition *fn_lib);

// Gives an empty buffer the encoded OpDef of a function or an op.
TF_CAPI_EXPORT
void TF_LookUpOpDef(struct TF_FunctionLibraryDefinition *fn_lib,
                    const char *name,
                    TF_Buffer *buf,
                    TF_Status *s);

// Writes how many nodes must be kept, and the length of all their names.
TF_CAPI_EXPORT
void TF_GetNodesToPreserveListSize(const TF_GrapplerItem *item,
                                   int *num_values,
                                   size_t *storage_size,
                                   TF_Status *status);

// Copies the names of up to `num_values` nodes that are fed, fetched or run into `storage`, and writes
// where each starts and its length.
TF_CAPI_EXPORT
void TF_GetNodesToPreserveList(const TF_GrapplerItem *item,
                               char **values,
                               size_t *lengths,
                               int num_values,
                               void *storage,
                               size_t storage_size,
                               TF_Status *status);

// Like TF_GetNodesToPreserveListSize, for the tensors that are fetched and the nodes that are run.
TF_CAPI_EXPORT
void TF_GetFetchNodesListSize(const TF_GrapplerItem *item,
                              int *num_values,
                              size_t *storage_size,
                              TF_Status *status);

// Like TF_GetNodesToPreserveList, for the tensors that are fetched and the nodes that are run.
TF_CAPI_EXPORT
void TF_GetFetchNodesList(const TF_GrapplerItem *item,
                          char **values,
                          size_t *lengths,
                          int num_values,
                          void *storage,
                          size_t storage_size,
                          TF_Status *status);

// Returns properties that have yet to be inferred. Free them with TF_DeleteGraphProperties.
TF_CAPI_EXPORT struct TF_GraphProperties *TF_NewGraphProperties(const TF_GrapplerItem *item);

// Frees them.
TF_CAPI_EXPORT void TF_DeleteGraphProperties(struct TF_GraphProperties *graph_properties);

// Infers shapes from those that the graph declares, and the values of small tensors if they are asked
// for. The first two flags change nothing.
TF_CAPI_EXPORT
void TF_InferStatically(struct TF_GraphProperties *graph_properties,
                        TF_Bool _assume_valid_feeds,
                        TF_Bool _aggressive_shape_inference,
                        TF_Bool include_input_tensor_values,
                        TF_Bool include_output_tensor_values,
                        TF_Status *s);

// Writes the number of a node's inputs.
TF_CAPI_EXPORT
void TF_GetInputPropertiesListSize(struct TF_GraphProperties *graph_properties,
                                   const char *name,
                                   int *num_values,
                                   TF_Status *status);

// Writes the number of a node's outputs.
TF_CAPI_EXPORT
void TF_GetOutputPropertiesListSize(struct TF_GraphProperties *graph_properties,
                                    const char *name,
                                    int *num_values,
                                    TF_Status *status);

// Gives each of up to `num_values` empty buffers the encoded OpInfo.TensorProperties of an input.
TF_CAPI_EXPORT
void TF_GetInputPropertiesList(struct TF_GraphProperties *graph_properties,
                               const char *name,
                               TF_Buffer **properties,
                               int num_values,
                               TF_Status *status);

// Like TF_GetInputPropertiesList, for the outputs.
TF_CAPI_EXPORT
void TF_GetOutputPropertiesList(struct TF_GraphProperties *graph_properties,
                                const char *name,
                                TF_Buffer **properties,
                                int num_values,
                                TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_EXPERIMENTAL_GRAPPLER_GRAPPLER_H_ */
