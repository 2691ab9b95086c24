#include "inputs.h"

#include <cmath>

namespace tenon::pt2 {
namespace {

using Given = std::vector<const Value*>;

// "x (float32[2, 3]), n (int s0)"
template <class Predicate>
std::string listed(Span<Port> ports, const Predicate& wanted) {
  std::string text;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!wanted(i)) continue;
    text += (text.empty() ? "" : ", ") + ports[i].name + " (" + ports[i].type + ")";
  }
  return text.empty() ? "none" : text;
}

std::string needed_inputs(Span<Port> ports) {
  return listed(ports, [&](size_t i) { return !ports[i].frozen; });
}

// A frozen input takes a value only if there is one to spare and it is not a tensor.
void place_in_order(Span<Port> ports, Span<Value> values, Given& given) {
  size_t wanted = 0;
  for (size_t i = 0; i < ports.size(); ++i)
    wanted += given[i] == nullptr && !ports[i].frozen ? 1 : 0;
  const size_t count = values.size();
  for (size_t i = 0; i < ports.size() && !values.empty(); ++i) {
    if (given[i] != nullptr) continue;
    if (ports[i].frozen && (values.size() <= wanted || values[0].is_tensor())) continue;
    if (!ports[i].frozen) --wanted;
    given[i] = values.data();
    values = values.from(1);
  }
  if (values.empty()) return;
  fail("too many inputs: {} by position, when the model's inputs are: {}", count,
       needed_inputs(ports));
}

bool equal(const Value& a, const Value& b) {
  if (a.kind != b.kind) return false;
  switch (a.kind) {
    case TENON_VALUE_NONE: return true;
    case TENON_VALUE_STRING: return a.string() == b.string();
    case TENON_VALUE_FLOAT:
      return a.real() == b.real() || (std::isnan(a.real()) && std::isnan(b.real()));
    default: return a.integer() == b.integer();
  }
}

// Files hold only tensors, so one with a single element can stand for a number.
Boxed as_number(const Value& given, Port::Kind kind) {
  const bool single = given.is_tensor() && given.tensor().numel() == 1;
  Boxed number(single ? Value(given.tensor().item()) : given);
  if (kind == Port::Kind::Float && number.kind == TENON_VALUE_INT) {
    return Boxed(Value(number.scalar().real()));
  }
  return number;
}

Boxed checked(const Value& given, const Input& input, const Port& port) {
  Boxed value = port.kind == Port::Kind::Tensor ? Boxed(given) : as_number(given, port.kind);
  if (port.frozen) {
    require(equal(value, input.operand.value), "input '{}' is {}, but the export fixed it at {}",
            port.name, static_cast<const Value&>(value), port.type);
    return value;
  }
  if (value.kind != input.operand.value.kind ||
      (value.is_tensor() && value.tensor().dtype() != input.dtype)) {
    fail<TypeError>("{}", mismatch_text(port, given));
  }
  if (value.is_tensor() && value.tensor().dim() != input.axis_order.ssize()) {
    fail("{}", mismatch_text(port, given));
  }
  return value;
}

}  // namespace

std::optional<size_t> input_named(const Program& program, std::string_view name) {
  const auto found = program.inputs_by_name.find(name);
  return found != program.inputs_by_name.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<Boxed> match_inputs(const Program& program, Span<Value> positional,
                                Span<NamedInput> named) {
  const Span<Port> ports = program.input_ports;
  Given given(ports.size());
  for (const NamedInput& input : named) {
    const std::optional<size_t> index = input_named(program, input.name);
    if (!index)
      fail("the model has no input '{}'; its inputs are: {}", input.name, needed_inputs(ports));
    require(given[*index] == nullptr, "input '{}' is given twice", ports[*index].name);
    given[*index] = &input.value;
  }
  place_in_order(ports, positional, given);

  const auto is_missing = [&](size_t i) { return given[i] == nullptr && !ports[i].frozen; };
  std::vector<Boxed> values;
  values.reserve(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (is_missing(i)) fail("missing inputs: {}", listed(ports, is_missing));
    const Input& input = program.inputs[i];
    values.push_back(given[i] != nullptr ? checked(*given[i], input, ports[i])
                                         : input.operand.value);
  }
  program.size_rules.check(as_values(values), ports);
  return values;
}

Tensor lay_out(const Tensor& given, const Input& input, Device device, Place place) {
  const Shape strides = strides_in_order(given.sizes(), input.axis_order);
  if (given.device() == device && same_strides(given.sizes(), given.strides(), strides) &&
      (place == Place::Anywhere || given.storage_offset() == 0) &&
      (place != Place::Alone ||
       given.storage()->bytes() == given.numel() * item_size(given.dtype()))) {
    return given;
  }
  Tensor copy = Tensor::allocate(given.sizes(), strides, given.dtype(), device);
  copy.copy_(given);
  return copy;
}

}  // namespace tenon::pt2
