/* What the host writes into a tensor that it has fed or fetched never reaches a variable or a
 * constant, and the library's allocations end with their tensor. */

#include "heap.h"
#include "support.h"

static void a_variable_does_not_share_the_hosts_tensors(void) {
  Model model = load(LINEAR);
  TF_Tensor *bias = make_tensor(TF_FLOAT, (int64_t[]){2}, 1, (float[]){10, 20}), *assigned;
  TF_Output input = named(model.graph, "set_bias_bias");
  OK(assigned =
         run_one(model.session, input, bias, named(model.graph, "StatefulPartitionedCall_1")));
  memset(TF_TensorData(bias), 0, 8);
  memset(TF_TensorData(assigned), 0, 8);
  check_linear(model, 1);
  TF_DeleteTensor(bias);
  TF_DeleteTensor(assigned);
  unload(model);
}

static void a_constant_does_not_share_a_fetched_tensor(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output seven = constant(graph, "seven", 7);
  TF_Session *session = new_session(graph);
  for (int run = 0; run < 3; run++) {
    TF_Tensor *value = run_one(session, output_of(NULL, 0), NULL, seven);
    CHECK(value && (*(int32_t *)TF_TensorData(value))++ == 7);
    TF_DeleteTensor(value);
  }
  OK(TF_DeleteSession(session, status));
  TF_DeleteGraph(graph);
}

static void an_allocated_tensor_frees_its_large_strings(void) {
  enum { LARGE = 50000 };
  long before = heap_in_use();
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, (int64_t[]){2}, 1, 2 * sizeof(TF_TString));
  TF_TString *cells = TF_TensorData(tensor);
  CHECK(TF_TString_GetSize(&cells[0]) == 0 && TF_TString_GetSize(&cells[1]) == 0);
  TF_TString_Resize(&cells[0], LARGE, 'a');
  TF_TString_Resize(&cells[1], LARGE, 'b');
  CHECK(heap_in_use() > before + LARGE || is_instrumented());
  TF_StringDealloc(&cells[0]);
  TF_DeleteTensor(tensor);
  CHECK(heap_in_use() < before + LARGE);
}

int main(void) {
  a_variable_does_not_share_the_hosts_tensors();
  a_constant_does_not_share_a_fetched_tensor();
  an_allocated_tensor_frees_its_large_strings();
}
