// Keeps a function's recordings by signature.
#include <tenon/autocast.h>
#include <tenon/autograd.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/gradient_effects.h>
#include <tenon/lazy_signs.h>
#include <tenon/log.h>
#include <tenon/own_elements.h>
#include <tenon/providers.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <list>
#include <mutex>

#include "recording.h"

namespace tenon {
namespace {

// All that a recording assumes of its arguments, the plugins and the thread's settings.
class Signature {
 public:
  explicit Signature(Span<Value> arguments) : words{registry_epoch, thread_count()} {
    const Autocast autocast = current_autocast();
    add(Value(autocast.dtype));
    words.push_back(static_cast<int64_t>(autocast.list));
    for (const Value& argument : arguments) add(argument);
    words.push_back(grad_enabled() ? 1 : 0);
  }

  std::vector<int64_t> words;

 private:
  void add(Ints list) {
    words.push_back(list.ssize());
    words.insert(words.end(), list.begin(), list.end());
  }

  void add(const Tensor& tensor) {
    if (!tensor.defined() || tensor.is_number()) {
      words.push_back(-1);
      return add(tensor.defined() ? Value(tensor.number()) : Value());
    }
    const StorageBody* storage = tensor.storage().get();
    const int64_t sharing = storages_.try_emplace(storage, std::ssize(storages_)).first->second;
    add(Ints{static_cast<int64_t>(tensor.dtype()), tensor.device().code(), tensor.storage_offset(),
             storage->bytes(), storage->is_constant() ? 1 : 0, sharing, signs_of(tensor)});
    words.push_back(requires_grad(tensor) ? 1 : 0);
    add(tensor.sizes());
    add(tensor.strides());
  }

  template <class T>
  void add_each(const Value& list) {
    words.push_back(list.count);
    for (const T& item : list.list<T>()) add(Value(item));
  }

  void add(const Value& value) {
    words.push_back(value.kind);
    switch (value.kind) {
      case TENON_VALUE_NONE: return;
      case TENON_VALUE_TENSOR: return add(value.tensor());
      case TENON_VALUE_TENSORS: return add_each<Tensor>(value);
      case TENON_VALUE_INTS: return add(value.list<int64_t>());
      case TENON_VALUE_FLOATS: return add_each<double>(value);
      case TENON_VALUE_BOOLS: return add_each<bool>(value);
      case TENON_VALUE_STRING: return add_each<char>(value);
      case TENON_VALUE_LIST:
        require<TypeError>(
            std::ranges::all_of(value.list<Value>(),
                                [](const Value& item) { return item.tensors().empty(); }),
            "a compiled function takes tensors singly, or in a list of tensors alone");
        return add_each<Value>(value);
      case TENON_VALUE_OBJECT:
        fail<TypeError>("a compiled function can capture a generator or stream, but not take one");
      case TENON_VALUE_COMPLEX:
        words.push_back(plugin::bits_from_real(value.as.parts[1]));
        [[fallthrough]];
      default: words.push_back(value.as.integer);
    }
  }

  boost::unordered_flat_map<const StorageBody*, int64_t> storages_;  // Numbered as they come.
};

// A call's arguments, followed by the kept gradients that it reads.
class FullArguments {
 public:
  FullArguments(Span<Value> arguments, const GradientEffects& effects)
      : gradients_(effects.read(arguments)), values_(arguments) {
    values_.push_back(Tensors(gradients_));
  }
  FullArguments(const FullArguments&) = delete;
  FullArguments& operator=(const FullArguments&) = delete;
  ~FullArguments() = default;

  Span<Value> values() const { return values_; }
  // Empty if it reads none.
  std::vector<int64_t> signature() const {
    return gradients_.empty() ? std::vector<int64_t>() : Signature(values_).words;
  }

 private:
  std::vector<Tensor> gradients_;
  SmallVector<Value, 8> values_;
};

// The work on a shell depends on its parts, and results' names on the arguments'. No signature
// holds either.
bool need_eager_calls(Span<Value> arguments) {
  constexpr DispatchKeys kKeys = kShellKeys | key_bit(DispatchKey::Named);
  return std::ranges::any_of(arguments, [](const Value& argument) {
    return std::ranges::any_of(argument.tensors(), [](const Tensor& tensor) {
      return tensor.defined() && (tensor.keys() & kKeys) != 0;
    });
  });
}

// The function, for one signature.
struct Recorded {
  Recorded(const CompiledFunction::Function& function, Span<Value> arguments) {
    const auto noting_effects = [&](Span<Value> stand_ins) {
      return effects.record(function, arguments, stand_ins);
    };
    do {
      recording.emplace(noting_effects, FullArguments(arguments, effects).values());
    } while (effects.is_incomplete());
    full_signature = FullArguments(arguments, effects).signature();
    if (effects.leaves_history()) {
      log_message(LogLevel::Info,
                  "a function leaves a history for gradients, so it isn't replayed");
    }
  }

