// More of eager execution: executors, cancellation, device memory, custom devices and monitoring.
//
// Made by `cargo xtask headers` from src/eager/c_api_experimental.

#ifndef TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_

#include <stdbool.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"

/* Decides when ops run: at once, or in order on a thread of its own. */
typedef struct TFE_Executor TFE_Executor;

/* Stops running functions and waiting ops from another thread. */
typedef struct TFE_CancellationManager TFE_CancellationManager;
/* Names one callback of a manager. */
typedef int64_t TFE_CancellationToken;

/* A view of the attributes of an op. */
typedef struct TFE_OpAttrs TFE_OpAttrs;

#define TFE_CUSTOM_DEVICE_VERSION 4

#ifdef __cplusplus
#define TFE_INITIALLY(value) = value
#else
#define TFE_INITIALLY(value)
#endif

/* What a custom device does. Each function gets the `device_info` that it was registered with.
 * They may call the library, borrow their arguments, and give up the handles that they return. */
typedef struct TFE_CustomDevice {
  int version TFE_INITIALLY(TFE_CUSTOM_DEVICE_VERSION);
  TFE_TensorHandle *(*copy_tensor_to_device)(TFE_Context *context, TFE_TensorHandle *tensor,
                                             TF_Status *status, void *device_info);
  TFE_TensorHandle *(*copy_tensor_from_device)(TFE_Context *context, TFE_TensorHandle *tensor,
                                               const char *target_device_name, TF_Status *status,
                                               void *device_info);
  /* Like TFE_Execute. */
  void (*execute)(const TFE_Op *op, int *num_outputs, TFE_TensorHandle **outputs,
                  TF_Status *status, void *device_info);
  /* Called once the context and all handles on the device are gone, or registering fails. */
  void (*delete_device)(void *device_info);
  /* Optional. Like TFE_CreatePackedTensorHandle. */
  TFE_TensorHandle *(*pack)(TFE_Context *context, TFE_TensorHandle **handles, int num_handles,
                            TF_Status *status, void *device_info) TFE_INITIALLY(nullptr);
  /* Optional. Decides whether an op with an input on the device runs there, or where it asks to. */
  bool (*shall_pin_to_this_device)(const TFE_Op *op, TF_Status *status) TFE_INITIALLY(nullptr);
} TFE_CustomDevice;

/* What a handle on a custom device does. Each function gets the handle's `data`. */
typedef struct TFE_CustomDeviceTensorHandleMethods {
  int version TFE_INITIALLY(TFE_CUSTOM_DEVICE_VERSION);
  int (*num_dims)(void *data, TF_Status *status);
  int64_t (*dim)(void *data, int dim_index, TF_Status *status);
  void (*deallocator)(void *data);
  /* Optional, and never called: no function here prints a handle. */
  TF_Buffer *(*summarize)(void *data, TF_Status *status) TFE_INITIALLY(nullptr);
} TFE_CustomDeviceTensorHandle;

#undef TFE_INITIALLY

// A gauge of truth values with no labels.
typedef struct TFE_MonitoringBoolGauge0 TFE_MonitoringBoolGauge0;

// A gauge of truth values with one label.
typedef struct TFE_MonitoringBoolGauge1 TFE_MonitoringBoolGauge1;

// A gauge of truth values with two labels.
typedef struct TFE_MonitoringBoolGauge2 TFE_MonitoringBoolGauge2;

// A truth value, which starts as false.
typedef struct TFE_MonitoringBoolGaugeCell TFE_MonitoringBoolGaugeCell;

// The limits of a histogram's buckets. Making a sampler reports what is wrong with them.
typedef struct TFE_MonitoringBuckets TFE_MonitoringBuckets;

// A counter with no labels.
typedef struct TFE_MonitoringCounter0 TFE_MonitoringCounter0;

// A counter with one label.
typedef struct TFE_MonitoringCounter1 TFE_MonitoringCounter1;

// A counter with two labels.
typedef struct TFE_MonitoringCounter2 TFE_MonitoringCounter2;

// A count, which starts at 0.
typedef struct TFE_MonitoringCounterCell TFE_MonitoringCounterCell;

// A gauge of integers with no labels.
typedef struct TFE_MonitoringIntGauge0 TFE_MonitoringIntGauge0;

// A gauge of integers with one label.
typedef struct TFE_MonitoringIntGauge1 TFE_MonitoringIntGauge1;

// A gauge of integers with two labels.
typedef struct TFE_MonitoringIntGauge2 TFE_MonitoringIntGauge2;

