/* Many threads add to one graph and run one session at once. */

#include "support.h"

enum { THREADS = 6, ROUNDS = 20 };

static Model model;

static void *grow_and_run(void *number) {
  int first = *(int *)number * ROUNDS;
  for (int value = first; value < first + ROUNDS; value++) {
    char name[32];
    snprintf(name, sizeof name, "constant_%d", value);
    TF_Output added = constant(model.graph, name, value);
    snprintf(name, sizeof name, "negated_%d", value);
    TF_Output negated = unary(model.graph, "Neg", name, added);
    TF_Tensor *result;
    OK(result = run_one(model.session, output_of(NULL, 0), NULL, negated));
    CHECK(*(int32_t *)TF_TensorData(result) == -value);
    TF_DeleteTensor(result);
    check_linear(model, (float)value);
  }
  return NULL;
}

int main(void) {
  model = load(LINEAR);
  pthread_t threads[THREADS];
  int numbers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    numbers[i] = i;
    CHECK(pthread_create(&threads[i], NULL, grow_and_run, &numbers[i]) == 0);
  }
  for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  unload(model);
}
