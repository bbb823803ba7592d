/* Importing a GraphDef, with every option. */

#include "support.h"

/* sum = x + three. It waits for gate, and is colocated with three. */
static TF_Buffer *source;
static TF_ImportGraphDefOptions *options;

static void make_source(TF_Graph *graph) {
  TF_Output inputs[] = {placeholder(graph, "x"), constant(graph, "three", 3)};
  TF_Operation *gate = finish(TF_NewOperation(graph, "NoOp", "gate")).oper;
  TF_OperationDescription *sum = start(graph, "AddV2", "sum", inputs, 2);
  TF_AddControlInput(sum, gate);
  TF_ColocateWith(sum, inputs[1].oper);
  finish(sum);
  source = graph_def(graph);
}

static void reset_options(void) {
  TF_DeleteImportGraphDefOptions(options);
  options = TF_NewImportGraphDefOptions();
}

static void import(TF_Graph *graph) { TF_GraphImportGraphDef(graph, source, options, status); }

static void import_bytes(TF_Graph *graph, const void *bytes, size_t length) {
  TF_GraphImportGraphDef(graph, &(TF_Buffer){bytes, length, NULL}, options, status);
}

static int is_colocated(TF_Graph *graph, const char *name, const char *group) {
  TF_Buffer *groups = TF_NewBuffer();
  OK(TF_OperationGetAttrValueProto(named(graph, name).oper, "_class", groups, status));
  int is_there = contains(groups, group, strlen(group));
  TF_DeleteBuffer(groups);
  return is_there;
}

static void names_are_prefixed_or_numbered(TF_Graph *graph) {
  reset_options();
  OK(import(graph));
  EXPECT(TF_INVALID_ARGUMENT, import(graph));
  CHECK(count_operations(graph) == 4);
  TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
  OK(import(graph));
  CHECK(evaluate(graph, named(graph, "x_1"), 4, named(graph, "sum_1")) == 7);
  CHECK(is_colocated(graph, "sum_1", "loc:@three_1"));

  reset_options();
  TF_ImportGraphDefOptionsSetPrefix(options, "scope");
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/cpu:0");
  OK(import(graph));
  CHECK(is_colocated(graph, "scope/sum", "loc:@scope/three"));
  CHECK(equal(TF_OperationDevice(named(graph, "scope/x").oper), "/cpu:0"));
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  OK(import(graph));
  CHECK(evaluate(graph, named(graph, "scope_1/x"), 5, named(graph, "scope_1/sum")) == 8);
  TF_ImportGraphDefOptionsSetPrefix(options, "no spaces");
  EXPECT(TF_INVALID_ARGUMENT, import(graph));
}

static void inputs_and_controls_are_mapped(TF_Graph *graph) {
  TF_Output ten = constant(graph, "ten", 10), *outputs;
  TF_Operation *first = constant(graph, "first", 0).oper, *control, **opers;
  reset_options();
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, ten);
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, ten);
  TF_ImportGraphDefOptionsAddInputMapping(options, "sum", 0, ten);
  TF_ImportGraphDefOptionsRemapControlDependency(options, "gate", ten.oper);
  TF_ImportGraphDefOptionsAddControlDependency(options, first);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "three", 0);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "x", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "sum");
  CHECK(TF_ImportGraphDefOptionsNumReturnOutputs(options) == 2);
  CHECK(TF_ImportGraphDefOptionsNumReturnOperations(options) == 1);
  TF_ImportGraphDefResults *results;
  OK(results = TF_GraphImportGraphDefWithResults(graph, source, options, status));

  int count, *indexes;
  const char **names;
  TF_Output sum = named(graph, "sum"), three = named(graph, "three");
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  CHECK(count == 2 && same_output(outputs[0], three) && same_output(outputs[1], ten));
  TF_ImportGraphDefResultsReturnOperations(results, &count, &opers);
  CHECK(count == 1 && opers[0] == sum.oper);
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indexes);
  CHECK(count == 1 && equal(names[0], "absent") && indexes[0] == 2);
  TF_DeleteImportGraphDefResults(results);

  CHECK(TF_OperationGetControlInputs(sum.oper, &control, 1) == 1 && control == ten.oper);
  CHECK(TF_OperationGetControlInputs(three.oper, &control, 1) == 1 && control == first);
  CHECK(evaluate(graph, NO_FEED, sum) == 13);
}

