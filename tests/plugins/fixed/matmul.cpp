#include <tenon/plugin/matmul_shape.hpp>

#include "product.hpp"
#include "tiles.hpp"

namespace fixed {
namespace {

class Matmul {
 public:
  static constexpr int32_t kPrimitive = TENON_MATMUL;
  static constexpr const char* kBiasTag = "addmm";

  static bool takes(const tenon_problem& /*problem*/) { return true; }

  explicit Matmul(const tenon_problem& problem)
      : shape_(problem),
        tiles_{shape_.k.size, shape_.n.size},
        shares_b_(
            std::ranges::all_of(shape_.batch, [](const auto& axis) { return axis.b() == 0; })) {}

  int64_t packed_elements() const { return matrices() * tiles_.elements(); }
  uint64_t format() const { return static_cast<uint64_t>(matrices() << 32 | tiles_.columns); }

  void pack(const float* b, float* tiles) const {
    for (int64_t index = 0; index < matrices(); ++index) {
      const float* matrix = b + shape_.batch_offset(kB, index);
      tiles_.pack(tiles + index * tiles_.elements(), [&](int64_t k, int64_t column) {
        return matrix[k * shape_.k.b() + column * shape_.n.b()];
      });
    }
  }

  void run(const float* a, const float* tiles, const float* bias, float* result) const {
    const size_t last = shape_.m.strides.size() - 1;
    for (int64_t index = 0; index < shape_.batch_count(); ++index) {
      const float* left = a + shape_.batch_offset(kA, index);
      const float* addend = bias != nullptr ? bias + shape_.batch_offset(kBias, index) : nullptr;
      float* matrix = result + shape_.batch_offset(last, index);
      const auto load = [&](int64_t row, float* values) {
        for (int64_t k = 0; k < tiles_.depth; ++k) {
          values[k] = left[row * shape_.m.a() + k * shape_.k.a()];
        }
      };
      const auto store = [&](int64_t row, int64_t column, float sum) {
        if (addend != nullptr) sum += addend[place(kBias, row, column)];
        matrix[place(last, row, column)] = sum;
      };
      tiles_.multiply(shape_.m.size, tiles + (shares_b_ ? 0 : index * tiles_.elements()), load,
                      store);
    }
  }

 private:
  enum : uint8_t { kA, kB, kBias };

  int64_t matrices() const { return shares_b_ ? 1 : shape_.batch_count(); }
  int64_t place(size_t operand, int64_t row, int64_t column) const {
    return row * shape_.m.strides[operand] + column * shape_.n.strides[operand];
  }

  tenon::plugin::MatmulShape shape_;
  Tiles tiles_;
  bool shares_b_;
};

}  // namespace

const tenon_primitive kMatmul = ProductSlots<Matmul>::primitive();

}  // namespace fixed
