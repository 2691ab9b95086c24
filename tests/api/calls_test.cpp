// The generated functions and methods, as a user calls them.
#include "expectations.h"

namespace tenon {
namespace {

void run_first_example(const char* device) {
  auto x = randn({64, 128}, {.device = device});
  auto y = softmax(matmul(x, x.t()) + 1, -1).to("cpu");
  EXPECT_EQ(x.device(), Device(device));
  EXPECT_EQ(describe(y), "float32[64, 64]");
  for (const float total : y.sum(1).to_vector<float>()) EXPECT_NEAR(total, 1, 1e-5);
  // A row's product with itself is far above its product with any other.
  for (const float weight : y.diagonal().to_vector<float>()) EXPECT_GT(weight, 0.99);
}

TEST(Example, RunsOnCpu) { run_first_example("cpu"); }

TEST(Example, RunsOnAPluginsDevice) {
  load_plugin(TENON_MOCK_PLUGIN);
  run_first_example("mock:0");
}

TEST(Overloads, DimensionsAreOneOrAList) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(x.sum().item<float>(), 15);
  EXPECT_TRUE(same(x.sum(0), tensor({3., 5., 7.})));
  EXPECT_TRUE(same(x.sum(1), tensor({3., 12.})));
  EXPECT_TRUE(same(x.sum(size_t{1}), tensor({3., 12.})));
  EXPECT_TRUE(same(x.sum({-1}, true), tensor({{3.}, {12.}})));
  EXPECT_TRUE(same(x.sum({0, 1}), tensor(15.)));
  EXPECT_TRUE(same(sum(x, std::vector<int64_t>{0, 1}), tensor(15.)));
  EXPECT_EQ(x.sum(DType::Float64).dtype(), DType::Float64);
}

TEST(Overloads, BracesAlwaysMeanAList) {
  const Tensor x = counting({6});
  EXPECT_EQ(describe(x.view({2, 3}).view({-1})), "float32[6]");
  EXPECT_EQ(describe(ones({1}).view({})), "float32[]");
  EXPECT_EQ(describe(x.view(DType::Int32)), "int32[6]");
  EXPECT_EQ(describe(x.tensor_split({2})[0]), "float32[2]");
  EXPECT_EQ(describe(x.tensor_split(2)[0]), "float32[3]");
  EXPECT_EQ(describe(ones({1, 2, 1}).squeeze({0, 2})), "float32[2]");
  EXPECT_EQ(describe(ones({1, 2}).movedim({0}, {1})), "float32[2, 1]");
}

TEST(Overloads, ADimensionIsNotTakenForABool) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(same(x.var(1), tensor({1., 1.})));
  EXPECT_TRUE(same(x.var({0}), tensor({4.5, 4.5, 4.5})));
  EXPECT_TRUE(same(x.var(int64_t{0}, false), tensor({2.25, 2.25, 2.25})));
  EXPECT_TRUE(same(x.var(1, Scalar(2)), tensor({2., 2.})));
  EXPECT_TRUE(same(x.var(true), tensor(3.5)));
}

TEST(Overloads, OptionsAndDefaults) {
  EXPECT_EQ(describe(zeros({2})), "float32[2]");
  EXPECT_EQ(describe(zeros({})), "float32[]");
  EXPECT_EQ(describe(zeros({2}, {.dtype = DType::Int8})), "int8[2]");
  EXPECT_EQ(describe(randint(0, 10, {3})), "int64[3]");
  EXPECT_TRUE(same(arange(1, 7, 2), tensor({1, 3, 5})));
  const Tensor x = counting({3});
  EXPECT_TRUE(x.to("cpu").is_same(x));
  EXPECT_TRUE(x.to("meta").device().is_meta());
  EXPECT_EQ(x.to(DType::Float16).dtype(), DType::Float16);
  EXPECT_EQ(x.to({.dtype = DType::Int32, .device = "meta"}).dtype(), DType::Int32);
  EXPECT_TRUE(same(x.add(x, 2), tensor({0., 3., 6.})));
  EXPECT_TRUE(same(x.clamp({}, 1), tensor({0., 1., 1.})));
  EXPECT_TRUE(same(x.slice(0, 1), tensor({1., 2.})));
  EXPECT_TRUE(same(cat({x[{Slice{2}}], x}), tensor({2., 0., 1., 2.})));
  EXPECT_TRUE(same(linear(x, ones({1, 3})), tensor({3.})));
}

