// Choosing among the operators that share a name, by a call's arguments.
#pragma once

#include "arguments.h"

namespace tenon::python {

enum class Calling : uint8_t {
  Exact,     // One schema, with the arguments that it states.
  Function,  // tenon.ops.add(x, y)
  Method,    // x.add(y)
};

// How one operator takes its arguments from Python.
struct Overload {
  Overload(const Operator& op, Calling calling);

  // Which of the schema's arguments a keyword names, or their count if none.
  size_t find(std::string_view keyword) const;
  bool has_named_results() const;

  const Operator* op;
  Calling calling;
  SmallVector<size_t, 8> positions;  // The argument that each positional one gives.
  size_t first_out;                  // `out=(a, b)` gives the arguments from here on.
  bool spreads = false;              // The last position takes `2, 3` for `[2, 3]`.
  bool is_factory = false;           // It takes `requires_grad`.
  mutable nb::object named_tuple;    // The type of its results, once it is needed.
};

class Overloads {
 public:
  explicit Overloads(const Operator& op);
  // Those of a name such as "aten::add". There may be none.
  Overloads(std::string name, Calling calling);

  const std::string& name() const { return name_; }
  // In the order in which they are tried.
  const std::vector<Overload>& all() const { return all_; }
  nb::object call(PyObject* const* objects, size_t count, PyObject* names) const;

 private:
  [[noreturn]] void fail_to_match(const Arguments& given) const;

  std::string name_;
  std::vector<Overload> all_;
  bool takes_numbers_ = true;  // Whether a number will do for a tensor.
};

// Whether the operator is among the overloads of its function, or of its method.
bool is_offered(const Operator& op, Calling calling);

// signatures.cpp: its parameters and result as a stub spells them, once for each way to call it.
std::vector<std::string> signatures_of(const Overload& overload);

}  // namespace tenon::python
