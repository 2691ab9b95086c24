// The `_foreach_` operators whose base has another name or other arguments.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

namespace tenon {
namespace {

template <class Function>
std::vector<Tensor> for_each(Tensors list, const Function& function) {
  require(!list.empty(), "the list of tensors is empty");
  std::vector<Tensor> results;
  for (const Tensor& tensor : list) results.push_back(function(tensor));
  return results;
}

std::vector<Tensor> norms(Tensors self, const Scalar& order, std::optional<DType> dtype) {
  return for_each(self,
                  [&](const Tensor& x) { return linalg_vector_norm(x, order, {}, false, dtype); });
}

std::vector<Tensor> power_sums(Tensors self, const Scalar& order, std::optional<DType> dtype) {
  return for_each(self,
                  [&](const Tensor& x) { return linalg__powsum(x, order, {}, false, dtype); });
}

// Calls the overload that takes its coefficients as a list of numbers.
void with_listed_numbers(const Operator& op, const Value* arguments, Results& results) {
  const Tensor& numbers = arguments[3].tensor();
  require(numbers.dim() == 1, "scalars must be a vector, but is {}", numbers);
  std::vector<Value> list;
  list.reserve(numbers.numel());
  for (int64_t i = 0; i < numbers.numel(); ++i) list.emplace_back(numbers[i].item());
  const std::array listed{arguments[0], arguments[1], arguments[2], Value(Span<Value>(list))};
  dispatch(operator_named("aten::" + std::string(op.schema->function()) + ".ScalarList"),
           listed.data(), results.values());
}

}  // namespace

void define_list_operators(Definitions& d) {
  d.alias("_foreach_maximum", "_foreach_clamp_min");
  d.alias("_foreach_minimum", "_foreach_clamp_max");
  constexpr const char* kNormSamples = R"(
    [t[3,7], t[5], t[]]
    [t[3,7], t[0]], 1
    [float32[3,7]], 3, 'float64'
    ![])";
  d.define("_foreach_norm.Scalar", norms).samples(kNormSamples);
  d.define("_foreach_powsum.Scalar", power_sums).samples(kNormSamples);
  for (const char* name : {"_foreach_addcmul.Tensor", "_foreach_addcmul_.Tensor",
                           "_foreach_addcdiv.Tensor", "_foreach_addcdiv_.Tensor"}) {
    d.define_boxed(name, with_listed_numbers).data_dependent().samples(R"(
      [t[7], t[2,3]], [t[7], t[2,3]], [t[7]:1..3, t[2,3]:1..3], int64[2]:{2,3}
      ![t[7]], [t[7]], [t[7]], float32[2])");
  }
}

}  // namespace tenon
