/* Weir's side: `worker SAVED_MODEL THREADS` traces a step of descent with momentum on the model's
 * signature, which gives a loss, and prints an empty line. For each number on its input it takes
 * that many steps, and prints the seconds of one, the last loss, and the peak kilobytes that the
 * process has gained, apart from its code. */

#include "../measure.h"

#include "../../examples/learn/ops.h"
#include "weir/tape.h"
#include "weir/trainable_model.h"

enum { MOST_WEIGHTS = 128 };

static long kilobytes(const char *format) {
  char line[256];
  long count = 0;
  FILE *file = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, file) && sscanf(line, format, &count) != 1) continue;
  fclose(file);
  return count;
}

static Handle zeros_like(Handle variable, int number) {
  char name[16];
  Handle zeros =
      RUN("ZerosLike", run(with_type(OP("ReadVariableOp", variable), "dtype", TF_FLOAT)));
  TFE_Op *op = with_type(OP("VarHandleOp"), "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, -1, status);
  TFE_OpSetAttrString(op, "shared_name", name, sprintf(name, "speed%d", number));
  Handle speed = retain(run(op));
  RUN("AssignVariableOp", speed, zeros);
  release();
  return speed;
}

static WEIR_Function *trace_step(WEIR_TrainableModel *model) {
  Handle weights[MOST_WEIGHTS], speeds[MOST_WEIGHTS], slopes[MOST_WEIGHTS], loss;
  int count = 0;
  for (int i = 0; i < WEIR_TrainableModelNumVariables(model); i++) {
    if (!WEIR_TrainableModelVariableIsTrainable(model, i)) continue;
    require(count < MOST_WEIGHTS, "the model has too many weights");
    weights[count] = WEIR_TrainableModelVariable(model, i);
    speeds[count] = zeros_like(weights[count], count);
    count++;
  }
  WEIR_Function *signature = WEIR_TrainableModelSignature(model, "serving_default", status);
  check();
  WEIR_Trace *trace = WEIR_BeginTrace(context, "step", status);
  WEIR_Tape *tape = WEIR_NewTape(context, 0, status);
  for (int i = 0; i < count; i++) WEIR_TapeWatch(tape, weights[i], status);
  WEIR_FunctionCall(signature, NULL, 0, &loss, 1, status);
  check();
  WEIR_TapeGradient(tape, &loss, NULL, 1, weights, count, slopes, NULL, status);
  WEIR_DeleteTape(tape);
  for (int i = 0; i < count; i++) {
    RUN("ResourceApplyMomentum", weights[i], speeds[i], real(0.01f), pass(slopes[i]), real(0.9f));
  }
  WEIR_Function *step = WEIR_EndTrace(trace, &loss, 1, status);
  check();
  return step;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  long before = kilobytes("RssAnon: %ld");
  /* A ConfigProto with intra_op_parallelism_threads. */
  char config[] = {0x10, (char)atoi(argv[2])};
  status = TF_NewStatus();
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, config, sizeof config, status);
  context = TFE_NewContext(options, status);
  WEIR_TrainableModel *model = WEIR_LoadTrainableModel(context, argv[1], NULL, 0, status);
  check();
  WEIR_Function *step = trace_step(model);
  puts("");
  fflush(stdout);
  for (int count; scanf("%d", &count) == 1; fflush(stdout)) {
    double start = now();
    float loss = 0;
    for (int i = 0; i < count; i++) {
      Handle result;
      release();
      WEIR_FunctionCall(step, NULL, 0, &result, 1, status);
      read_scalar(pass(result), &loss);
    }
    double seconds = (now() - start) / count;
    long peak = kilobytes("VmHWM: %ld") - kilobytes("RssFile: %ld");
    printf("%g %.9g %ld\n", seconds, loss, peak - before);
  }
  return 0;
}
