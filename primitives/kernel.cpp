// Formulas are traced once, shared, and prepared once for each device.
#include <tenon/fork_safe_lock.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "formula/validate.h"
#include "plan.h"

namespace tenon {

struct Kernel::Binding {
  Device device;
  uint32_t epoch;
  std::unique_ptr<Plan> plan;
  const Binding* next;
};

namespace {

template <class T>
void append_bytes(std::string& key, const std::vector<T>& values) {
  key += std::to_string(values.size()) + ":";
  key.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

void append_program(std::string& key, const Program& program) {
  key += program.tag + "/" + std::to_string(program.parameter_count) + "/";
  append_bytes(key, program.code);
  append_bytes(key, program.operand_dtypes);
  append_bytes(key, program.stores);
  for (const Program::Check& check : program.checks) key += check.message + '\0';
  for (const Program::Stage& stage : program.stages) {
    append_bytes(key, stage.values);
    append_bytes(key, stage.identities);
    append_program(key, stage.combine);
  }
}

struct Kernels {
  std::mutex mutex;
  std::map<std::string, Kernel> by_program;
  std::map<std::vector<int64_t>, const Kernel*> by_signature;
};

Kernels& kernels() {
  static auto* const instance = new Kernels;
  return *instance;
}

// In front of `by_signature`, so that a call takes no lock.
struct RecentKernels {
  static constexpr int kBits = 9;
  std::array<const std::pair<const std::vector<int64_t>, const Kernel*>*, 1 << kBits> entries{};
};

Program trace_program(const char* tag, Formula formula, Span<Slot> signature) {
  Builder builder;
  builder.program.tag = tag;
  Trace trace(builder, signature);
  formula(trace);
  for (const tenon_store& store : builder.program.stores) {
    require(store.value != TENON_NO_VALUE, "the formula for {} left an output unset", tag);
  }
  // On a device the error comes later, from another call.
  for (Program::Check& check : builder.program.checks)
    check.message += std::string(" (in ") + tag + ")";
  return builder.finish();
}

}  // namespace

const Kernel& Kernel::intern(int primitive, const Program& program) {
  validate(primitive, program);
  std::string key = std::to_string(primitive) + "/";
  append_program(key, program);
  const ForkSafeLock lock(kernels().mutex);
  return kernels().by_program.try_emplace(std::move(key), primitive, program).first->second;
}

const Kernel& Kernel::traced(int primitive, const char* tag, Formula formula,
                             Span<Slot> signature) {
  // The key is these two words, then the slots.
  const auto function = reinterpret_cast<int64_t>(formula);
  const int64_t purpose = reinterpret_cast<int64_t>(tag) * TENON_PRIMITIVE_COUNT + primitive;
  auto hash = static_cast<uint64_t>(function ^ purpose);
  for (const Slot& slot : signature) hash = hash * 33 + static_cast<uint64_t>(slot.bits);
  auto& recent =
      per_thread<RecentKernels>().entries[hash * 0x9e3779b97f4a7c15 >> (64 - RecentKernels::kBits)];
  if (recent != nullptr && recent->first.size() == signature.size() + 2) {
    const int64_t* key = recent->first.data();
    int64_t difference = (key[0] ^ function) | (key[1] ^ purpose);
    for (size_t i = 0; i < signature.size(); ++i) difference |= key[i + 2] ^ signature[i].bits;
    if (difference == 0) [[likely]] {
      return *recent->second;
    }
  }

  std::vector<int64_t> key{function, purpose};
  for (const Slot& slot : signature) key.push_back(slot.bits);
  ForkSafeLock lock(kernels().mutex);
  auto found = kernels().by_signature.find(key);
  if (found == kernels().by_signature.end()) {
    lock.unlock();
    const Kernel* kernel = &intern(primitive, trace_program(tag, formula, signature));
    lock.lock();
    found = kernels().by_signature.emplace(std::move(key), kernel).first;
  }
  recent = &*found;
  return *found->second;
}

void Kernel::forget_plans() {
  const ForkSafeLock lock(kernels().mutex);
  for (auto& [key, kernel] : kernels().by_program) {
    for (const Binding* binding = kernel.bindings_.exchange(nullptr); binding != nullptr;) {
      delete std::exchange(binding, binding->next);
    }
  }
}

const Plan* Kernel::plan(Device device) const {
  const uint32_t epoch = registry_epoch.load(std::memory_order_acquire);
  const Binding* head = bindings_.load(std::memory_order_acquire);
  for (const Binding* binding = head; binding != nullptr; binding = binding->next) {
    if (binding->device == device && binding->epoch == epoch) return binding->plan.get();
  }
  auto* added =
      new Binding{device, epoch, prepare(device, {.primitive = primitive_}, &program_), head};
  while (!bindings_.compare_exchange_weak(added->next, added)) {
  }
  return added->plan.get();
}

}  // namespace tenon
