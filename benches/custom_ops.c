/* Times a kernel written in C beside the library's own Neg, both on one float.
 *
 * Prints the library's version, and then seconds for one op: Neg, a kernel without state and one with
 * state. First come those in a chain of graph nodes, and then those of eager execution. */

#include "measure.h"

/* Our headers, since TensorFlow's are not valid C. */
#include "../include/tensorflow/c/kernels.h"
#include "../include/tensorflow/c/ops.h"
#include "tensorflow/c/eager/c_api.h"

enum { BATCHES = 301, CHAIN = 200 };

static const char *const OPS[] = {"Neg", "Stateless", "WithState"};
static TF_Status *status;

static void print_median(double *seconds) {
  printf("%.12f\n", median(seconds, BATCHES) / CHAIN);
}

static void *create(TF_OpKernelConstruction *construction) { return construction; }

static void negate(void *state, TF_OpKernelContext *context) {
  (void)state;
  TF_Status *own = TF_NewStatus();
  TF_Tensor *x;
  TF_GetInput(context, 0, &x, own);
  TF_Tensor *y = TF_AllocateOutput(context, 0, TF_FLOAT, NULL, 0, sizeof(float), own);
  *(float *)TF_TensorData(y) = -*(float *)TF_TensorData(x);
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteStatus(own);
}

static void define(const char *name, int has_state) {
  TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, TF_ShapeInferenceContextSetUnknownShape);
  OK(TF_RegisterOpDefinition(op, status));
  TF_KernelBuilder *kernel = TF_NewKernelBuilder(name, "CPU", has_state ? create : NULL, negate, NULL);
  OK(TF_RegisterKernelBuilder(name, kernel, status));
}

static void time_graph(const char *name, TF_Tensor *one) {
  TF_Graph *graph = TF_NewGraph();
  TF_OperationDescription *node = TF_NewOperation(graph, "Placeholder", "x");
  TF_SetAttrType(node, "dtype", TF_FLOAT);
  TF_Output x = {TF_FinishOperation(node, status), 0}, y = x;
  for (int link = 0; link < CHAIN; link++) {
    char label[16];
    sprintf(label, "n%d", link);
    node = TF_NewOperation(graph, name, label);
    TF_AddInput(node, y);
    OK(y.oper = TF_FinishOperation(node, status));
  }
  /* Optimizers would fuse or drop the chain of Neg. This turns TensorFlow's off, and WEIR_OPTIMIZE ours. */
  TF_SessionOptions *options = TF_NewSessionOptions();
  OK(TF_SetConfig(options, "\x52\x05\x52\x03\x98\x01\x01", 7, status));
  TF_Session *session;
  OK(session = TF_NewSession(graph, options, status));
  double seconds[BATCHES];
  for (int batch = 0; batch < BATCHES; batch++) {
    TF_Tensor *answer;
    double start = now();
    OK(TF_SessionRun(session, NULL, &x, &one, 1, &y, &answer, 1, NULL, 0, NULL, status));
    seconds[batch] = now() - start;
    require(*(float *)TF_TensorData(answer) == 1, "an answer is wrong");
    TF_DeleteTensor(answer);
  }
  print_median(seconds);
}

static void time_eager(TFE_Context *context, const char *name, TF_Tensor *one) {
  TFE_TensorHandle *x = TFE_NewTensorHandle(one, status), *y;
  double seconds[BATCHES];
  for (int batch = 0; batch < BATCHES; batch++) {
    double start = now();
    for (int link = 0, count = 1; link < CHAIN; link++, x = y) {
      TFE_Op *op = TFE_NewOp(context, name, status);
      TFE_OpAddInput(op, x, status);
      OK(TFE_Execute(op, &y, &count, status));
      TFE_DeleteOp(op);
      TFE_DeleteTensorHandle(x);
    }
    seconds[batch] = now() - start;
  }
  require(*(float *)TF_TensorData(TFE_TensorHandleResolve(x, status)) == 1, "an answer is wrong");
  print_median(seconds);
}

int main(void) {
  status = TF_NewStatus();
  puts(TF_Version());
  define(OPS[1], 0);
  define(OPS[2], 1);
  TF_Tensor *one = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
  *(float *)TF_TensorData(one) = 1;
  for (int op = 0; op < 3; op++) time_graph(OPS[op], one);
  TFE_Context *context;
  OK(context = TFE_NewContext(TFE_NewContextOptions(), status));
  for (int op = 0; op < 3; op++) time_eager(context, OPS[op], one);
}
