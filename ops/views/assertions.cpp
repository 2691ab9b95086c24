// The assertions and messages of exported programs.
#include <tenon/definitions.h>
#include <tenon/recorder.h>
#include <tenon/tensor_layout.h>
#include <tenon/thread_state.h>

#include <iostream>

namespace tenon {
namespace {

using Bound = std::optional<int64_t>;

void assert_metadata(const Tensor& a, OptionalInts sizes, OptionalInts strides,
                     std::optional<DType> dtype, std::optional<Device> device,
                     std::optional<Layout> layout) {
  const auto expect = [](const char* what, const auto& expected, const auto& actual) {
    if (expected) {
      require(*expected == actual, "expected {} {}, but found {}", what, *expected, actual);
    }
  };
  expect("sizes", sizes, a.sizes());
  expect("strides", strides, a.strides());
  expect("dtype", dtype, a.dtype());
  expect("device", device, a.device());
  expect("layout", layout, layout_of(a));
}

void assert_true(const Tensor& self, std::string_view message) {
  require(self.numel() == 1, "{} doesn't have exactly one element", self);
  // A formula's messages are fixed when it is traced, so this one is added on the way out.
  try {
    const Tensor passed = Tensor::allocate(self.sizes(), DType::Bool, self.device());
    Launch(self.sizes()).input(self).output(passed).map("assert", [](Trace& t) {
      const Expr holds = t.input(0, DType::Bool);
      check(holds, TENON_ERROR_VALUE, "an assertion failed");
      t.output(0, holds);
    });
  } catch (ValueError& error) {
    if (!message.empty()) error.add_context(message);
    throw;
  }
}

void constrain(const Scalar& size, Bound min, Bound max) {
  const int64_t value = size.integer();
  require(value >= min.value_or(value), "{} is below the minimum of {}", value, min.value_or(0));
  require(value <= max.value_or(value), "{} is above the maximum of {}", value, max.value_or(0));
}

void constrain_size(const Scalar& size, Bound min, Bound max) {
  constrain(size, min.value_or(0), max);
}

void assert_scalar(const Scalar& holds, std::string_view message) {
  require(holds.to<bool>(), "{}", message.empty() ? "an assertion failed" : message);
}

void print_line(std::string_view text) {
  if (this_thread.recorder != nullptr) throw Unrecordable("a recording can't print");
  std::cout << text << '\n' << std::flush;
}

// A graph with no side effects orders its assertions by passing a token through them.
template <auto Assertion, class... Arguments>
Tensor with_token(Arguments... arguments, const Tensor& token) {
  Assertion(arguments...);
  return clone(token);
}

template <auto Assertion, class... Arguments>
constexpr Tensor (*kWithToken)(Arguments..., const Tensor&) = with_token<Assertion, Arguments...>;

}  // namespace

void define_assertions(Definitions& d) {
  d.define("_assert_tensor_metadata", assert_metadata).samples(R"(
    float32[2,3], [2,3], None, 'float32', device='cpu', layout='strided'
    t[2,3], None, [3,1]
    !t[2,3], [3,2]
    !float32[2], dtype='int64')");
  d.define("_assert_scalar", assert_scalar).samples("True, 'holds'\n !0, 'fails'");
  d.define("_assert_async.msg", assert_true).samples("t[]:{1}, 'holds'\n !t[1]:{0}, 'fails'");
  d.define("_assert_async", [](const Tensor& self) {
     assert_true(self, "");
   }).samples("t[]:{1}\n !t[1]:{0}\n !t[2]:{1,1}");
  d.define("sym_constrain_range", constrain)
      .samples("3, min=3, max=5\n -3\n !6, max=5\n !2, min=3");
  d.define("sym_constrain_range_for_size", constrain_size)
      .samples("0\n 4, max=5\n !-1\n !6, max=5");

  d.define("_functional_assert_scalar", kWithToken<assert_scalar, const Scalar&, std::string_view>)
      .samples("True, 'holds', float32[2]\n !0, 'fails', float32[]");
  d.define("_functional_assert_async.msg", kWithToken<assert_true, const Tensor&, std::string_view>)
      .samples("t[]:{1}, 'holds', float32[2]\n !t[]:{0}, 'fails', float32[]");
  d.define("_functional_sym_constrain_range", kWithToken<constrain, const Scalar&, Bound, Bound>)
      .samples("-3, None, 5, float32[2]\n !6, 0, 5, float32[]");
  d.define("_functional_sym_constrain_range_for_size",
           kWithToken<constrain_size, const Scalar&, Bound, Bound>)
      .samples("3, None, 5, float32[2]\n !-1, None, 5, float32[]");

  d.define("_print", print_line).data_dependent().samples("''");
}

}  // namespace tenon