// An integer, which starts at 0.
typedef struct TFE_MonitoringIntGaugeCell TFE_MonitoringIntGaugeCell;

// A sampler with no labels.
typedef struct TFE_MonitoringSampler0 TFE_MonitoringSampler0;

// A sampler with one label.
typedef struct TFE_MonitoringSampler1 TFE_MonitoringSampler1;

// A sampler with two labels.
typedef struct TFE_MonitoringSampler2 TFE_MonitoringSampler2;

// A histogram, which starts empty.
typedef struct TFE_MonitoringSamplerCell TFE_MonitoringSamplerCell;

// A gauge of strings with no labels.
typedef struct TFE_MonitoringStringGauge0 TFE_MonitoringStringGauge0;

// A gauge of strings with one label.
typedef struct TFE_MonitoringStringGauge1 TFE_MonitoringStringGauge1;

// A gauge of strings with two labels.
typedef struct TFE_MonitoringStringGauge2 TFE_MonitoringStringGauge2;

// A gauge of strings with three labels.
typedef struct TFE_MonitoringStringGauge3 TFE_MonitoringStringGauge3;

// A gauge of strings with four labels.
typedef struct TFE_MonitoringStringGauge4 TFE_MonitoringStringGauge4;

// A string, which starts empty.
typedef struct TFE_MonitoringStringGaugeCell TFE_MonitoringStringGaugeCell;

// A function to call on cancelling, and its argument.
typedef struct TFE_CancelCallback {
  void (*callback)(void *context);
  void *context;
} TFE_CancelCallback;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns a manager that has not been cancelled. Free it with TFE_DeleteCancellationManager.
TF_CAPI_EXPORT TFE_CancellationManager *TFE_NewCancellationManager(void);

// Returns whether cancelling has begun, and every callback has returned.
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelled(TFE_CancellationManager *manager);

// Returns whether the callbacks are being called.
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelling(TFE_CancellationManager *manager);

// Fails the manager's function calls and waiting ops with TF_CANCELLED, now and from now on, and
// calls its callbacks on this thread.
TF_CAPI_EXPORT void TFE_CancellationManagerStartCancel(TFE_CancellationManager *manager);

// Returns a fresh name for a callback.
TF_CAPI_EXPORT
TFE_CancellationToken TFE_CancellationManagerGetToken(TFE_CancellationManager *manager);

// Registers a copy of `c_callback` under `token`. Returns false, and never calls it, if cancelling
// has begun. `callback_name` is not used.
TF_CAPI_EXPORT
bool TFE_CancellationManagerRegisterCallback(TFE_CancellationManager *manager,
                                             TFE_CancellationToken token,
                                             const struct TFE_CancelCallback *c_callback,
                                             const char *callback_name);

// Removes a callback. Returns false if cancelling has begun, after waiting for the callbacks that
// another thread is calling.
TF_CAPI_EXPORT
bool TFE_CancellationManagerDeregisterCallback(TFE_CancellationManager *manager,
                                               TFE_CancellationToken token);

// Like TFE_CancellationManagerDeregisterCallback, without waiting.
TF_CAPI_EXPORT
bool TFE_CancellationManagerTryDeregisterCallback(TFE_CancellationManager *manager,
                                                  TFE_CancellationToken token);

// Frees a manager. If callbacks are still registered, it is cancelled first.
TF_CAPI_EXPORT void TFE_DeleteCancellationManager(TFE_CancellationManager *manager);

// Lets the manager stop this op, until the op is reset.
TF_CAPI_EXPORT
void TFE_OpSetCancellationManager(TFE_Op *op,
                                  TFE_CancellationManager *cancellation_manager,
                                  TF_Status *status);

// Like TFE_ContextSetServerDef, and gives up with TF_DEADLINE_EXCEEDED after `init_timeout_in_ms`
// if that is positive. With `clear_existing_contexts`, the workers drop all their other clients.
TF_CAPI_EXPORT
void TFE_ContextSetServerDefWithTimeout(TFE_Context *ctx,
                                        int keep_alive_secs,
                                        const void *proto,
                                        size_t proto_len,
                                        int64_t init_timeout_in_ms,
                                        TF_Status *status,
                                        bool clear_existing_contexts);

// Like TFE_ContextSetServerDefWithTimeout, and waits as long again for each of `retries`.
TF_CAPI_EXPORT
void TFE_ContextSetServerDefWithTimeoutAndRetries(TFE_Context *ctx,
                                                  int keep_alive_secs,
                                                  const void *proto,
                                                  size_t proto_len,
                                                  int64_t init_timeout_in_ms,
                                                  int retries,
                                                  TF_Status *status,
                                                  bool clear_existing_contexts);