static void a_refused_import_changes_nothing(TF_Graph *graph) {
  TF_Output real = shaped_placeholder(graph, "real", TF_FLOAT, NULL, 0), returned;
  reset_options();
  TF_ImportGraphDefOptionsAddControlDependency(options, real.oper);
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, real);
  EXPECT(TF_INVALID_ARGUMENT, import(graph));
  reset_options();
  TF_ImportGraphDefOptionsAddReturnOutput(options, "sum", 1);
  EXPECT(TF_INVALID_ARGUMENT, import(graph));
  reset_options();
  TF_ImportGraphDefOptionsAddReturnOperation(options, "absent");
  EXPECT(TF_INVALID_ARGUMENT, import(graph));
  CHECK(count_operations(graph) == 1 && TF_OperationNumControlOutputs(real.oper) == 0);

  reset_options();
  TF_ImportGraphDefOptionsAddReturnOutput(options, "sum", 0);
  EXPECT(TF_INVALID_ARGUMENT,
         TF_GraphImportGraphDefWithReturnOutputs(graph, source, options, &returned, 2, status));
  OK(TF_GraphImportGraphDefWithReturnOutputs(graph, source, options, &returned, 1, status));
  CHECK(same_output(returned, named(graph, "sum")));
}

#define NO_OP_N "\x0a\x01n\x12\x04NoOp"

static void bad_graph_defs_are_refused(TF_Graph *graph) {
  reset_options();
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, source->data, source->length / 2 - 1));
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, BYTES("node { name: 'n' op: 'NoOp' }")));
  EXPECT(TF_NOT_FOUND, import_bytes(graph, BYTES("\x0a\x09\x0a\x01n\x12\x04NoSo")));
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, BYTES("\x0a\x09\x0a\x01_\x12\x04NoOp")));
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, BYTES("\x0a\x0d" NO_OP_N "\x1a\x02^n")));
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, BYTES("\x0a\x0d" NO_OP_N "\x1a\x02^z")));
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, BYTES("\x0a\x09" NO_OP_N "\x0a\x09" NO_OP_N)));
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, BYTES("\x0a\x03\x0a\x01n")));
  /* versions { producer: -1 } */
  EXPECT(TF_INVALID_ARGUMENT,
         import_bytes(graph, BYTES("\x22\x0b\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")));
  /* versions { min_consumer: 1048576 } */
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, BYTES("\x22\x04\x10\x80\x80\x40")));

  const char stray[] = "\x0a\x1f" NO_OP_N "\x2a\x14\x0a\x06_class\x12\x0a\x0a\x08\x12\x06loc:@z";
  EXPECT(TF_INVALID_ARGUMENT, import_bytes(graph, BYTES(stray)));
  CHECK(count_operations(graph) == 0);
  TF_ImportGraphDefOptionsSetValidateColocationConstraints(options, 0);
  OK(import_bytes(graph, BYTES(stray)));
}

static void an_old_scalar_placeholder_has_any_shape(TF_Graph *graph) {
  reset_options();
  OK(import_bytes(graph, BYTES("\x0a\x2a\x0a\x01p\x12\x0bPlaceholder"
                               "\x2a\x0b\x0a\x05"
                               "dtype\x12\x02\x30\x03"
                               "\x2a\x0b\x0a\x05shape\x12\x02\x3a\x00\x22\x02\x08\x15")));
  OK(CHECK(TF_GraphGetTensorNumDims(graph, named(graph, "p"), status) == -1));
  TF_Buffer *versions = TF_NewBuffer();
  OK(TF_GraphVersions(graph, versions, status));
  CHECK_BUFFER(versions, "\x08\x15");
}

static void unknown_fields_of_a_node_survive(TF_Graph *graph) {
  reset_options();
  OK(import_bytes(graph, BYTES("\x0a\x11" NO_OP_N "\xfa\x06\x05newer")));
  TF_Buffer *exported = graph_def(graph);
  CHECK(contains(exported, BYTES("\xfa\x06\x05newer")));
  TF_DeleteBuffer(exported);
}

int main(void) {
  void (*tests[])(TF_Graph *) = {make_source,
                                 names_are_prefixed_or_numbered,
                                 inputs_and_controls_are_mapped,
                                 a_refused_import_changes_nothing,
                                 bad_graph_defs_are_refused,
                                 an_old_scalar_placeholder_has_any_shape,
                                 unknown_fields_of_a_node_survive};
  with_fresh_graphs(tests, COUNT(tests));
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(source);
}
