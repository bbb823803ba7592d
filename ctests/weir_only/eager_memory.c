/* Memory stays flat however many ops a context runs, and however they vary. */

#include "eager.h"

/* The first quarter of the rounds fills the caches. */
static void check_flat(void (*round)(TFE_Context *, int), int rounds, Mode mode) {
  TFE_Context *context = new_context(1, mode);
  long warm = 0;
  /* Valgrind is slow, and sees a leak in one round. */
  if (is_instrumented()) rounds /= 100;
  for (int i = 0; i < rounds; i++) {
    if (i == rounds / 4) warm = resident_bytes();
    round(context, i);
    drop_all();
    if (i % 100 == 0) OK(await_executor(context));
  }
  CHECK(resident_bytes() - warm < 1 << 20);
  TFE_DeleteContext(context);
}

static void add(TFE_Context *context, int i) {
  Handle x = int_handle(i), sum = RUN(OP(context, "AddV2", x, x));
  if (i % 1000 == 0) CHECK(int_of(sum) == 2 * i);
}

static void vary_an_attribute(TFE_Context *context, int i) {
  TFE_Op *op = OP(context, "LeakyRelu", float_handle(-1));
  TFE_OpSetAttrFloat(op, "alpha", (float)i);
  CHECK(float_of(RUN(op)) == (float)-i);
}

static void vary_a_constant(TFE_Context *context, int i) {
  TFE_Op *op = OP(context, "Const");
  TF_Tensor *value = int_scalar(i);
  OK(TFE_OpSetAttrTensor(op, "value", value, status));
  TF_DeleteTensor(value);
  TFE_OpSetAttrType(op, "dtype", TF_INT32);
  CHECK(int_of(RUN(op)) == i);
}

static void make_a_variable(TFE_Context *context, int i) {
  CHECK(read_variable(context, new_variable(context, NULL, (float)i)) == (float)i);
}

/* Each table holds a kilobyte or more, and outlives the first of its two handles. */
static void make_a_table(TFE_Context *context, int i) {
  static const char *const makers[] = {"AnonymousHashTable", "AnonymousMutableHashTable",
                                       "AnonymousMutableDenseHashTable"};
  char text[1024] = {0};
  memset(text, 'x', sizeof text - 1);
  int is_dense = i % 3 == 2;
  TFE_Op *op = is_dense ? OP(context, makers[2], string_handle("empty"), string_handle("deleted"))
                        : OP(context, makers[i % 3]);
  if (is_dense) TFE_OpSetAttrInt(op, "initial_num_buckets", 4);
  if (!is_dense) TFE_OpSetAttrType(op, "key_dtype", TF_STRING);
  TFE_OpSetAttrType(op, "value_dtype", TF_INT32);
  Handle first = RUN(op), table = RUN(OP(context, "Identity", first));
  drop(first);

  Handle keys = RUN(OP(context, "ExpandDims", string_handle(text), int_handle(0)));
  Handle values = RUN(OP(context, "ExpandDims", int_handle(i), int_handle(0)));
  const char *filler = i % 3 ? "LookupTableInsertV2" : "InitializeTableV2";
  OK(try_op(OP(context, filler, table, keys, values)));
  CHECK(HOLDS(RUN(OP(context, "LookupTableFindV2", table, keys, int_handle(-1))), int32_t, i));
}

static void replace_a_function(TFE_Context *context, int i) {
  char name[16];
  sprintf(name, "f%d", i);
  add_function(context, with_itself(name, "AddV2"));
  CHECK(float_of(RUN(OP(context, name, float_handle(1)))) == 2);
  OK(TFE_ContextRemoveFunction(context, name, status));
}

static void make_a_context(TFE_Context *unused, int i) {
  (void)unused;
  TFE_Context *context = new_context(2, i % 2 ? ASYNC : SYNC);
  make_a_variable(context, i);
  TFE_DeleteContext(context);
}

int main(void) {
  check_flat(add, 1000000, SYNC);
  check_flat(add, 200000, ASYNC);
  check_flat(vary_an_attribute, 100000, SYNC);
  check_flat(vary_a_constant, 50000, SYNC);
  check_flat(make_a_variable, 50000, SYNC);
  check_flat(make_a_table, 12000, SYNC);
  check_flat(replace_a_function, 4000, SYNC);
  check_flat(make_a_context, 2000, SYNC);
}
