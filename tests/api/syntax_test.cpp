// Literals, operators, indexing and printing.
#include <cmath>
#include <complex>
#include <filesystem>
#include <sstream>

#include "expectations.h"

namespace tenon {
namespace {

TEST(Literals, TakeTheirShapeAndDTypeFromTheBraces) {
  EXPECT_EQ(describe(tensor(1)), "int64[]");
  EXPECT_EQ(describe(tensor({1})), "int64[1]");
  EXPECT_EQ(describe(tensor({})), "float32[0]");
  EXPECT_EQ(describe(tensor({true, false})), "bool[2]");
  EXPECT_EQ(describe(tensor({{1, 2.5}})), "float32[1, 2]");
  EXPECT_EQ(describe(tensor({{{1}, {2}}, {{3}, {4}}})), "int64[2, 2, 1]");
  EXPECT_EQ(describe(tensor({1, std::complex(0., 1.)})), "complex64[2]");
  EXPECT_EQ(tensor({{1, 2}, {3, 4}}).to_vector<int>(), (std::vector{1, 2, 3, 4}));
  EXPECT_EQ(tensor({0.1}, {.dtype = DType::Float64}).item<double>(), 0.1);
  EXPECT_TRUE(tensor({1}, {.device = "meta"}).device().is_meta());
}

TEST(LazyViews, AreReadWithTheirSignsOrNotAtAll) {
  using Complex = std::complex<double>;
  const Tensor lazy = tensor({Complex(1, 2)}, {.dtype = DType::Complex128}).conj();
  EXPECT_EQ(lazy.to_vector<Complex>(), std::vector{Complex(1, -2)});
  EXPECT_EQ(imag(lazy).item<double>(), -2);
  Complex stored;
  EXPECT_THROW(lazy.read(&stored), ValueError);
  EXPECT_THROW(lazy.data_ptr(), ValueError);

  const std::string path = testing::TempDir() + "tenon_lazy_view.safetensors";
  save_safetensors(path, {{"imag", imag(lazy)}});
  EXPECT_EQ(load_tensors(path)[0].tensor.item<double>(), -2);
  std::filesystem::remove(path);
}

TEST(Literals, ComeFromVectorsToo) {
  EXPECT_TRUE(same(tensor(std::vector{1, 2}), tensor({1, 2}, {.dtype = DType::Int32})));
  EXPECT_TRUE(same(tensor(std::vector{true, false}), tensor({true, false})));
  EXPECT_TRUE(same(tensor(std::vector{1, 2}, {.dtype = DType::Float32}), tensor({1., 2.})));
  EXPECT_EQ(describe(tensor(std::vector<double>())), "float64[0]");
}

TEST(Literals, RefuseRaggedRowsAndLostValues) {
  EXPECT_EQ(message_of<ValueError>([] { tensor({{1, 2}, {3}}); }),
            "the rows differ in shape: [2] and [1]");
  EXPECT_THROW(tensor({300}, {.dtype = DType::UInt8}), ValueError);
  EXPECT_THROW(tensor({std::complex(0., 1.)}, {.dtype = DType::Float32}), ValueError);
}

TEST(Operators, DoArithmeticAsPythonDoes) {
  const Tensor x = tensor({-3, 4});
  EXPECT_TRUE(same(x + x, tensor({-6, 8})));
  EXPECT_TRUE(same(x - 1, tensor({-4, 3})));
  EXPECT_TRUE(same(1 - x, tensor({4, -3})));
  EXPECT_TRUE(same(0.5 * x, tensor({-1.5, 2.})));
  EXPECT_TRUE(same(x / 2, tensor({-1.5, 2.})));
  EXPECT_TRUE(same(12 / x, tensor({-4., 3.})));
  EXPECT_TRUE(same(x % 5, tensor({2, 4})));
  EXPECT_TRUE(same(-x, tensor({3, -4})));
  EXPECT_EQ((2.5 + x.to(DType::Float16)).dtype(), DType::Float16);
}

TEST(Operators, WorkOnBits) {
  const Tensor x = tensor({5, 6});
  EXPECT_TRUE(same(x & 3, tensor({1, 2})));
  EXPECT_TRUE(same(x | 3, tensor({7, 7})));
  EXPECT_TRUE(same(3 ^ x, tensor({6, 5})));
  EXPECT_TRUE(same(1 << x, tensor({32, 64})));
  EXPECT_TRUE(same(x >> 1, tensor({2, 3})));
  EXPECT_TRUE(same(~x, tensor({-6, -7})));
}

TEST(Operators, CompareEachElement) {
  const Tensor x = tensor({1, 2, 3});
  EXPECT_TRUE(same(x == 2, tensor({false, true, false})));
  EXPECT_TRUE(same(x != x.flip(0), tensor({true, false, true})));
  EXPECT_TRUE(same(x < 2, tensor({true, false, false})));
  EXPECT_TRUE(same(2 < x, tensor({false, false, true})));
  EXPECT_TRUE(same(x <= 2, tensor({true, true, false})));
  EXPECT_TRUE(same((x >= 2) & ~(x > 2), 2 == x));
}

TEST(Operators, AssignInPlace) {
  const Tensor x = tensor({1, 2});
  EXPECT_TRUE(same(x += x, tensor({2, 4})));
  EXPECT_TRUE(same(x *= 5, tensor({10, 20})));
  EXPECT_TRUE(same(x %= 7, tensor({3, 6})));
  EXPECT_TRUE(same(x <<= 2, tensor({12, 24})));
  EXPECT_TRUE(same(x >>= 1, tensor({6, 12})));
  EXPECT_TRUE(same(x |= 5, tensor({7, 13})));
  EXPECT_TRUE(same(x &= 11, tensor({3, 9})));
  EXPECT_TRUE(same(x ^= 1, tensor({2, 8})));
  x[1] -= 1;
  EXPECT_THROW(x /= 2, TypeError);
  EXPECT_TRUE(same(x, tensor({2, 7})));
  EXPECT_TRUE(same(tensor({1.}) /= 4, tensor({0.25})));
  static_assert(!std::is_assignable_v<Tensor, Tensor>, "x[0] = y would write nothing");
}

TEST(Indexing, IntegersAndSlicesMakeViews) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_TRUE(same(x[-1][0], tensor({12., 13., 14., 15.})));
  EXPECT_TRUE(same(x[{1, Slice{1}, Slice{.step = 3}}], tensor({{16., 19.}, {20., 23.}})));
  EXPECT_TRUE(same(x[{ellipsis, 0, -1}], tensor({3., 15.})));
  EXPECT_EQ(describe(x[{new_axis, Slice{}, new_axis, ellipsis, new_axis}]),
            "float32[1, 2, 1, 3, 4, 1]");
  EXPECT_TRUE((x[{0, Slice{0, 2}}].base().is_same(x)));
}

TEST(Indexing, TensorsChooseElements) {
  const Tensor x = counting({2, 3, 4});
  const Tensor places = tensor({1, 0});
  EXPECT_TRUE(same(x[x > 21], tensor({22., 23.})));
  EXPECT_TRUE(same(x[places], x.flip(0)));
  EXPECT_TRUE(same(x[{1, ellipsis, places}], tensor({{13., 12.}, {17., 16.}, {21., 20.}})));
  EXPECT_TRUE(same(x[{places, Slice{1}, places}], tensor({{17., 21.}, {4., 8.}})));
  EXPECT_TRUE(same(x[{x[{ellipsis, 0}] > 12, places}], tensor({17., 20.})));
  EXPECT_EQ(describe(x[{Slice{}, tensor(false)}]), "float32[2, 0, 3, 4]");
}

TEST(Indexing, RefusesTooManyEntries) {
  const Tensor x = counting({2});
  EXPECT_EQ(message_of<IndexError>([&] { x[{0, 0}]; }),
            "float32[2] has too few dimensions for 2 indices");
  EXPECT_THROW((x[{ellipsis, ellipsis}]), IndexError);
}

TEST(Printing, AlignsRows) {
  std::ostringstream stream;
  stream << tensor({{1.5, -20.}, {NAN, 0.}});
  EXPECT_EQ(stream.str(), R"(tensor([[  1.5000, -20.0000],
        [     nan,   0.0000]], float32[2, 2]))");
  EXPECT_EQ(to_string(counting({2, 1, 2})), R"(tensor([[[0., 1.]],

        [[2., 3.]]], float32[2, 1, 2]))");
  EXPECT_EQ(to_string(arange(100, 116)),
            R"(tensor([100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113,
        114, 115], int64[16]))");
}