// Changes the context's cluster to that of an encoded ServerDef. Workers that stay keep what they
// hold. One that has restarted, or dropped the context, is set up anew.
TF_CAPI_EXPORT
void TFE_ContextUpdateServerDef(TFE_Context *ctx,
                                int keep_alive_secs,
                                const void *proto,
                                size_t proto_len,
                                TF_Status *status);

// Like TFE_ContextUpdateServerDef, and gives up with TF_DEADLINE_EXCEEDED after
// `init_timeout_in_ms` if that is positive.
TF_CAPI_EXPORT
void TFE_ContextUpdateServerDefWithTimeout(TFE_Context *ctx,
                                           int keep_alive_secs,
                                           const void *proto,
                                           size_t proto_len,
                                           int64_t init_timeout_in_ms,
                                           TF_Status *status);

// Like TFE_ContextSetServerDef, but contacts nobody and lists only the context's own devices.
// TFE_ContextUpdateServerDef brings in the other tasks, with the keep-alive that it is given.
TF_CAPI_EXPORT
void TFE_InitializeLocalOnlyContext(TFE_Context *ctx,
                                    int keep_alive_secs,
                                    const void *proto,
                                    size_t proto_len,
                                    TF_Status *status);

// Returns whether a task, such as `/job:worker/replica:0/task:1`, answers. That it does not is no
// failure, but that the cluster lacks it is.
TF_CAPI_EXPORT
bool TFE_ContextCheckAlive(TFE_Context *ctx,
                           const char *worker_name,
                           TF_Status *status);

// Asks for the TFRT runtime. TFE_NewContext refuses that with TF_UNIMPLEMENTED, as TensorFlow does.
TF_CAPI_EXPORT void TFE_ContextOptionsSetTfrt(TFE_ContextOptions *options, bool use_tfrt);

// The same as TFE_ContextEnableRunMetadata.
TF_CAPI_EXPORT void TFE_ContextEnableGraphCollection(TFE_Context *ctx);

// The same as TFE_ContextDisableRunMetadata.
TF_CAPI_EXPORT void TFE_ContextDisableGraphCollection(TFE_Context *ctx);

// Returns the number by which a cluster knows the context. A local context has 0.
TF_CAPI_EXPORT uint64_t TFE_GetContextId(TFE_Context *ctx);

// Gives the job, replica and task of the context's first CPU, as text.
TF_CAPI_EXPORT void TFE_HostAddressSpace(TFE_Context *ctx, TF_Buffer *buf);

// Gives a function of the context as an encoded FunctionDef.
TF_CAPI_EXPORT
void TFE_ContextGetFunctionDef(TFE_Context *ctx,
                               const char *function_name,
                               TF_Buffer *buf,
                               TF_Status *status);

// Gives the stack traces of a function's nodes as an encoded GraphDebugInfo. It is empty, because
// the C API attaches none.
TF_CAPI_EXPORT
void TFE_ContextGetGraphDebugInfo(TFE_Context *ctx,
                                  const char *function_name,
                                  TF_Buffer *buf,
                                  TF_Status *status);

// Returns a function of the context, or null on failure. Free it with TF_DeleteFunction.
TF_CAPI_EXPORT
TF_Function *TFE_ContextGetFunction(TFE_Context *ctx,
                                    const char *name,
                                    TF_Status *status);

// Lets an op that asks for a device which the context lacks run on a CPU.
TF_CAPI_EXPORT
void TFE_ContextSetSoftDevicePlacement(TFE_Context *ctx,
                                       unsigned char enable,
                                       TF_Status *status);

// Prints each op's device on standard error.
TF_CAPI_EXPORT
void TFE_ContextSetLogDevicePlacement(TFE_Context *ctx,
                                      unsigned char enable,
                                      TF_Status *status);

// Changes nothing: an op and a function that holds only that op already share their kernel.
TF_CAPI_EXPORT
void TFE_ContextSetRunEagerOpAsFunction(TFE_Context *ctx,
                                        unsigned char enable,
                                        TF_Status *status);

// Changes nothing. For XLA, see TF_SetXlaAutoJitMode.
TF_CAPI_EXPORT
void TFE_ContextSetJitCompileRewrite(TFE_Context *ctx,
                                     unsigned char enable,
                                     TF_Status *status);

