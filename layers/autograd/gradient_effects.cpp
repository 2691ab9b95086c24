#include <tenon/gradient_effects.h>

#include <algorithm>
#include <unordered_map>

#include "history.h"

namespace tenon {

using autograd::GradSlot;
using autograd::History;
using autograd::history_of;

namespace {

std::vector<Tensor> tensors_in(Span<Value> values) {
  std::vector<Tensor> tensors;
  for (const Value& value : values) {
    tensors.insert(tensors.end(), value.tensors().begin(), value.tensors().end());
  }
  return tensors;
}

bool has_live_history(const Tensor& tensor) {
  const History* history = history_of(tensor);
  return history != nullptr && !history->is_leaf && !history->edge.node->is_spent;
}

}  // namespace

// Stands in for all slots on a thread that is recording.
class GradientEffects::Log {
 public:
  struct Entry {
    std::shared_ptr<GradSlot> slot;
    std::optional<size_t> argument{};
    Tensor value{};
    bool is_known = false;
    bool is_missed = false;  // It was read before it was known.
    bool is_set = false;
  };

  Entry& entry(GradSlot& slot) {
    const auto [place, is_new] = places_.try_emplace(&slot, entries.size());
    if (is_new) entries.push_back({slot.shared_from_this()});
    return entries[place->second];
  }

  static constinit thread_local Log* current;

  std::vector<Entry> entries;

 private:
  std::unordered_map<const GradSlot*, size_t> places_;
};

constinit thread_local GradientEffects::Log* GradientEffects::Log::current = nullptr;

Tensor GradSlot::get() {
  const std::scoped_lock lock(mutex);
  if (GradientEffects::Log::current == nullptr) return value_;
  auto& entry = GradientEffects::Log::current->entry(*this);
  if (!std::exchange(entry.is_known, true)) {
    entry.is_missed = true;
    entry.value = value_;
  }
  return entry.value;
}

void GradSlot::set(Tensor value) {
  const std::scoped_lock lock(mutex);
  if (GradientEffects::Log::current == nullptr) {
    value_ = std::move(value);
    return;
  }
  auto& entry = GradientEffects::Log::current->entry(*this);
  entry.is_known = entry.is_set = true;
  entry.value = std::move(value);
}

bool GradientEffects::have_history(Span<Value> arguments) {
  return tensors_carry_keys.load(std::memory_order_relaxed) && grad_enabled() &&
         std::ranges::any_of(tensors_in(arguments), has_live_history);
}

std::shared_ptr<GradSlot> GradientEffects::slot_at(const Place& place, Tensors arguments) {
  if (place.captured) return place.captured;
  const History* history = history_of(arguments[place.argument]);
  return history != nullptr ? history->slot : nullptr;
}

std::vector<Boxed> GradientEffects::record(const Function& function, Span<Value> arguments,
                                           Span<Value> stand_ins) {
  const std::vector<Tensor> given = tensors_in(arguments);
  const std::vector<Tensor> standing = tensors_in(stand_ins.first(arguments.size()));
  Log log;
  for (size_t i = 0; i < given.size(); ++i) {
    const History* history = history_of(given[i]);
    if (history == nullptr || !history->is_leaf) continue;
    // The same edge, so that it is one leaf with a captured handle to the same tensor.
    History& copy = autograd::attach(standing[i], history->edge);
    copy = *history;
    auto& entry = log.entry(*history->slot);
    entry.argument = entry.argument.value_or(i);
  }
  for (size_t i = 0; i < reads_.size(); ++i) {
    if (const auto slot = slot_at(reads_[i], given)) {
      log.entry(*slot).is_known = true;
      log.entry(*slot).value = stand_ins.back().tensors()[i];
    }
  }
  std::vector<Boxed> results;
  {
    const ScopedValue logging(Log::current, &log);
    results = function(stand_ins.first(arguments.size()));
  }
  leaves_history_ = std::ranges::any_of(standing, has_live_history) ||
                    std::ranges::any_of(tensors_in(as_values(results)), has_live_history);
  std::ranges::for_each(standing, [](const Tensor& tensor) {
    if (requires_grad(tensor)) autograd::cut_off(tensor);
  });
  is_incomplete_ = false;
  writes_.clear();
  std::vector<Tensor> gradients;
  for (const Log::Entry& entry : log.entries) {
    const Place place = entry.argument ? Place{nullptr, *entry.argument} : Place{entry.slot};
    if (entry.is_missed) {
      reads_.push_back(place);
      // With no gradient, there is nothing to stand in for.
      is_incomplete_ = is_incomplete_ || entry.slot->get().defined();
    }
    if (!entry.is_set) continue;
    leaves_history_ = leaves_history_ || has_live_history(entry.value);
    writes_.push_back(place);
    gradients.push_back(entry.value);
  }
  results.emplace_back(Value(Tensors(gradients)));
  return results;
}

std::vector<Tensor> GradientEffects::read(Span<Value> arguments) const {
  std::vector<Tensor> gradients;
  const std::vector<Tensor> given = reads_.empty() ? gradients : tensors_in(arguments);
  for (const Place& place : reads_) {
    const auto slot = slot_at(place, given);
    gradients.push_back(slot ? slot->get() : Tensor());
  }
  return gradients;
}

void GradientEffects::keep(Span<Value> arguments, std::vector<Boxed>& results) const {
  if (!writes_.empty()) {
    const std::vector<Tensor> given = tensors_in(arguments);
    for (size_t i = 0; i < writes_.size(); ++i) {
      slot_at(writes_[i], given)->set(results.back().tensors()[i]);
    }
  }
  results.pop_back();
}

}  // namespace tenon
