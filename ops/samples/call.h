// A sample call as data: what the parser makes, and the rules for derived forms rewrite.
#pragma once

#include <tenon/operator.h>

#include <string>
#include <vector>

namespace tenon::samples {

struct Range {
  double low;
  double high;  // Excluded.
};

struct TensorRecipe {
  std::optional<DType> dtype;  // None is the dtype under test.
  std::vector<int64_t> sizes;
  std::optional<Range> range;
  std::optional<std::vector<Scalar>> exact;
  bool distinct = false;
  bool sorted = false;
  bool special = false;
  bool channels_last = false;
  bool transposed = false;
  bool named = false;
};

// What a named tensor calls its dimensions: "a", "b", and so on.
inline std::string name_of_axis(int64_t axis) { return {static_cast<char>('a' + axis)}; }

struct Term {
  enum class Kind : uint8_t {
    None,
    Number,
    String,
    List,
    Tensor,
    DrawnNumber,  // One element of `tensor`, as a number.
    TestedDType,
  };

  Kind kind = Kind::None;
  Scalar number;
  std::string string;
  std::vector<Term> items;
  TensorRecipe tensor;
};

struct Call {
  std::vector<std::optional<Term>> arguments;  // In the schema's order; none where left out.
  bool must_fail = false;
  bool unpredictable = false;
  std::shared_ptr<const Call> of_base;  // What a derived form's call was made from.
};

std::vector<Call> parse_calls(const Schema& schema, std::string_view lines);
std::string to_string(const Schema& schema, const Call& call);

// The call of a derived form that corresponds to one of its base; nothing if it has no such call.
// An out= form's destinations are left out.
std::optional<Call> derive_call(const Operator& form, const Call& of_base);

inline bool is_destination(const Argument& argument) {
  return argument.keyword_only && argument.written;
}

inline std::optional<size_t> find_argument(const Schema& schema, std::string_view name) {
  for (size_t i = 0; i < schema.arguments.size(); ++i) {
    if (schema.arguments[i].name == name) return i;
  }
  return std::nullopt;
}

}  // namespace tenon::samples
