// No operator may show what new memory held before, or touch what follows an argument in its
// storage, but for those that a model takes precautions against. Each call is made twice, with
// different bytes in both places.
//
//   stale_memory_test [SEED [CALLS_PER_SCHEMA [REGEX_OF_NAMES]]]
#include <fmt/format.h>
#include <tenon/lazy_signs.h>
#include <tenon/new_memory.h>
#include <tenon/own_elements.h>
#include <tenon/tenon.h>
#include <tenon/tensor_layout.h>
#include <tenon/thread_state.h>

#include <algorithm>
#include <cstring>
#include <regex>

#include "../../graph/pt2/confinement.h"
#include "memory_bound.h"
#include "wrong_calls.h"

namespace tenon::testing {
namespace {

constexpr int64_t kMostBytes = 1 << 20;
constexpr int64_t kNeighbourBytes = 256;

template <int kByte>
void fill_with(StorageBody& storage, int64_t start) {
  require(storage.device().is_meta() || storage.bytes() <= kMostBytes, "it is too large to bother");
  if (!storage.device().is_cpu() || storage.is_placeholder()) return;
  std::memset(static_cast<char*>(storage.buffer()) + start, kByte, storage.bytes() - start);
}

// Arguments' storages, with more bytes after each.
class Neighbours {
 public:
  Tensor placed_among(const Tensor& tensor) {
    if (tensor.keys() != 0 || tensor.is_number()) return tensor;
    StorageBody& own = *tensor.storage();
    const Storage& longer =
        storages_.emplace_back(StorageBody::allocate(own.bytes() + kNeighbourBytes, {}));
    copy_bytes(*longer, 0, own, 0, own.bytes());
    return same_view_of(longer, tensor);
  }

  bool hold(const Tensor& tensor) const {
    return std::ranges::count(storages_, tensor.storage().get(), &Storage::get) != 0;
  }
  bool all_are(char byte) const {
    return std::ranges::all_of(storages_, [&](const Storage& storage) {
      const char* end = static_cast<const char*>(storage->buffer()) + storage->bytes();
      return std::count(end - kNeighbourBytes, end, byte) == kNeighbourBytes;
    });
  }

 private:
  std::vector<Storage> storages_;
};

// All of a new storage, since `as_strided` reaches the gaps between elements.
void append_bytes(const Value& value, const Neighbours& neighbours, std::string& bytes) {
  if (value.is_scalar()) bytes += to_string(value);
  for (const Tensor& tensor : value.tensors()) {
    if (!tensor.defined() || !tensor.device().is_cpu()) continue;
    if (tensor.has_key(DispatchKey::Quantized)) {
      append_bytes(int_repr(tensor), neighbours, bytes);
    } else if (tensor.has_key(DispatchKey::Sparse)) {
      const bool is_coo = layout_of(tensor) == Layout::SparseCoo;
      append_bytes(is_coo ? _values(tensor) : values(tensor), neighbours, bytes);
    } else if (neighbours.hold(tensor)) {
      append_bytes(clone(tensor), neighbours, bytes);
    } else if (!is_shell(tensor)) {
      bytes.append(static_cast<const char*>(tensor.storage()->buffer()), tensor.storage()->bytes());
    }
  }
}

// Nothing if the call is an error, or isn't all on `cpu`.
template <int kByte>
std::optional<std::string> outcome(const Operator& op, WrongCall wrong) try {
  const ScopedValue filling(fill_new_memory, fill_with<kByte>);
  Neighbours neighbours;
  std::vector<NamedValue> named;
  for (size_t i = 0; i < wrong.arguments.size(); ++i) {
    Boxed& argument = wrong.arguments[i];
    if (argument.kind == TENON_VALUE_DEVICE && !argument.device().is_cpu()) return std::nullopt;
    for (const Tensor& tensor : argument.tensors()) {
      if (tensor.defined() && !tensor.device().is_cpu()) return std::nullopt;
    }
    if (!pt2::may_leave_views(op)) {
      argument =
          map_tensors(argument, [&](const Tensor& one) { return neighbours.placed_among(one); });
    }
    named.push_back({op.schema->arguments[i].name, argument});
  }
  manual_seed(0);
  std::string bytes;
  for (const Boxed& result : call(op, {}, named)) append_bytes(result, neighbours, bytes);
  for (const Boxed& argument : wrong.arguments) append_bytes(argument, neighbours, bytes);
  return neighbours.all_are(kByte) ? bytes : fmt::format("it wrote over a {}", kByte);
} catch (const Error&) {
  return std::nullopt;
}

std::optional<WrongCall> on_cleared_memory(const Operator& op, const std::vector<Sample>& samples,
                                           uint64_t seed, bool unchanged) {
  const ScopedValue filling(fill_new_memory, fill_with<0>);
  manual_seed(0);
  return make_wrong_call(op, samples, seed, unchanged);
}

bool passes(const std::vector<std::string>& words) {
  const uint64_t seed = words.size() > 1 ? std::stoull(words[1]) : 0;
  const size_t calls = words.size() > 2 ? std::stoull(words[2]) : 6;
  const std::regex filter(words.size() > 3 ? words[3] : "");
  int64_t compared = 0;
  int64_t cleared = 0;
  int64_t faults = 0;
  for (const Operator* op : all_operators()) {
    const std::string_view function = op->schema->function();
    if (function == "from_file" || function == "_print") continue;
    if (!std::regex_search(op->name(), filter)) continue;
    const std::vector<Sample> samples = samples_of(*op);
    const size_t first = std::hash<std::string>()(fmt::format("{} {}", op->name(), seed));
    for (size_t i = 0; i < calls; ++i) {
      const auto one = on_cleared_memory(*op, samples, first + i, i % 2 == 0);
      const auto on_zeros = one ? outcome<0>(*op, *one) : std::nullopt;
      if (!on_zeros) continue;
      const auto other = on_cleared_memory(*op, samples, first + i, i % 2 == 0);
      ++compared;
      const auto on_junk = other ? outcome<0x5a>(*op, *other) : std::nullopt;
      if (on_junk == on_zeros) continue;
      if (pt2::leaves_memory_unwritten(*op)) {
        ++cleared;
      } else {
        ++faults;
        fmt::print("FAULT: {}\n  {:.300?}\n  {:.300?}\n", one->text, *on_zeros,
                   on_junk.value_or("an error"));
        break;
      }
    }
  }
  fmt::print("{} calls compared: {} show old bytes that a model clears, and {} others\n", compared,
             cleared, faults);
  return faults == 0 && (cleared > 0 || words.size() > 3);
}

}  // namespace
}  // namespace tenon::testing

int main(int argc, char** argv) try {
  setenv("TENON_PLUGIN_PATH", MOCK_PLUGIN_DIR, 1);
  setenv("TENON_MOCK_MEMORY", "1048576", 1);
  setenv("TENON_CPU_ENGINE", "interpreter", 1);  // The two engines' NaNs may differ.
  tenon::set_thread_count(1);
  tenon::testing::bound_memory();
  return tenon::testing::passes({argv, argv + argc}) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