TEST(Printing, SummarisesLargeTensors) {
  EXPECT_EQ(to_string(arange(2000).view({100, 20})),
            R"(tensor([[   0,    1,    2, ...,   17,   18,   19],
        [  20,   21,   22, ...,   37,   38,   39],
        [  40,   41,   42, ...,   57,   58,   59],
        ...,
        [1940, 1941, 1942, ..., 1957, 1958, 1959],
        [1960, 1961, 1962, ..., 1977, 1978, 1979],
        [1980, 1981, 1982, ..., 1997, 1998, 1999]], int64[100, 20]))");
  EXPECT_EQ(to_string(tensor(7).expand({1'000'000'000'000})),
            "tensor([7, 7, 7, ..., 7, 7, 7], int64[1000000000000])");
}

TEST(Printing, ShowsAnyDTypeAndDevice) {
  EXPECT_EQ(to_string(tensor({true, false})), "tensor([ true, false], bool[2])");
  EXPECT_EQ(to_string(tensor({1e-6, -INFINITY})), "tensor([1.0000e-06,       -inf], float32[2])");
  EXPECT_EQ(to_string(tensor({std::complex(1., -2.)})), "tensor([1.-2.j], complex64[1])");
  EXPECT_EQ(to_string(tensor(0.5, {.dtype = DType::Float8E5M2})), "tensor(0.5000, float8_e5m2[])");
  EXPECT_EQ(to_string(tensor(std::vector{UINT64_MAX})),
            "tensor([18446744073709551615], uint64[1])");
  EXPECT_EQ(to_string(empty({2, 0})), "tensor([], float32[2, 0])");
  EXPECT_EQ(to_string(empty({2}, {.device = "meta"})), "tensor(..., float32[2] on meta)");
  EXPECT_EQ(to_string(Tensor()), "None");
  load_plugin(TENON_MOCK_PLUGIN);
  EXPECT_EQ(to_string(arange(2000, {.device = "mock:0"})),
            "tensor([   0,    1,    2, ..., 1997, 1998, 1999], int64[2000] on mock:0)");
}

}  // namespace
}  // namespace tenon
