/* What the library says about its ops. */

#include "support.h"

#define NEG_ARGUMENTS "\x0a\x03Neg\x12\x06\x0a\x01x\x22\x01T\x1a\x06\x0a\x01y\x22\x01T"

static void signatures_are_listed(TF_Graph *graph) {
  TF_Buffer *one = TF_NewBuffer(), *all = TF_GetAllOpList();
  EXPECT(TF_NOT_FOUND, TF_GraphGetOpDef(graph, "NoSuchOp", one, status));
  OK(TF_GraphGetOpDef(graph, "Neg", one, status));
  CHECK(contains(one, BYTES(NEG_ARGUMENTS)) && contains(all, one->data, one->length));
  TF_DeleteBuffer(one);
  TF_DeleteBuffer(all);

  OK(CHECK(TF_OpIsStateful("RandomUniform", status) && !TF_OpIsStateful("Neg", status)));
  EXPECT(TF_NOT_FOUND, TF_OpIsStateful("NoSuchOp", status));
  OK(CHECK(equal(TF_GetNumberAttrForOpListInput("ConcatV2", 0, status), "N")));
  EXPECT(TF_NOT_FOUND, CHECK(!TF_GetNumberAttrForOpListInput("ConcatV2", 1, status)));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TF_GetNumberAttrForOpListInput("ConcatV2", 2, status)));

  size_t length;
  unary(graph, "Neg", "described", placeholder(graph, "x"));
  const char *text = TF_GraphDebugString(graph, &length);
  CHECK(strstr(text, "described") && strlen(text) == length);
  free((void *)text);
}

static void kernels_are_listed(void) {
  TF_Buffer *all = TF_GetAllRegisteredKernels(status);
  TF_Buffer *add = TF_GetRegisteredKernelsForOp("Add", status);
  CHECK(contains(add, BYTES("\x0a\x03"
                            "Add\x12\x03"
                            "CPU")) &&
        !contains(add, BYTES("MatMul")));
  CHECK(contains(all, BYTES("\x0a\x06MatMul\x12\x03"
                            "CPU")));
  OK(CHECK_BUFFER(TF_GetRegisteredKernelsForOp("NoSuchOp", status), ""));
  TF_DeleteBuffer(all);
  TF_DeleteBuffer(add);
}

static void api_defs_are_amended_until_one_is_read(void) {
  TF_Buffer list = {BYTES("\x0a\x15" NEG_ARGUMENTS), NULL}, *def;
  TF_ApiDefMap *map;
  OK(map = TF_NewApiDefMap(&list, status));
  OK(TF_ApiDefMapPut(map,
                     BYTES("op {\n  graph_op_name: \"Neg\"  # A comment.\n"
                           "  visibility: HIDDEN\n  endpoint { name: 'negative' }\n"
                           "  in_arg { name: \"x\" rename_to: \"value\" }\n"
                           "  summary: \"Negates \" \"`x`\\056\"\n"
                           "  description: <<END\nTwo\n\"lines\"\nEND\n}\n"),
                     status));
  EXPECT(TF_FAILED_PRECONDITION,
         TF_ApiDefMapPut(map, BYTES("op { graph_op_name: 'Neg' in_arg { name: 'z' } }"), status));
  EXPECT(TF_INVALID_ARGUMENT, TF_ApiDefMapPut(map, BYTES("op { graph_op_name: "), status));
  EXPECT(TF_INVALID_ARGUMENT,
         TF_ApiDefMapPut(map, BYTES("op { graph_op_name: 'Neg' sumary: 'A typo.' }"), status));
  OK(def = TF_ApiDefMapGet(map, BYTES("Neg"), status));
  CHECK_BUFFER(def,
               "\x0a\x03Neg\x10\x03\x1a\x0a\x0a\x08negative\x22\x0a\x0a\x01x\x12\x05value"
               "\x2a\x06\x0a\x01y\x12\x01y\x3a\x10Negates `value`.\x42\x0bTwo\n\"lines\"\x5a\x01x");
  OK(CHECK(!TF_ApiDefMapGet(map, BYTES("Abs"), status)));
  EXPECT(TF_FAILED_PRECONDITION, TF_ApiDefMapPut(map, BYTES(""), status));
  TF_DeleteApiDefMap(map);
}

int main(void) {
  with_fresh_graphs((void (*[])(TF_Graph *)){signatures_are_listed}, 1);
  kernels_are_listed();
  api_defs_are_amended_until_one_is_read();
}
