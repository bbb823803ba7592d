/* `xla PLUGIN` times one small executable, `tanh(x * x + x)` on 8 floats, called in four ways. It
 * prints the median microseconds of each:
 *   1. the plugin itself, on a buffer of its own   2. TFE_Execute, on a handle on the device
 *   3. the plugin itself, from and to the host     4. TF_SessionRun */

#include "measure.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

#include "pjrt_c_api.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/experimental/next_pluggable_device/c_api.h"

enum { SIZE = 8, WAYS = 4, TURNS = 41, CALLS = 500 };

#define DEVICE "/device:XLA_CPU:0"
#define PJRT(name, args, ...)                                          \
  PJRT_##name##_Args args = {.struct_size = sizeof args, __VA_ARGS__}; \
  require(!api->PJRT_##name(&args), #name " failed")

static char module[] =
    "module { func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {"
    "  %0 = stablehlo.multiply %x, %x : tensor<8xf32>"
    "  %1 = stablehlo.add %0, %x : tensor<8xf32>"
    "  %2 = stablehlo.tanh %1 : tensor<8xf32>"
    "  return %2 : tensor<8xf32> } }";
static const int64_t dims[] = {SIZE};
static float values[SIZE] = {0.5f}, answer[SIZE];

static const PJRT_Api *api;
static PJRT_Client *client;
static PJRT_Device *device;
static PJRT_LoadedExecutable *executable;
static PJRT_Buffer *resident;
static TF_Status *status;
static TF_Session *session;
static TF_Output feed, fetch;
static TF_Tensor *tensor;
static TFE_Op *op;
static TFE_TensorHandle *handle;

static void check(void) { require(TF_GetCode(status) == TF_OK, TF_Message(status)); }

static void finish(PJRT_Event *event) {
  PJRT(Event_Await, await, .event = event);
  PJRT(Event_Destroy, destroy, .event = event);
}

static void drop(PJRT_Buffer *buffer) { PJRT(Buffer_Destroy, args, .buffer = buffer); }

static PJRT_Buffer *upload(void) {
  PJRT(Client_BufferFromHostBuffer, args, .client = client, .data = values,
       .type = PJRT_Buffer_Type_F32, .dims = dims, .num_dims = 1, .device = device);
  finish(args.done_with_host_buffer);
  return args.buffer;
}

static PJRT_Buffer *execute(PJRT_Buffer *input) {
  PJRT_ExecuteOptions options = {.struct_size = sizeof options};
  PJRT_Buffer *output, *const *inputs = &input, **outputs = &output;
  PJRT_Event *done;
  PJRT(LoadedExecutable_Execute, args, .executable = executable, .options = &options,
       .argument_lists = &inputs, .num_devices = 1, .num_args = 1, .output_lists = &outputs,
       .device_complete_events = &done);
  finish(done);
  return output;
}

static void plugin_on_device(void) { drop(execute(resident)); }

static void weir_on_device(void) {
  TFE_TensorHandle *output;
  int count = 1;
  TFE_OpReset(op, "f", DEVICE, status);
  TFE_OpAddInput(op, handle, status);
  TFE_Execute(op, &output, &count, status);
  check();
  TFE_DeleteTensorHandle(output);
}

static void plugin_from_host(void) {
  PJRT_Buffer *input = upload(), *output = execute(input);
  PJRT(Buffer_ToHostBuffer, args, .src = output, .dst = answer, .dst_size = sizeof answer);
  finish(args.event);
  drop(input);
  drop(output);
}

static void weir_from_host(void) {
  TF_Tensor *output;
  TF_SessionRun(session, NULL, &feed, &tensor, 1, &fetch, &output, 1, NULL, 0, NULL, status);
  check();
  memcpy(answer, TF_TensorData(output), sizeof answer);
  TF_DeleteTensor(output);
}

static TF_Output add_node(TF_Graph *graph, const char *type, int count, const TF_Output *inputs) {
  TF_OperationDescription *node = TF_NewOperation(graph, type, type);
  for (int i = 0; i < count; i++) TF_AddInput(node, inputs[i]);
  if (count == 0) TF_SetAttrType(node, "dtype", TF_FLOAT);
  TF_SetDevice(node, DEVICE);
  TF_Output output = {TF_FinishOperation(node, status), 0};
  check();
  return output;
}

static void start_weir(const char *plugin) {
  status = TF_NewStatus();
  TF_LoadPluggableDeviceLibrary(plugin, status);
  check();
  TF_Graph *graph = TF_NewGraph();
  feed = add_node(graph, "Placeholder", 0, NULL);
  TF_Output square = add_node(graph, "Mul", 2, (TF_Output[]){feed, feed});
  TF_Output sum = add_node(graph, "AddV2", 2, (TF_Output[]){square, feed});
  fetch = add_node(graph, "Tanh", 1, &sum);
  session = TF_NewSession(graph, TF_NewSessionOptions(), status);
  tensor = TF_AllocateTensor(TF_FLOAT, dims, 1, sizeof values);
  memcpy(TF_TensorData(tensor), values, sizeof values);
  TFE_Context *context = TFE_NewContext(TFE_NewContextOptions(), status);
  TF_Function *function =
      TF_GraphToFunction(graph, "f", 0, -1, NULL, 1, &feed, 1, &fetch, NULL, NULL, NULL, status);
  TFE_ContextAddFunction(context, function, status);
  op = TFE_NewOp(context, "f", status);
  handle = TFE_TensorHandleCopyToDevice(TFE_NewTensorHandle(tensor, status), context, DEVICE, status);
  check();
}

static void start_plugin(const char *plugin) {
  api = ((const PJRT_Api *(*)(void))dlsym(dlopen(plugin, RTLD_NOW), "GetPjrtApi"))();
  client = TF_GetPjRtCClient("XLA_CPU", status);
  PJRT(Client_AddressableDevices, devices, .client = client);
  device = devices.addressable_devices[0];
  PJRT_Program program = {sizeof program, NULL, module, strlen(module), "mlir", 4};
  PJRT(Client_Compile, compile, .client = client, .program = &program,
       .compile_options = "\x1a\x04\x20\x01\x28\x01", .compile_options_size = 6);
  executable = compile.executable;
  resident = upload();
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  start_weir(argv[1]);
  start_plugin(argv[1]);
  void (*ways[WAYS])(void) = {plugin_on_device, weir_on_device, plugin_from_host, weir_from_host};
  static double times[WAYS][TURNS];
  for (int turn = 0; turn < TURNS; turn++) {
    for (int way = 0; way < WAYS; way++) {
      answer[0] = 0;
      double start = now();
      for (int call = 0; call < CALLS; call++) ways[way]();
      times[way][turn] = (now() - start) / CALLS;
      require(way < 2 || fabs(answer[0] - tanh(0.75)) < 1e-6, "the answer is wrong");
    }
  }
  for (int way = 0; way < WAYS; way++) {
    printf("%.3f\n", 1e6 * median(times[way], TURNS));
  }
  return 0;
}
