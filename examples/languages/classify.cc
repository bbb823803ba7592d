// Classifies one 8 x 8 image of a digit through a prepared call: classify MODEL_FOLDER IMAGE_FILE
#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>

#include "weir/model.h"

template <class T>
std::unique_ptr<T, void (*)(T *)> own(T *pointer, void (*free)(T *)) {
  return {pointer, free};
}

int main(int argc, char **argv) try {
  std::array<float, 64> pixels;
  std::array<float, 10> scores;
  std::ifstream file(argc == 3 ? argv[2] : "", std::ios::binary);
  if (!file.read(reinterpret_cast<char *>(pixels.data()), sizeof pixels)) return 2;

  auto owned_status = own(TF_NewStatus(), TF_DeleteStatus);
  TF_Status *status = owned_status.get();
  auto check = [&] {
    if (TF_GetCode(status) != TF_OK) throw std::runtime_error(TF_Message(status));
  };
  auto model = own(WEIR_LoadModel(argv[1], 1, status), WEIR_DeleteModel);
  check();
  const int64_t dims[] = {1, 8, 8, 1};
  TF_Tensor *example = WEIR_BorrowTensor(TF_FLOAT, dims, 4, pixels.data(), sizeof pixels, status);
  auto call = own(WEIR_PrepareCall(model.get(), nullptr, nullptr, &example, 1, nullptr, 1, status),
                  WEIR_DeletePreparedCall);
  TF_DeleteTensor(example);
  check();

  // This part allocates nothing, so it could be the body of a real-time loop.
  WEIR_Buffer input{pixels.data(), sizeof pixels}, output{scores.data(), sizeof scores};
  WEIR_RunPreparedCall(call.get(), &input, 1, &output, 1, status);
  check();
  std::cout << std::max_element(scores.begin(), scores.end()) - scores.begin() << '\n';
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
