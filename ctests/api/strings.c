/* TF_TString in all four kinds, through the inline code and the exported functions. */

#include "support.h"

#define LONG "a string that is too long for a small cell"

static int holds(const TF_TString *string, const char *text) {
  size_t size = strlen(text);
  return TF_TString_GetSize(string) == size && TF_StringGetSize(string) == size &&
         TF_TString_GetDataPointer(string) == TF_StringGetDataPointer(string) &&
         TF_TString_GetType(string) == TF_StringGetType(string) &&
         TF_TString_GetCapacity(string) == TF_StringGetCapacity(string) &&
         memcmp(TF_StringGetDataPointer(string), text, size) == 0;
}

static void inline_code_and_exports_free_each_others_strings(void) {
  TF_TString string;
  TF_StringInit(&string);
  CHECK(holds(&string, "") && TF_StringGetCapacity(&string) == 22);
  TF_StringCopy(&string, LONG, 22);
  CHECK(TF_StringGetType(&string) == TF_TSTR_SMALL);
  TF_StringCopy(&string, LONG, 23);
  CHECK(TF_StringGetType(&string) == TF_TSTR_LARGE && TF_StringGetCapacity(&string) == 31);
  TF_TString_Dealloc(&string);
  TF_TString_Copy(&string, BYTES(LONG));
  CHECK(holds(&string, LONG) && equal(TF_StringGetDataPointer(&string), LONG));
  TF_StringDealloc(&string);
  CHECK(holds(&string, ""));
  TF_StringAssignView(&string, BYTES("view"));
  CHECK(holds(&string, "view") && TF_StringGetType(&string) == TF_TSTR_VIEW);
}

static void inline_code_edits_strings(void) {
  TF_TString a, b;
  TF_TString_Init(&a);
  TF_TString_Init(&b);
  TF_TString_AssignView(&a, BYTES("view"));
  TF_TString_GetMutableDataPointer(&a)[0] = 'V';
  TF_TString_Resize(&a, 6, '!');
  CHECK(holds(&a, "View!!") && TF_TString_GetType(&a) == TF_TSTR_SMALL);
  TF_TString_AppendN(&a, BYTES(LONG));
  TF_TString_Assign(&b, &a);
  CHECK(holds(&b, "View!!" LONG) && TF_TString_GetDataPointer(&a) != TF_TString_GetDataPointer(&b));
  TF_TString_Reserve(&b, 100);
  CHECK(holds(&b, "View!!" LONG) && TF_TString_GetCapacity(&b) == 111);
  TF_TString_ResizeUninitialized(&a, 2);
  TF_TString_Append(&b, &a);
  TF_TString_Move(&a, &b);
  CHECK(holds(&a, "View!!" LONG "Vi") && holds(&b, ""));
  TF_TString_Dealloc(&a);
}

typedef struct Cells {
  TF_TString cells[4];
  char nearby[8];
} Cells;

static int returns;

static void free_cells(void *data, size_t length, void *argument) {
  (void)length, (void)argument;
  TF_TString_Dealloc(&((Cells *)data)->cells[1]);
  free(data);
  returns++;
}

/* As bindings do it: the tensor first, over memory that holds anything, and the cells afterwards.
 */
static TF_Tensor *one_of_each_kind(void) {
  Cells *memory = memset(malloc(sizeof *memory), 0x55, sizeof *memory);
  TF_TString *cells = memory->cells;
  TF_Tensor *tensor =
      TF_NewTensor(TF_STRING, (int64_t[]){4}, 1, cells, sizeof memory->cells, free_cells, NULL);
  CHECK(TF_TensorData(tensor) == cells && returns == 0);
  for (int i = 0; i < 4; i++) TF_TString_Init(&cells[i]);
  TF_TString_Copy(&cells[0], BYTES("lock"));
  TF_TString_Copy(&cells[1], BYTES(LONG));
  strcpy(memory->nearby, "dam");
  cells[2].u.offset.size = 3 << 2 | TF_TSTR_OFFSET;
  cells[2].u.offset.offset = (uint32_t)(memory->nearby - (char *)&cells[2]);
  TF_TString_AssignView(&cells[3], BYTES("weir"));
  CHECK(holds(&cells[2], "dam"));
  return tensor;
}

static void all_kinds_can_be_fed_and_fetched(void) {
  TF_Tensor *words = one_of_each_kind(), *ids, *joined;
  Model model = load("fixtures/models/vocabulary");
  TF_Output output = output_of(named(model.graph, "StatefulPartitionedCall").oper, 1);
  TF_Output input = named(model.graph, "serving_default_words");
  OK(ids = run_one(model.session, input, words, output));
  CHECK(memcmp(TF_TensorData(ids), (int64_t[]){2, 3, 1, 0}, 32) == 0);
  OK(joined =
         run_one(model.session, input, words, binary(model.graph, "Add", "twice", input, input)));
  unload(model);
  TF_DeleteTensor(words);
  CHECK(returns == 1);

  TF_TString *cells = TF_TensorData(joined);
  CHECK(TF_TensorByteSize(joined) == 4 * sizeof *cells);
  CHECK(holds(&cells[0], "locklock") && holds(&cells[1], LONG LONG) && holds(&cells[2], "damdam"));
  CHECK(TF_StringGetType(&cells[1]) == TF_TSTR_LARGE && holds(&cells[3], "weirweir"));
  /* Some bindings free the cells of a result before the tensor does. */
  for (int i = 0; i < 4; i++) TF_TString_Dealloc(&cells[i]);
  TF_DeleteTensor(joined);
  TF_DeleteTensor(ids);
}

int main(void) {
  CHECK(sizeof(TF_TString) == 24);
  inline_code_and_exports_free_each_others_strings();
  inline_code_edits_strings();
  all_kinds_can_be_fed_and_fetched();
}