// Gives the names of the ops that TFRT has run. Without TFRT there are none, as in TensorFlow.
TF_CAPI_EXPORT void TFE_GetExecutedOpNames(TFE_Context *ctx, TF_Buffer *buf, TF_Status *status);

// Gives the task that `prefix` names `num_cpus` CPU devices. It must have had no more than one.
TF_CAPI_EXPORT
void TFE_SetLogicalCpuDevices(TFE_Context *ctx,
                              int num_cpus,
                              const char *prefix,
                              TF_Status *status);

// Leaves a value for all tasks. A key that exists gives TF_ALREADY_EXISTS.
TF_CAPI_EXPORT
void TFE_InsertConfigKeyValue(TFE_Context *ctx,
                              const char *key,
                              const char *value,
                              TF_Status *status);

// Waits for a key and gives its value. With a `timeout_in_ms` of 0, only a failure of the cluster
// ends the wait.
TF_CAPI_EXPORT
void TFE_GetConfigKeyValue(TFE_Context *ctx,
                           const char *key,
                           int64_t timeout_in_ms,
                           TF_Buffer *value_buf,
                           TF_Status *status);

// Deletes a key, and those that go on from it after a slash.
TF_CAPI_EXPORT void TFE_DeleteConfigKeyValue(TFE_Context *ctx, const char *key, TF_Status *status);

// Marks this task as failed, which aborts the collective ops of all.
TF_CAPI_EXPORT
void TFE_ReportErrorToCluster(TFE_Context *ctx,
                              int error_code,
                              const char *error_message,
                              TF_Status *status);

// Tells which tasks have failed. `tasks` holds their names, with commas between them. `states` is an
// array with a `TF_Status *` for each, which receives its error or TF_OK.
//
// TensorFlow's function takes C++ objects in both places, so callers of that must be changed.
TF_CAPI_EXPORT
void TFE_GetTaskStates(TFE_Context *ctx,
                       const TF_Buffer *tasks,
                       void *states,
                       TF_Status *status);

// Waits until all tasks have come to the barrier of this name, which can then be used again. The
// first to come sets the deadline for all.
TF_CAPI_EXPORT
void TFE_WaitAtBarrier(TFE_Context *ctx,
                       const char *barrier_id,
                       int64_t barrier_timeout_in_ms,
                       TF_Status *status);

// Adds a device under a full name that no other has, such as
// "/job:localhost/replica:0/task:0/device:CUSTOM:0".
//
// It gets the ops that ask for it, those whose first resource input is on it, and those with an
// input on it that ask for no device. The nodes inside a function cannot ask for it.
TF_CAPI_EXPORT
void TFE_RegisterCustomDevice(TFE_Context *ctx,
                              TFE_CustomDevice device,
                              const char *device_name,
                              void *device_info,
                              TF_Status *status);

// Returns whether this is the full name of a custom device.
TF_CAPI_EXPORT bool TFE_IsCustomDevice(TFE_Context *ctx, const char *device_name);

// Returns a handle on a custom device, or null on failure. Its deallocator runs exactly once: when
// the handle's last user lets it go, or before this fails. Free the handle with
// TFE_DeleteTensorHandle.
TF_CAPI_EXPORT
TFE_TensorHandle *TFE_NewCustomDeviceTensorHandle(TFE_Context *ctx,
                                                  const char *device_name,
                                                  TF_DataType dtype,
                                                  void *data,
                                                  TFE_CustomDeviceTensorHandle methods,
                                                  TF_Status *status);

// Returns an executor. Free it with TFE_DeleteExecutor.
//
// An asynchronous one starts a thread with its first op. TFE_Execute waits while
// `in_flight_nodes_limit` ops are unfinished, and 0 sets no limit. `enable_streaming_enqueue`
// changes nothing: ops for other tasks always go in a stream.
TF_CAPI_EXPORT
TFE_Executor *TFE_NewExecutor(bool is_async,
                              bool enable_streaming_enqueue,
                              int in_flight_nodes_limit);

// Frees an executor. With its last handle, it runs what is queued and ends its thread, and the
// threads that had chosen it go back to their context's own.
TF_CAPI_EXPORT void TFE_DeleteExecutor(TFE_Executor *executor);

// Returns whether ops are queued.
TF_CAPI_EXPORT bool TFE_ExecutorIsAsync(TFE_Executor *executor);

// Waits for the ops that are queued, and gives the executor's error, which stays.
TF_CAPI_EXPORT void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor *executor, TF_Status *status);

