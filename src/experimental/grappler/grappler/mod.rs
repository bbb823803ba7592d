//! Graph optimizers. One for `CPU` gets a session's GraphDef before each new kind of run, and gives
//! another that runs in its place. If it fails, the graph runs as it was.
//!
//! ```c
//! #include <stddef.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api.h"
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_buffer.h"
//! #include "tensorflow/c/tf_status.h"
//!
//! #define GO_MAJOR 0
//! #define GO_MINOR 0
//! #define GO_PATCH 1
//!
//! typedef enum TF_TriState { TF_TriState_Default = 0, TF_TriState_Off, TF_TriState_On } TF_TriState;
//!
//! /* Wishes about TensorFlow's own optimizers. Weir has others, and reads none of these. */
//! typedef struct TP_OptimizerConfigs {
//!   size_t struct_size;
//!   void *ext;
//!   TF_TriState disable_model_pruning;
//!   TF_TriState implementation_selector;
//!   TF_TriState function_optimization;
//!   TF_TriState common_subgraph_elimination;
//!   TF_TriState arithmetic_optimization;
//!   TF_TriState debug_stripper;
//!   TF_TriState constant_folding;
//!   TF_TriState shape_optimization;
//!   TF_TriState auto_mixed_precision;
//!   TF_TriState auto_mixed_precision_onednn_bfloat16;
//!   TF_TriState auto_mixed_precision_mkl;
//!   TF_TriState pin_to_host_optimization;
//!   TF_TriState layout_optimizer;
//!   TF_TriState remapping;
//!   TF_TriState loop_optimization;
//!   TF_TriState dependency_optimization;
//!   TF_TriState auto_parallel;
//!   TF_TriState memory_optimization;
//!   TF_TriState scoped_allocator_optimization;
//! } TP_OptimizerConfigs;
//!
//! /* The graph that is being optimized, and what is asked of it. It lasts for `optimize_func`. */
//! typedef struct TF_GrapplerItem TF_GrapplerItem;
//!
//! /* For each graph, `create_func` makes a state and `destroy_func` ends it. Both may be null.
//!  * `optimize_func` gets that state and a GraphDef, and fills a buffer that the library frees. */
//! typedef struct TP_Optimizer {
//!   size_t struct_size;
//!   void *ext;
//!   void *(*create_func)(void);
//!   void (*optimize_func)(void *, const TF_Buffer *, const TF_GrapplerItem *, TF_Buffer *, TF_Status *);
//!   void (*destroy_func)(void *);
//! } TP_Optimizer;
//!
//! /* The library allocates all three structs. The plugin sets their sizes, and the type of device. */
//! typedef struct TP_OptimizerRegistrationParams {
//!   size_t struct_size;
//!   void *ext;
//!   int32_t major_version;
//!   int32_t minor_version;
//!   int32_t patch_version;
//!   const char *device_type;
//!   TP_OptimizerConfigs *optimizer_configs;
//!   TP_Optimizer *optimizer;
//! } TP_OptimizerRegistrationParams;
//!
//! #define TP_OPTIMIZER_CONFIGS_STRUCT_SIZE \
//!   TF_OFFSET_OF_END(TP_OptimizerConfigs, scoped_allocator_optimization)
//! #define TP_OPTIMIZER_STRUCT_SIZE TF_OFFSET_OF_END(TP_Optimizer, destroy_func)
//! #define TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE \
//!   TF_OFFSET_OF_END(TP_OptimizerRegistrationParams, optimizer)
//!
//! /* A plugin defines this. TF_LoadPluggableDeviceLibrary calls it. */
//! #ifdef __cplusplus
//! extern "C"
//! #endif
//! void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status);
//! ```

mod functions;
mod item;
pub mod plugin;
mod properties;