  std::optional<std::vector<Boxed>> replay(Span<Value> arguments) const {
    if (effects.leaves_history()) return std::nullopt;
    auto results = recording->replay(FullArguments(arguments, effects).values());
    if (results) effects.keep(arguments, *results);
    return results;
  }

  GradientEffects effects;
  std::optional<graph::Recording> recording;
  std::vector<int64_t> full_signature;
};

}  // namespace

class CompiledFunction::Cache {
 public:
  Cache(Function function, When when) : function_(std::move(function)), when_(when) {}

  std::vector<Boxed> call(Span<Value> arguments) {
    // Inside another recording the work joins that one, and a layer must see each operator.
    if (this_thread.recorder == nullptr && this_thread.layers == 0 &&
        !GradientEffects::have_history(arguments) && !need_eager_calls(arguments)) {
      open_host_plugins();
      if (const auto recorded = find_or_record(arguments)) {
        if (auto results = recorded->replay(arguments)) {
          count(&Statistics::replays);
          return std::move(*results);
        }
      }
    }
    count(&Statistics::eager_calls);
    return function_(arguments);
  }

  Statistics statistics() {
    const ForkSafeLock lock(mutex_);
    return statistics_;
  }

 private:
  using Words = std::vector<int64_t>;
  struct Entry {
    Words signature;
    std::shared_ptr<const Recorded> recorded;
  };

  static constexpr size_t kMostRecordings = 32;
  // A signature that takes longer to come again would be evicted before its first replay.
  static constexpr size_t kMostSeen = kMostRecordings;
  static constexpr int64_t kMostFoldedBytes = 256 << 20;

  void count(int64_t Statistics::* counter) {
    const ForkSafeLock lock(mutex_);
    ++(statistics_.*counter);
  }

  std::shared_ptr<const Recorded> find_or_record(Span<Value> arguments) {
    Words signature = Signature(arguments).words;
    ForkSafeLock lock(mutex_);
    const auto found = std::ranges::find_if(recordings_, [&](const Entry& entry) {
      return entry.signature == signature &&
             entry.recorded->full_signature ==
                 FullArguments(arguments, entry.recorded->effects).signature();
    });
    if (found != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, found);
      return found->recorded;
    }
    if (when_ == When::Repeated && seen_once_.remove(signature) == 0) {
      seen_once_.push_front(std::move(signature));
      if (seen_once_.size() > kMostSeen) seen_once_.pop_back();
      return nullptr;
    }
    lock.unlock();
    auto recorded = std::make_shared<const Recorded>(function_, arguments);
    const auto& recording = recorded->recording;
    lock.lock();
    ++statistics_.recordings;
    statistics_.recorded_nodes = recording->recorded_nodes;
    statistics_.replayed_nodes = recording->replayed_nodes;
    statistics_.workspace_bytes = recording->workspace_bytes;
    evict();
    recordings_.push_front({std::move(signature), recorded});
    return recorded;
  }

  // Makes room for one more, whatever its size.
  void evict() {
    size_t kept = 0;
    int64_t bytes = 0;
    recordings_.remove_if([&](const Entry& entry) {
      bytes += entry.recorded->recording->folded_bytes;
      return ++kept >= kMostRecordings || bytes > kMostFoldedBytes;
    });
  }

  Function function_;
  When when_;
  std::mutex mutex_;
  // The most recently used first.
  std::list<Entry> recordings_;
  std::list<Words> seen_once_;
  Statistics statistics_;
};

CompiledFunction::CompiledFunction(Function function, When when)
    : cache_(std::make_shared<Cache>(std::move(function), when)) {}

std::vector<Boxed> CompiledFunction::call(Span<Value> arguments) const {
  return cache_->call(arguments);
}

std::vector<Tensor> CompiledFunction::operator()(Tensors arguments) const {
  std::vector<Tensor> tensors;
  for (const Boxed& result : call(std::vector<Value>(arguments.begin(), arguments.end()))) {
    require<TypeError>(result.is_tensor() || result.is_none(), "a result is {}, not a tensor",
                       static_cast<const Value&>(result));
    tensors.push_back(result.tensor());
  }
  return tensors;
}

CompiledFunction::Statistics CompiledFunction::statistics() const { return cache_->statistics(); }

CompiledFunction compile(std::function<std::vector<Tensor>(Tensors)> function) {
  const auto boxed = [function = std::move(function)](Span<Value> arguments) {
    std::vector<Tensor> tensors;
    for (const Value& argument : arguments) {
      require<TypeError>(argument.is_tensor() || argument.is_none(),
                         "an argument is {}, not a tensor", argument);
      tensors.push_back(argument.tensor());
    }
    std::vector<Boxed> results;
    for (Tensor& result : function(tensors)) results.emplace_back(std::move(result));
    return results;
  };
  return CompiledFunction(boxed, CompiledFunction::When::First);
}

}  // namespace tenon
