/* A model in text form gives back its MetaGraphDef, also the parts that loading has no use for. */

#include "support.h"

static const char MODEL[] =
    "meta_graphs {\n"
    "  meta_info_def { tags: 'serve' function_aliases { key: 'f_1' value: 'f' } }\n"
    "  graph_def {\n"
    "    node { name: 'v' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }\n"
    "  }\n"
    "  saver_def { max_to_keep: 3 sharded: true keep_checkpoint_every_n_hours: 2 version: V2 }\n"
    "  collection_def { key: 'ints' value { int64_list { value: 77 } } }\n"
    "  signature_def { key: 'sparse' value {\n"
    "    inputs { key: 'a' value { dtype: DT_FLOAT coo_sparse { values_tensor_name: 'v' } } }\n"
    "    defaults { key: 'b' value { dtype: DT_INT8 } }\n"
    "  } }\n"
    "  signature_def { key: 'ragged' value { inputs { key: 'a' value { composite_tensor {\n"
    "    type_spec { type_spec_class: RAGGED_TENSOR_SPEC type_state { tuple_value {\n"
    "      values { int64_value: -2 }\n"
    "      values { tensor_dtype_value: DT_INT64 }\n"
    "      values { none_value {} }\n"
    "    } } }\n"
    "    components { name: 'v' }\n"
    "  } } } } }\n"
    "  asset_file_def { tensor_info { name: 'v' } filename: 'w' }\n"
    "}\n";

static TF_Buffer *load_meta_graph(void) {
  FILE *file = fopen(scratch_path("saved_model.pbtxt"), "w");
  CHECK(file && fputs(MODEL, file) >= 0 && fclose(file) == 0);

  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Buffer *meta_graph = TF_NewBuffer();
  Model model = {TF_NewGraph(), NULL};
  const char *folder = scratch_folder(), *tag = "serve";
  OK(model.session = TF_LoadSessionFromSavedModel(options, NULL, folder, &tag, 1, model.graph,
                                                  meta_graph, status));
  unload(model);
  TF_DeleteSessionOptions(options);
  return meta_graph;
}

int main(void) {
  TF_Buffer *def = load_meta_graph();
  CHECK(contains(def, BYTES("\x42\x08\x0a\003f_1\x12\001f")));
  CHECK(contains(def, BYTES("\x1a\x0b\x20\x03\x28\x01\x35\x00\x00\x00\x40\x38\x02")));
  /* A list of numbers may be packed or not. */
  CHECK(contains(def, BYTES("\x1a\x03\x0a\x01\x4d")) || contains(def, BYTES("\x1a\x02\x08\x4d")));
  CHECK(contains(def, BYTES("\x10\x01\x22\x03\x0a\x01v\x22\x07\x0a\001b\x12\x02\x08\x06")));
  CHECK(contains(def, BYTES("\x2a\x1b\x0a\x14\x08\x03\x12\x10\xa2\x03\x0d\x0a\x02\x60\x03\x0a\x03"
                            "\x80\x02\x09\x0a\x02\x0a\x00\x12\x03\x0a\x01v")));
  CHECK(contains(def, BYTES("\x32\x08\x0a\x03\x0a\x01v\x12\x01w")));
  TF_DeleteBuffer(def);
}
