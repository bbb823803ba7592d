// Many threads use one session at once, while another adds to its graph. From C++.

#include <string>
#include <thread>
#include <vector>

#include "support.h"

int main() {
  const Model model = load(LINEAR);
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 8; thread++) {
    threads.emplace_back([=] {
      for (int run = 0; run < 300; run++) check_linear(model, float(thread * 1000 + run));
    });
  }
  threads.emplace_back([=] {
    for (int value = 0; value < 20; value++) {
      TF_Output added = constant(model.graph, ("added" + std::to_string(value)).c_str(), value);
      TF_Tensor *result = run_one(model.session, output_of(nullptr, 0), nullptr, added);
      CHECK(result && *static_cast<int32_t *>(TF_TensorData(result)) == value);
      // Garbage collectors free handles on threads of their own.
      std::thread(TF_DeleteTensor, result).join();
    }
  });
  for (std::thread &thread : threads) thread.join();
  unload(model);
}
