//! More of eager execution: executors, cancellation, device memory, custom devices and monitoring.
//!
//! ```c
//! #include <stdbool.h>
//!
//! #include "tensorflow/c/c_api.h"
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/eager/c_api.h"
//!
//! /* Decides when ops run: at once, or in order on a thread of its own. */
//! typedef struct TFE_Executor TFE_Executor;
//!
//! /* Stops running functions and waiting ops from another thread. */
//! typedef struct TFE_CancellationManager TFE_CancellationManager;
//! /* Names one callback of a manager. */
//! typedef int64_t TFE_CancellationToken;
//!
//! /* A view of the attributes of an op. */
//! typedef struct TFE_OpAttrs TFE_OpAttrs;
//!
//! #define TFE_CUSTOM_DEVICE_VERSION 4
//!
//! #ifdef __cplusplus
//! #define TFE_INITIALLY(value) = value
//! #else
//! #define TFE_INITIALLY(value)
//! #endif
//!
//! /* What a custom device does. Each function gets the `device_info` that it was registered with.
//!  * They may call the library, borrow their arguments, and give up the handles that they return. */
//! typedef struct TFE_CustomDevice {
//!   int version TFE_INITIALLY(TFE_CUSTOM_DEVICE_VERSION);
//!   TFE_TensorHandle *(*copy_tensor_to_device)(TFE_Context *context, TFE_TensorHandle *tensor,
//!                                              TF_Status *status, void *device_info);
//!   TFE_TensorHandle *(*copy_tensor_from_device)(TFE_Context *context, TFE_TensorHandle *tensor,
//!                                                const char *target_device_name, TF_Status *status,
//!                                                void *device_info);
//!   /* Like TFE_Execute. */
//!   void (*execute)(const TFE_Op *op, int *num_outputs, TFE_TensorHandle **outputs,
//!                   TF_Status *status, void *device_info);
//!   /* Called once the context and all handles on the device are gone, or registering fails. */
//!   void (*delete_device)(void *device_info);
//!   /* Optional. Like TFE_CreatePackedTensorHandle. */
//!   TFE_TensorHandle *(*pack)(TFE_Context *context, TFE_TensorHandle **handles, int num_handles,
//!                             TF_Status *status, void *device_info) TFE_INITIALLY(nullptr);
//!   /* Optional. Decides whether an op with an input on the device runs there, or where it asks to. */
//!   bool (*shall_pin_to_this_device)(const TFE_Op *op, TF_Status *status) TFE_INITIALLY(nullptr);
//! } TFE_CustomDevice;
//!
//! /* What a handle on a custom device does. Each function gets the handle's `data`. */
//! typedef struct TFE_CustomDeviceTensorHandleMethods {
//!   int version TFE_INITIALLY(TFE_CUSTOM_DEVICE_VERSION);
//!   int (*num_dims)(void *data, TF_Status *status);
//!   int64_t (*dim)(void *data, int dim_index, TF_Status *status);
//!   void (*deallocator)(void *data);
//!   /* Optional, and never called: no function here prints a handle. */
//!   TF_Buffer *(*summarize)(void *data, TF_Status *status) TFE_INITIALLY(nullptr);
//! } TFE_CustomDeviceTensorHandle;
//!
//! #undef TFE_INITIALLY
//! ```

mod cancellation;
mod cluster;
mod context;
mod coordination;
mod custom_device;
mod custom_handle;
mod executor;
mod handle;
mod monitoring;
mod op;