// Lets ops run again. The outputs of those that failed or were dropped keep the error.
TF_CAPI_EXPORT void TFE_ExecutorClearError(TFE_Executor *executor);

// Makes the calling thread use `executor` in this context. The caller still frees it.
TF_CAPI_EXPORT void TFE_ContextSetExecutorForThread(TFE_Context *ctx, TFE_Executor *executor);

// Returns a handle to the calling thread's executor. Free it with TFE_DeleteExecutor.
TF_CAPI_EXPORT TFE_Executor *TFE_ContextGetExecutorForThread(TFE_Context *ctx);

// Waits for the executors of all threads and for the ops of other tasks, gives the first error, and clears them all.
TF_CAPI_EXPORT
void TFE_ContextAsyncWait(TFE_Context *ctx,
                          TF_Status *status);

// Returns the address of the handle's numbers, which lasts as long as the handle, or null on
// failure. For a handle on a custom device, it returns the handle's `data`.
TF_CAPI_EXPORT void *TFE_TensorHandleDevicePointer(TFE_TensorHandle *h, TF_Status *status);

// Returns the number of bytes that the elements take, or 0 on failure.
TF_CAPI_EXPORT size_t TFE_TensorHandleDeviceMemorySize(TFE_TensorHandle *h, TF_Status *status);

// Returns a handle on a CPU over the caller's `len` bytes, or null on failure. Numbers that are
// aligned to their size are used in place and never written. The deallocator runs exactly once, on
// a thread of the caller's. Free the handle with TFE_DeleteTensorHandle.
TF_CAPI_EXPORT
TFE_TensorHandle *TFE_NewTensorHandleFromDeviceMemory(TFE_Context *ctx,
                                                      const char *device_name,
                                                      TF_DataType dtype,
                                                      const int64_t *dims,
                                                      int num_dims,
                                                      void *data,
                                                      size_t len,
                                                      void (*deallocator)(void *data,
                                                                          size_t len,
                                                                          void *arg),
                                                      void *deallocator_arg,
                                                      TF_Status *status);

// Returns a tensor of zeros or empty strings, or null on failure. Free it with TF_DeleteTensor.
TF_CAPI_EXPORT
TF_Tensor *TFE_AllocateHostTensor(TFE_Context *ctx,
                                  TF_DataType dtype,
                                  const int64_t *dims,
                                  int num_dims,
                                  TF_Status *status);

// Like TFE_NewTensorHandle.
TF_CAPI_EXPORT
TFE_TensorHandle *TFE_NewTensorHandleFromTensor(TFE_Context *ctx,
                                                TF_Tensor *t,
                                                TF_Status *status);

// Returns one handle for `*num_handles` of one type on different devices, or null on failure. Each
// node of a function that is given it uses the part on the node's own device.
TF_CAPI_EXPORT
TFE_TensorHandle *TFE_CreatePackedTensorHandle(TFE_Context *ctx,
                                               TFE_TensorHandle **handles,
                                               int *num_handles,
                                               TF_Status *status);

// Returns the type of the handle's device, such as "CPU", or null on failure. The handle owns it.
TF_CAPI_EXPORT const char *TFE_TensorHandleDeviceType(TFE_TensorHandle *h, TF_Status *status);

// Returns the index of the handle's device among those of its type, or -1 on failure.
TF_CAPI_EXPORT int TFE_TensorHandleDeviceID(TFE_TensorHandle *h, TF_Status *status);

// Waits for the op that makes the handle, and gives its outcome.
TF_CAPI_EXPORT void TFE_TensorHandleGetStatus(TFE_TensorHandle *h, TF_Status *status);

// Replaces the value.
TF_CAPI_EXPORT
void TFE_MonitoringBoolGaugeCellSet(struct TFE_MonitoringBoolGaugeCell *cell,
                                    bool value);

// Returns the value.
TF_CAPI_EXPORT bool TFE_MonitoringBoolGaugeCellValue(struct TFE_MonitoringBoolGaugeCell *cell);

// Returns a gauge of truth values with no labels, or null on failure. Free it with
// TFE_MonitoringDeleteBoolGauge0.
TF_CAPI_EXPORT
struct TFE_MonitoringBoolGauge0 *TFE_MonitoringNewBoolGauge0(const char *name,
                                                             TF_Status *status,
                                                             const char *_description);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge0(struct TFE_MonitoringBoolGauge0 *gauge);

// Returns its only cell, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringBoolGaugeCell *TFE_MonitoringGetCellBoolGauge0(struct TFE_MonitoringBoolGauge0 *gauge);