TEST(Results, OutFormsResizeAndReturnTheirTensor) {
  const Tensor x = counting({3});
  const Tensor out = empty({0});
  EXPECT_TRUE(add_out(out, x, x).is_same(out));
  EXPECT_TRUE(same(out, tensor({0., 2., 4.})));
  EXPECT_NE(message_of<ValueError>([&] { cat_out(out, {out, x}); }).find("overlaps"),
            std::string::npos);
  cat_out(out, {out.clone(), x});
  EXPECT_TRUE(same(out, tensor({0., 2., 4., 0., 1., 2.})));
}

TEST(Results, SeveralAreATuple) {
  const auto [values, places] = tensor({{1, 9}, {7, 3}}).max(1);
  EXPECT_TRUE(same(values, tensor({9, 7})));
  EXPECT_TRUE(same(places, tensor({1, 0})));
}

TEST(Results, ValuesComeToTheHostConverted) {
  const Tensor x = counting({2, 2});
  EXPECT_EQ(x.t().to_vector<int>(), (std::vector{0, 2, 1, 3}));
  EXPECT_EQ(x[0].to_vector<bool>(), (std::vector{false, true}));
  EXPECT_EQ(x[1][1].to(DType::BFloat16).item<int>(), 3);
  EXPECT_EQ(tensor(INT64_MAX).item<int64_t>(), INT64_MAX);
}

TEST(Views, ShareABaseAndAVersion) {
  const Tensor x = zeros({2, 3});
  const Tensor column = x.t()[1];
  EXPECT_FALSE(x.base().defined());
  EXPECT_TRUE(column.base().is_same(x));
  EXPECT_FALSE(x.detach().base().defined());
  EXPECT_FALSE(x.t().reshape({6}).base().defined());

  const uint32_t before = x.version();
  x.mul(2);
  EXPECT_EQ(x.version(), before);
  column.add_(1);
  EXPECT_GT(x.version(), before);
  EXPECT_EQ(x.detach().version(), x.version());
  EXPECT_TRUE(same(x, tensor({{0., 1., 0.}, {0., 1., 0.}})));
}

TEST(Errors, HaveATypeAndNameTheCall) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(message_of<ValueError>([&] { x.view({4, -1}); }),
            "aten::view: sizes [4, -1] can't hold exactly 6 elements");
  EXPECT_EQ(message_of<ValueError>([&] { cat({x, x.t()}); }),
            "aten::cat: float32[2, 3] and float32[3, 2] differ in more than dimension 0");
  EXPECT_EQ(message_of<IndexError>([&] { x[2]; }),
            "aten::select.int: index 2 is out of range for dimension 0 of float32[2, 3]");
  EXPECT_EQ(message_of<IndexError>([&] { x.flatten(2); }),
            "aten::flatten.using_ints: dimension 2 is out of range for rank 2");
  EXPECT_EQ(message_of<TypeError>([&] { x.take(x); }),
            "aten::take: indices must be int64, not float32[2, 3]");
  EXPECT_EQ(message_of<IndexError>([&] { x.take(tensor({6})); }),
            "aten::take: an index is out of range (in take)");
  EXPECT_THROW(cat({x, x.to("meta")}), DeviceError);
}

TEST(Errors, AnUndefinedTensorIsRefusedUnlessOptional) {
  const Tensor x = counting({2, 2});
  const Tensor none;
  EXPECT_EQ(message_of<TypeError>([&] { x + none; }),
            "aten::add.Tensor: 'other' is an undefined tensor");
  EXPECT_EQ(message_of<TypeError>([&] { none.t(); }), "aten::t: 'self' is an undefined tensor");
  EXPECT_EQ(message_of<TypeError>([&] { cat({x, none}); }),
            "aten::cat: 'tensors' holds an undefined tensor");
  EXPECT_THROW(add_out(none, x, x), TypeError);
  EXPECT_THROW(none.to("cpu"), TypeError);
  EXPECT_THROW(x[none], TypeError);
  EXPECT_TRUE(same(x.index({none, tensor({1})}), tensor({{1.}, {3.}})));
  EXPECT_TRUE(same(linear(x, x, none), matmul(x, x.t())));
}

TEST(Errors, ARefusedOperatorSaysWhatToUse) {
  EXPECT_EQ(message_of<NotImplementedError>([] { _debug_has_internal_overlap(ones({1})); }),
            "aten::_debug_has_internal_overlap: it is for debugging PyTorch; use stride");
}

}  // namespace
}  // namespace tenon
