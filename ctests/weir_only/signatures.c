/* A model is listed and called by its keys. */

#include "models.h"

static TF_Tensor *floats(const float *values, int64_t count) {
  TF_Tensor *tensor;
  OK(tensor = WEIR_BorrowTensor(TF_FLOAT, &count, 1, values, count * sizeof *values, status));
  return tensor;
}

static float first_of(TF_Tensor *consumed) {
  float first = *(float *)TF_TensorData(consumed);
  TF_DeleteTensor(consumed);
  return first;
}

static void signatures_are_listed(void) {
  WEIR_Model *model = open_model(LINEAR);
  CHECK(WEIR_ModelNumSignatures(model) == 2);
  CHECK(!WEIR_ModelSignatureAt(model, 2) && !WEIR_ModelSignatureAt(model, -1));
  CHECK(equal(WEIR_SignatureKey(WEIR_ModelSignatureAt(model, 1)), "set_bias"));
  const WEIR_Signature *serve;
  OK(serve = WEIR_ModelSignature(model, NULL, status));
  CHECK(equal(WEIR_SignatureKey(serve), "serving_default"));
  CHECK(WEIR_SignatureNumInputs(serve) == 1 && WEIR_SignatureNumOutputs(serve) == 1);
  const WEIR_TensorInfo *x = WEIR_SignatureInput(serve, 0), *y = WEIR_SignatureOutput(serve, 0);
  CHECK(equal(x->key, "x") && equal(x->name, "serving_default_x:0") && x->dtype == TF_FLOAT);
  CHECK(x->num_dims == 2 && x->dims[0] == -1 && x->dims[1] == 3);
  CHECK(equal(y->key, "y") && y->dims[1] == 2 && !WEIR_SignatureOutput(serve, 1));
  REFUSED(TF_NOT_FOUND, "only 'serving_default', 'set_bias'",
          WEIR_ModelSignature(model, "serve", status));
  WEIR_DeleteModel(model);
}

static void mistakes_name_the_keys(void) {
  WEIR_Model *model = open_model(LINEAR);
  TF_Tensor *x = linear_input(1), *y = x, *twice[] = {x, x}, *scalar = int_scalar(1);
  const char *xs[] = {"x", "x"}, *wrong = "z";
  REFUSED(TF_NOT_FOUND, "input 'z', only 'x'",
          WEIR_ModelRun(model, NULL, &wrong, &x, 1, NULL, &y, 1, status));
  CHECK(!y);
  REFUSED(TF_NOT_FOUND, "output 'z', only 'y'",
          WEIR_ModelRun(model, NULL, xs, &x, 1, &wrong, &y, 1, status));
  REFUSED(TF_INVALID_ARGUMENT, "missing: 'x'",
          WEIR_ModelRun(model, NULL, NULL, NULL, 0, NULL, &y, 1, status));
  REFUSED(TF_INVALID_ARGUMENT, "'x' is given twice",
          WEIR_ModelRun(model, NULL, xs, twice, 2, NULL, &y, 1, status));
  REFUSED(TF_INVALID_ARGUMENT, "must be 1 inputs, not 2",
          WEIR_ModelRun(model, NULL, NULL, twice, 2, NULL, &y, 1, status));
  REFUSED(TF_INVALID_ARGUMENT, "input 'x' has type int32",
          WEIR_ModelRun(model, NULL, xs, &scalar, 1, NULL, &y, 1, status));
  REFUSED(TF_INVALID_ARGUMENT, "input 'bias' has shape [1, 3], but must be [2]",
          WEIR_ModelRun(model, "set_bias", NULL, &x, 1, NULL, &y, 1, status));
  OK(WEIR_ModelRun(model, NULL, xs, &x, 1, NULL, &y, 1, status));
  WEIR_DeleteModel(model);
  CHECK(is_linear_output(y, 1));
  TF_DeleteTensor(x), TF_DeleteTensor(y), TF_DeleteTensor(scalar);
}

static void defaults_and_effects(void) {
  WEIR_Model *model = open_model(KEYED);
  const float values[] = {10, 20};
  TF_Tensor *x = floats(values, 2), *y;
  const char *key = "x";
  OK(WEIR_ModelRun(model, "shifted", &key, &x, 1, NULL, &y, 1, status));
  CHECK(first_of(y) == 10.5f);
  OK(WEIR_ModelRun(model, "accumulate", NULL, &x, 1, NULL, NULL, 0, status));
  OK(WEIR_ModelRun(model, "accumulate", NULL, &x, 1, NULL, &y, 1, status));
  CHECK(first_of(y) == 21);
  TF_DeleteTensor(x);
  WEIR_DeleteModel(model);
}

static void tags_choose_the_graph(void) {
  const char *tag = "train", *key = "y";
  WEIR_Model *model;
  OK(model = WEIR_LoadModelWithOptions("fixtures/models/legacy", &tag, 1, NULL, status));
  TF_Tensor *x = make_tensor(TF_FLOAT, (int64_t[]){1, 3}, 2, (float[]){1, 0, 0}), *y;
  OK(WEIR_ModelRun(model, NULL, NULL, &x, 1, &key, &y, 1, status));
  CHECK(first_of(y) == 3);
  TF_DeleteTensor(x);
  WEIR_DeleteModel(model);
  REFUSED(TF_NOT_FOUND, "serve", WEIR_LoadModelWithOptions(LINEAR, &tag, 1, NULL, status));
  EXPECT(TF_INVALID_ARGUMENT, WEIR_LoadModel(LINEAR, -1, status));
}

static void numbers_are_borrowed_where_they_are(void) {
  const float values[] = {0, 1, 2};
  for (int skipped = 0; skipped < 2; skipped++) {
    TF_Tensor *tensor = floats(values + skipped, 2);
    CHECK(TF_TensorData(tensor) == values + skipped);
    TF_DeleteTensor(tensor);
  }
  TF_DeleteTensor(floats(NULL, 0));
  const int64_t three = 3;
  REFUSED(TF_INVALID_ARGUMENT, "8 bytes",
          WEIR_BorrowTensor(TF_FLOAT, &three, 1, values, 8, status));
  EXPECT(TF_INVALID_ARGUMENT, WEIR_BorrowTensor(TF_FLOAT, &three, 1, NULL, 12, status));
  EXPECT(TF_INVALID_ARGUMENT, WEIR_BorrowTensor(TF_STRING, NULL, 0, values, 24, status));
}

int main(void) {
  signatures_are_listed();
  mistakes_name_the_keys();
  defaults_and_effects();
  tags_choose_the_graph();
  numbers_are_borrowed_where_they_are();
}