// Returns a gauge of truth values with one label, or null on failure. Free it with
// TFE_MonitoringDeleteBoolGauge1.
TF_CAPI_EXPORT
struct TFE_MonitoringBoolGauge1 *TFE_MonitoringNewBoolGauge1(const char *name,
                                                             TF_Status *status,
                                                             const char *_description,
                                                             const char *_label1);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge1(struct TFE_MonitoringBoolGauge1 *gauge);

// Returns the cell for this value of its label, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringBoolGaugeCell *TFE_MonitoringGetCellBoolGauge1(struct TFE_MonitoringBoolGauge1 *gauge,
                                                                    const char *label1);

// Returns a gauge of truth values with two labels, or null on failure. Free it with
// TFE_MonitoringDeleteBoolGauge2.
TF_CAPI_EXPORT
struct TFE_MonitoringBoolGauge2 *TFE_MonitoringNewBoolGauge2(const char *name,
                                                             TF_Status *status,
                                                             const char *_description,
                                                             const char *_label1,
                                                             const char *_label2);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge2(struct TFE_MonitoringBoolGauge2 *gauge);

// Returns the cell for these values of its labels, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringBoolGaugeCell *TFE_MonitoringGetCellBoolGauge2(struct TFE_MonitoringBoolGauge2 *gauge,
                                                                    const char *label1,
                                                                    const char *label2);

// Adds to the count.
TF_CAPI_EXPORT
void TFE_MonitoringCounterCellIncrementBy(struct TFE_MonitoringCounterCell *cell,
                                          int64_t value);

// Returns the value.
TF_CAPI_EXPORT int64_t TFE_MonitoringCounterCellValue(struct TFE_MonitoringCounterCell *cell);

// Returns a counter with no labels, or null on failure. Free it with TFE_MonitoringDeleteCounter0.
TF_CAPI_EXPORT
struct TFE_MonitoringCounter0 *TFE_MonitoringNewCounter0(const char *name,
                                                         TF_Status *status,
                                                         const char *_description);

// Frees the counter and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter0(struct TFE_MonitoringCounter0 *counter);

// Returns its only cell, which the counter owns.
TF_CAPI_EXPORT
struct TFE_MonitoringCounterCell *TFE_MonitoringGetCellCounter0(struct TFE_MonitoringCounter0 *counter);

// Returns a counter with one label, or null on failure. Free it with TFE_MonitoringDeleteCounter1.
TF_CAPI_EXPORT
struct TFE_MonitoringCounter1 *TFE_MonitoringNewCounter1(const char *name,
                                                         TF_Status *status,
                                                         const char *_description,
                                                         const char *_label1);

// Frees the counter and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter1(struct TFE_MonitoringCounter1 *counter);

// Returns the cell for this value of its label, which the counter owns.
TF_CAPI_EXPORT
struct TFE_MonitoringCounterCell *TFE_MonitoringGetCellCounter1(struct TFE_MonitoringCounter1 *counter,
                                                                const char *label1);

// Returns a counter with two labels, or null on failure. Free it with
// TFE_MonitoringDeleteCounter2.
TF_CAPI_EXPORT
struct TFE_MonitoringCounter2 *TFE_MonitoringNewCounter2(const char *name,
                                                         TF_Status *status,
                                                         const char *_description,
                                                         const char *_label1,
                                                         const char *_label2);

// Frees the counter and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter2(struct TFE_MonitoringCounter2 *counter);

// Returns the cell for these values of its labels, which the counter owns.
TF_CAPI_EXPORT
struct TFE_MonitoringCounterCell *TFE_MonitoringGetCellCounter2(struct TFE_MonitoringCounter2 *counter,
                                                                const char *label1,
                                                                const char *label2);

// Replaces the value.
TF_CAPI_EXPORT
void TFE_MonitoringIntGaugeCellSet(struct TFE_MonitoringIntGaugeCell *cell,
                                   int64_t value);

// Returns the value.
TF_CAPI_EXPORT int64_t TFE_MonitoringIntGaugeCellValue(struct TFE_MonitoringIntGaugeCell *cell);

// Returns a gauge of integers with no labels, or null on failure. Free it with
// TFE_MonitoringDeleteIntGauge0.
TF_CAPI_EXPORT
struct TFE_MonitoringIntGauge0 *TFE_MonitoringNewIntGauge0(const char *name,
                                                           TF_Status *status,
                                                           const char *_description);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge0(struct TFE_MonitoringIntGauge0 *gauge);

