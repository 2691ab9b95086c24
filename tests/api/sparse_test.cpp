// The ways to a tensor's memory that pass no operator. Each must refuse a sparse tensor.
#include <tenon/launch.h>
#include <tenon/tensor_files.h>
#include <tenon/tensor_layout.h>

#include <filesystem>
#include <functional>

#include "expectations.h"

namespace tenon {
namespace {

TEST(Sparse, ItsOwnMemoryIsRefused) {
  const Tensor dense = counting({2, 2});
  const Tensor matrix = dense.to_sparse_csr();
  const std::string path = std::filesystem::path(testing::TempDir()) / "tenon_sparse.safetensors";
  std::array<float, 4> host{};
  const std::vector<std::function<void()>> uses{
      [&] { matrix.data_ptr(); },
      [&] { matrix.read(host.data()); },
      [&] { matrix.to_vector<double>(); },
      [&] { matrix.view_with({1}, {1}, 0); },
      [&] { matrix.become(dense); },
      [&] { dense.become(matrix); },
      [&] { matrix.set_layout({4}, {1}); },
      [&] { launch_copy(dense, matrix); },
      [&] { launch_copy(matrix, dense); },
      [&] { Launch({2, 2}).output(dense.clone()).matmul(matrix, dense); },
      [&] { save_safetensors(path, {{"matrix", matrix}}); },
  };
  for (const auto& use : uses) {
    const std::string message = message_of<Error>(use);
    EXPECT_NE(message.find("sparse"), std::string::npos) << message;
  }
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_EQ(layout_of(matrix), Layout::SparseCsr);
  EXPECT_TRUE(same(matrix.to_dense(), counting({2, 2})));
  EXPECT_TRUE(same(dense, counting({2, 2})));
}

}  // namespace
}  // namespace tenon
