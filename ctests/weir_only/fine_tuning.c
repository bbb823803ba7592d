/* A SavedModel is differentiated, changed, saved and loaded again. */

#include "weir/trainable_model.h"
/* Last, because it defines `status`. */
#include "training.h"

static WEIR_TrainableModel *open_model(TFE_Context *context, const char *folder) {
  WEIR_TrainableModel *model;
  OK(model = WEIR_LoadTrainableModel(context, folder, NULL, 0, status));
  return model;
}

static Handle linear_answer(WEIR_TrainableModel *model) {
  WEIR_Function *serve;
  OK(serve = WEIR_TrainableModelSignature(model, "serving_default", status));
  CHECK(equal(WEIR_FunctionInputKey(serve, 0), "x") &&
        equal(WEIR_FunctionOutputKey(serve, 0), "y"));
  CHECK(!WEIR_FunctionInputKey(serve, 1));
  Handle y =
      call(serve, handle_of(make_tensor(TF_FLOAT, (int64_t[]){1, 3}, 2, (float[]){1, 2, 0})));
  WEIR_DeleteFunction(serve);
  return y;
}

static void a_step_is_saved(TFE_Context *context) {
  WEIR_TrainableModel *model = open_model(context, LINEAR), *twin = open_model(context, LINEAR);
  CHECK(WEIR_TrainableModelNumVariables(model) == 2 && !WEIR_TrainableModelVariable(model, 2));
  CHECK(WEIR_TrainableModelVariableIsTrainable(model, 0) &&
        *WEIR_TrainableModelVariableName(model, 0));
  Handle weights = WEIR_TrainableModelVariable(model, 0);
  WEIR_Tape *tape = watching(context, 0, weights);
  Handle y = linear_answer(model), gradient = slope(tape, y, weights);
  CHECK(HOLDS(y, float, 12, 26) && HOLDS(gradient, float, 1, 1, 2, 2, 0, 0));
  OK(try_op(OP(context, "AssignSubVariableOp", weights, gradient)));
  CHECK(HOLDS(linear_answer(model), float, 7, 21) && HOLDS(linear_answer(twin), float, 12, 26));

  /* The second time, it is saved over the folder that it came from. */
  for (int i = 0; i < 2; i++) {
    OK(WEIR_SaveTrainableModel(model, scratch_path("linear"), status));
    WEIR_DeleteTrainableModel(model);
    model = open_model(context, scratch_path("linear"));
    CHECK(HOLDS(linear_answer(model), float, 7, 21));
  }
  REFUSED(TF_NOT_FOUND, "serving_default", WEIR_TrainableModelSignature(model, "serve", status));
  WEIR_DeleteTrainableModel(model);
  WEIR_DeleteTrainableModel(twin);
}

static void assets_go_along(TFE_Context *context) {
  WEIR_TrainableModel *model = open_model(context, "fixtures/models/vocabulary");
  OK(WEIR_SaveTrainableModel(model, scratch_path("vocabulary"), status));
  WEIR_DeleteTrainableModel(model);
  unload(load(scratch_path("vocabulary")));
}

static void what_cannot_be_trained_is_refused(TFE_Context *context) {
  EXPECT(TF_NOT_FOUND, WEIR_LoadTrainableModel(context, "fixtures/nothing", NULL, 0, status));
  REFUSED(TF_UNIMPLEMENTED, "TensorFlow 1",
          WEIR_LoadTrainableModel(context, "fixtures/models/legacy", NULL, 0, status));
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {a_step_is_saved, assets_go_along,
                                          what_cannot_be_trained_is_refused};
  with_fresh_contexts(tests, COUNT(tests), SYNC);
  return 0;
}