// Returns its only cell, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringIntGaugeCell *TFE_MonitoringGetCellIntGauge0(struct TFE_MonitoringIntGauge0 *gauge);

// Returns a gauge of integers with one label, or null on failure. Free it with
// TFE_MonitoringDeleteIntGauge1.
TF_CAPI_EXPORT
struct TFE_MonitoringIntGauge1 *TFE_MonitoringNewIntGauge1(const char *name,
                                                           TF_Status *status,
                                                           const char *_description,
                                                           const char *_label1);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge1(struct TFE_MonitoringIntGauge1 *gauge);

// Returns the cell for this value of its label, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringIntGaugeCell *TFE_MonitoringGetCellIntGauge1(struct TFE_MonitoringIntGauge1 *gauge,
                                                                  const char *label1);

// Returns a gauge of integers with two labels, or null on failure. Free it with
// TFE_MonitoringDeleteIntGauge2.
TF_CAPI_EXPORT
struct TFE_MonitoringIntGauge2 *TFE_MonitoringNewIntGauge2(const char *name,
                                                           TF_Status *status,
                                                           const char *_description,
                                                           const char *_label1,
                                                           const char *_label2);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge2(struct TFE_MonitoringIntGauge2 *gauge);

// Returns the cell for these values of its labels, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringIntGaugeCell *TFE_MonitoringGetCellIntGauge2(struct TFE_MonitoringIntGauge2 *gauge,
                                                                  const char *label1,
                                                                  const char *label2);

// Counts one sample.
TF_CAPI_EXPORT
void TFE_MonitoringSamplerCellAdd(struct TFE_MonitoringSamplerCell *cell,
                                  double value);

// Puts an encoded HistogramProto in `buf`, without freeing what that held.
TF_CAPI_EXPORT
void TFE_MonitoringSamplerCellValue(struct TFE_MonitoringSamplerCell *cell,
                                    TF_Buffer *buf);

// Returns `bucket_count` upper limits from `scale` on, each `growth_factor` times the one before,
// and one more for all larger samples. Free them with TFE_MonitoringDeleteBuckets.
TF_CAPI_EXPORT
struct TFE_MonitoringBuckets *TFE_MonitoringNewExponentialBuckets(double scale,
                                                                  double growth_factor,
                                                                  int bucket_count);

// Frees the limits. Samplers have their own copy.
TF_CAPI_EXPORT void TFE_MonitoringDeleteBuckets(struct TFE_MonitoringBuckets *buckets);

// Returns a sampler with no labels, or null on failure. Free it with TFE_MonitoringDeleteSampler0.
TF_CAPI_EXPORT
struct TFE_MonitoringSampler0 *TFE_MonitoringNewSampler0(const char *name,
                                                         struct TFE_MonitoringBuckets *buckets,
                                                         TF_Status *status,
                                                         const char *_description);

// Frees the sampler and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler0(struct TFE_MonitoringSampler0 *sampler);

// Returns its only cell, which the sampler owns.
TF_CAPI_EXPORT
struct TFE_MonitoringSamplerCell *TFE_MonitoringGetCellSampler0(struct TFE_MonitoringSampler0 *sampler);

// Returns a sampler with one label, or null on failure. Free it with TFE_MonitoringDeleteSampler1.
TF_CAPI_EXPORT
struct TFE_MonitoringSampler1 *TFE_MonitoringNewSampler1(const char *name,
                                                         struct TFE_MonitoringBuckets *buckets,
                                                         TF_Status *status,
                                                         const char *_description,
                                                         const char *_label1);

// Frees the sampler and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler1(struct TFE_MonitoringSampler1 *sampler);

// Returns the cell for this value of its label, which the sampler owns.
TF_CAPI_EXPORT
struct TFE_MonitoringSamplerCell *TFE_MonitoringGetCellSampler1(struct TFE_MonitoringSampler1 *sampler,
                                                                const char *label1);

// Returns a sampler with two labels, or null on failure. Free it with
// TFE_MonitoringDeleteSampler2.
TF_CAPI_EXPORT
struct TFE_MonitoringSampler2 *TFE_MonitoringNewSampler2(const char *name,
                                                         struct TFE_MonitoringBuckets *buckets,
                                                         TF_Status *status,
                                                         const char *_description,
                                                         const char *_label1,
                                                         const char *_label2);

// Frees the sampler and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler2(struct TFE_MonitoringSampler2 *sampler);

