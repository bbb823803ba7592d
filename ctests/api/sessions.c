/* Loading a SavedModel and running it. */

#include "support.h"

static TF_Session *try_load(const char *folder, const char *tag, TF_Graph *graph, TF_Buffer *meta) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session =
      TF_LoadSessionFromSavedModel(options, NULL, folder, &tag, 1, graph, meta, status);
  TF_DeleteSessionOptions(options);
  return session;
}

static void loading_gives_the_graph_and_the_meta_graph(void) {
  Model model = {TF_NewGraph(), NULL};
  TF_Buffer *meta = TF_NewBuffer();
  EXPECT(TF_NOT_FOUND, CHECK(!try_load(LINEAR, "train", model.graph, meta)));
  EXPECT(TF_NOT_FOUND, CHECK(!try_load("fixtures/models/absent", "serve", model.graph, meta)));
  OK(model.session = try_load(LINEAR, "serve", model.graph, meta));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!try_load(LINEAR, "serve", model.graph, NULL)));
  CHECK(contains(meta, BYTES("serving_default_x:0")));
  TF_DeleteBuffer(meta);

  int64_t dims[2];
  TF_Output y = named(model.graph, "StatefulPartitionedCall");
  OK(TF_GraphGetTensorShape(model.graph, y, dims, 2, status));
  CHECK(dims[0] == -1 && dims[1] == 2 && TF_OperationOutputType(y) == TF_FLOAT);
  CHECK(equal(TF_OperationOpType(y.oper), "StatefulPartitionedCall"));
  check_linear(model, 1);
  unload(model);
}

static void a_refilled_feed_is_read_anew_and_outputs_stay_intact(Model model) {
  TF_Tensor *x = linear_input(0), *outputs[20];
  float *elements = TF_TensorData(x);
  for (int i = 0; i < COUNT(outputs); i++) {
    elements[0] = (float)i;
    outputs[i] = run_linear(model, x);
  }
  for (int i = 0; i < COUNT(outputs); i++) {
    CHECK(is_linear_output(outputs[i], (float)i));
    TF_DeleteTensor(outputs[i]);
  }
  TF_DeleteTensor(x);
}

static void an_assigned_variable_changes_later_answers(void) {
  Model model = load(LINEAR);
  check_linear(model, 1);
  TF_Tensor *bias = make_tensor(TF_FLOAT, (int64_t[]){2}, 1, (float[]){13, 14}), *assigned;
  TF_Output input = named(model.graph, "set_bias_bias");
  OK(assigned =
         run_one(model.session, input, bias, named(model.graph, "StatefulPartitionedCall_1")));
  TF_Tensor *x = linear_input(1), *y = run_linear(model, x);
  /* The bias has grown by 3 times the first row of the weights. */
  CHECK(is_linear_output(y, 4));
  for (TF_Tensor **tensor = (TF_Tensor *[]){bias, assigned, x, y, NULL}; *tensor; tensor++) {
    TF_DeleteTensor(*tensor);
  }
  unload(model);
}

static void a_failed_run_leaves_the_session_usable(Model model) {
  TF_Tensor *ints = make_tensor(TF_INT32, (int64_t[]){1, 3}, 2, (int32_t[]){1, 2, 3});
  TF_Tensor *narrow = make_tensor(TF_FLOAT, (int64_t[]){1, 2}, 2, (float[]){1, 2});
  EXPECT(TF_INVALID_ARGUMENT, run_linear(model, ints));
  EXPECT(TF_INVALID_ARGUMENT, run_linear(model, narrow));
  TF_Output y = named(model.graph, "StatefulPartitionedCall");
  EXPECT(TF_INVALID_ARGUMENT, run_one(model.session, output_of(NULL, 0), NULL, y));
  TF_DeleteTensor(ints);
  TF_DeleteTensor(narrow);
  check_linear(model, 2);
}

static void options_are_parsed(Model model) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  EXPECT(TF_INVALID_ARGUMENT, TF_SetConfig(options, BYTES("\x0a\x7f"), status));
  TF_DeleteSessionOptions(options);
  /* gpu_options { allow_growth: true } */
  unload(load_with(LINEAR, BYTES("\x32\x02\x20\x01")));

  /* trace_level: FULL_TRACE */
  TF_Buffer *run_options = TF_NewBufferFromString(BYTES("\x08\x03")), *metadata = TF_NewBuffer();
  TF_Output x = named(model.graph, "serving_default_x");
  TF_Output y = named(model.graph, "StatefulPartitionedCall");
  TF_Tensor *input = linear_input(3), *output;
  OK(TF_SessionRun(model.session, run_options, &x, &input, 1, &y, &output, 1, NULL, 0, metadata,
                   status));
  CHECK(is_linear_output(output, 3));
  TF_DeleteTensor(input);
  TF_DeleteTensor(output);
  TF_DeleteBuffer(run_options);
  TF_DeleteBuffer(metadata);
}

static void handles_can_be_deleted_in_any_order(void) {
  Model model = load(LINEAR);
  TF_Output x = named(model.graph, "serving_default_x");
  TF_Output y = named(model.graph, "StatefulPartitionedCall");
  TF_DeleteGraph(model.graph);
  TF_Tensor *input = linear_input(6), *output = run_one(model.session, x, input, y);
  OK(TF_CloseSession(model.session, status));
  EXPECT(TF_CANCELLED, run_one(model.session, x, input, y));
  OK(TF_DeleteSession(model.session, status));
  TF_DeleteTensor(input);
  CHECK(is_linear_output(output, 6));
  TF_DeleteTensor(output);
}

int main(void) {
  loading_gives_the_graph_and_the_meta_graph();
  an_assigned_variable_changes_later_answers();
  handles_can_be_deleted_in_any_order();
  Model model = load(LINEAR);
  a_refilled_feed_is_read_anew_and_outputs_stay_intact(model);
  a_failed_run_leaves_the_session_usable(model);
  options_are_parsed(model);
  unload(model);
}