// Returns the cell for these values of its labels, which the sampler owns.
TF_CAPI_EXPORT
struct TFE_MonitoringSamplerCell *TFE_MonitoringGetCellSampler2(struct TFE_MonitoringSampler2 *sampler,
                                                                const char *label1,
                                                                const char *label2);

// Replaces the value with a copy of this one.
TF_CAPI_EXPORT
void TFE_MonitoringStringGaugeCellSet(struct TFE_MonitoringStringGaugeCell *cell,
                                      const char *value);

// Puts a copy of the value in `buf`, without freeing what that held.
TF_CAPI_EXPORT
void TFE_MonitoringStringGaugeCellValue(struct TFE_MonitoringStringGaugeCell *cell,
                                        TF_Buffer *buf);

// Returns a gauge of strings with no labels, or null on failure. Free it with
// TFE_MonitoringDeleteStringGauge0.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge0 *TFE_MonitoringNewStringGauge0(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge0(struct TFE_MonitoringStringGauge0 *gauge);

// Returns its only cell, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge0(struct TFE_MonitoringStringGauge0 *gauge);

// Returns a gauge of strings with one label, or null on failure. Free it with
// TFE_MonitoringDeleteStringGauge1.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge1 *TFE_MonitoringNewStringGauge1(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description,
                                                                 const char *_label1);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge1(struct TFE_MonitoringStringGauge1 *gauge);

// Returns the cell for this value of its label, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge1(struct TFE_MonitoringStringGauge1 *gauge,
                                                                        const char *label1);

// Returns a gauge of strings with two labels, or null on failure. Free it with
// TFE_MonitoringDeleteStringGauge2.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge2 *TFE_MonitoringNewStringGauge2(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description,
                                                                 const char *_label1,
                                                                 const char *_label2);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge2(struct TFE_MonitoringStringGauge2 *gauge);

// Returns the cell for these values of its labels, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge2(struct TFE_MonitoringStringGauge2 *gauge,
                                                                        const char *label1,
                                                                        const char *label2);

// Returns a gauge of strings with three labels, or null on failure. Free it with
// TFE_MonitoringDeleteStringGauge3.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge3 *TFE_MonitoringNewStringGauge3(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description,
                                                                 const char *_label1,
                                                                 const char *_label2,
                                                                 const char *_label3);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge3(struct TFE_MonitoringStringGauge3 *gauge);

// Returns the cell for these values of its labels, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge3(struct TFE_MonitoringStringGauge3 *gauge,
                                                                        const char *label1,
                                                                        const char *label2,
                                                                        const char *label3);

// Returns a gauge of strings with four labels, or null on failure. Free it with
// TFE_MonitoringDeleteStringGauge4.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge4 *TFE_MonitoringNewStringGauge4(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description,
                                                                 const char *_label1,
                                                                 const char *_label2,
                                                                 const char *_label3,
                                                                 const char *_label4);

// Frees the gauge and its cells.
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge4(struct TFE_MonitoringStringGauge4 *gauge);

// Returns the cell for these values of its labels, which the gauge owns.
TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge4(struct TFE_MonitoringStringGauge4 *gauge,
                                                                        const char *label1,
                                                                        const char *label2,
                                                                        const char *label3,
                                                                        const char *label4);

// Makes the op a new one on this device, which is faster than deleting it and making another.
TF_CAPI_EXPORT
void TFE_OpReset(TFE_Op *op_to_reset,
                 const char *op_or_function_name,
                 const char *raw_device_name,
                 TF_Status *status);

// Returns a view of the op's attributes, which lasts as long as the op.
TF_CAPI_EXPORT const TFE_OpAttrs *TFE_OpGetAttrs(const TFE_Op *op);

// Gives the op copies of those of `attrs` that it lacks.
TF_CAPI_EXPORT void TFE_OpAddAttrs(TFE_Op *op, const TFE_OpAttrs *attrs);

// Gives the op's name and attributes, defaults included, as an encoded NameAttrList.
TF_CAPI_EXPORT
void TFE_OpAttrsSerialize(const TFE_OpAttrs *attrs,
                          TF_Buffer *buf,
                          TF_Status *status);

// Sets an attribute of any kind from an encoded AttrValue. It changes `op`, despite the type.
TF_CAPI_EXPORT
void TFE_OpSetAttrValueProto(const TFE_Op *op,
                             const char *attr_name,
                             const void *proto,
                             size_t proto_len,
                             TF_Status *status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_ */
