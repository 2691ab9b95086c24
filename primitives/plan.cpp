// Preparing plans, and the caches of those that depend on shapes and of packed constants.
#include "plan.h"

#include <tenon/choices.h>
#include <tenon/deferred_providers.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/observer.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <list>
#include <map>
#include <mutex>

namespace tenon {
namespace {

uint32_t dtype_bit(tenon_dtype dtype) { return dtype == TENON_NO_DTYPE ? 0 : 1U << dtype; }

uint32_t dtypes_needed(const tenon_problem& problem, const Program* program) {
  uint32_t needed = problem.primitive == TENON_SORT ? dtype_bit(problem.key_dtype) : 0;
  for (const tenon_layout& layout : Span<tenon_layout>(problem.layouts, problem.layout_count)) {
    needed |= dtype_bit(layout.dtype);
  }
  if (program == nullptr) return needed;
  for (const tenon_dtype dtype : program->operand_dtypes) needed |= dtype_bit(dtype);
  for (const tenon_instruction& instruction : program->code) {
    if (plugin::is_float(instruction.type)) needed |= dtype_bit(instruction.type);
  }
  return needed;
}

std::unique_ptr<Plan> prepare_shaped(const Task& task) {
  tenon_problem problem{.primitive = task.primitive};
  if (task.primitive == TENON_SORT) {
    problem.key_dtype = static_cast<tenon_dtype>(task.operands[0].dtype);
    problem.descending = task.descending ? 1 : 0;
    return prepare(task.device, problem, nullptr);
  }
  std::vector<tenon_layout> layouts;
  for (const Operand& operand : task.operands) {
    const Shape& sizes = layouts.size() < 2 || task.is_routine() ? operand.sizes : task.sizes;
    layouts.push_back({static_cast<tenon_dtype>(operand.dtype), static_cast<uint32_t>(sizes.size()),
                       sizes.data(), operand.strides.data()});
  }
  problem.b_is_constant = task.is_product() && task.operands[1].storage->is_constant() ? 1 : 0;
  problem.threads = thread_count();
  problem.layout_count = static_cast<uint32_t>(layouts.size());
  problem.layouts = layouts.data();
  problem.variant = task.variant;
  problem.scale = task.scale;
  problem.groups = task.geometry.groups;
  std::ranges::copy(task.geometry.stride, problem.stride);
  std::ranges::copy(task.geometry.padding, problem.padding);
  std::ranges::copy(task.geometry.dilation, problem.dilation);
  return prepare(task.device, problem, task.kernel != nullptr ? &task.kernel->program() : nullptr);
}

using Key = SmallVector<int64_t, 64>;

int64_t device_word(Device device) {
  return int64_t{registry_epoch.load(std::memory_order_acquire)} << 32 | device.code();
}

// Everything that `prepare_shaped` reads.
void write_key(Key& key, const Task& task) {
  const bool constant = task.is_product() && task.operands[1].storage->is_constant();
  key.push_back(device_word(task.device));
  key.push_back(int64_t{thread_count()} << 32 | task.sizes.ssize() << 16 | task.primitive << 8 |
                static_cast<int>(constant) << 1 | static_cast<int>(task.descending));
  key.push_back(reinterpret_cast<int64_t>(task.kernel));
  for (const Operand& operand : task.operands) key.push_back(static_cast<int64_t>(operand.dtype));
  if (task.is_routine()) {
    key.append({task.variant, std::bit_cast<int64_t>(task.scale), std::ssize(task.operands)});
    for (const Operand& operand : task.operands) {
      key.append(operand.sizes);
      key.append(operand.strides);
    }
  }
  if (!task.is_product()) return;
  key.append(task.operands[0].sizes);
  key.append(task.operands[1].sizes);
  for (const Operand& operand : task.operands) key.append(operand.strides);
  if (task.is_convolution()) {
    key.append(task.sizes);
    key.push_back(task.geometry.groups);
    key.append(task.geometry.stride);
    key.append(task.geometry.padding);
    key.append(task.geometry.dilation);
  }
}

struct ShapedPlan {
  std::vector<int64_t> key;
  std::unique_ptr<Plan> plan;
};

// One thread's latest plans, in front of the shared ones.
struct RecentPlans {
  RecentPlans();
  RecentPlans(const RecentPlans&) = delete;
  RecentPlans& operator=(const RecentPlans&) = delete;
  ~RecentPlans();

  static constexpr int kBits = 8;
  std::array<std::shared_ptr<const ShapedPlan>, 1 << kBits> entries;
};

// The most recently used plans of all threads.
class SharedPlans {
 public:
  static SharedPlans& instance() {
    static auto* const plans = new SharedPlans;
    return *plans;
  }

  void join(RecentPlans* thread) {
    const ForkSafeLock lock(mutex_);
    threads_.push_back(thread);
  }
  // Under the lock, since a thread may end while a plugin is being unloaded.
  void leave(RecentPlans* thread) {
    const ForkSafeLock lock(mutex_);
    thread->entries = {};
    std::erase(threads_, thread);
  }
  void clear() {
    const ForkSafeLock lock(mutex_);
    for (RecentPlans* thread : threads_) thread->entries = {};
    by_key_.clear();
    by_use_.clear();
  }

  std::shared_ptr<const ShapedPlan> get(std::vector<int64_t> key, const Task& task) {
    ForkSafeLock lock(mutex_);
    auto found = by_key_.find(key);
    if (found == by_key_.end()) {
      lock.unlock();
      decltype(by_use_) made{std::make_shared<const ShapedPlan>(key, prepare_shaped(task))};
      lock.lock();
      const auto [entry, is_new] = by_key_.try_emplace(std::move(key), made.begin());
      if (is_new) by_use_.splice(by_use_.begin(), made);
      found = entry;
    }
    by_use_.splice(by_use_.begin(), by_use_, found->second);
    if (by_use_.size() > kMost) {
      by_key_.erase(by_use_.back()->key);
      by_use_.pop_back();
    }
    return by_use_.front();
  }

 private:
  static constexpr size_t kMost = 1024;

  std::mutex mutex_;
  std::list<std::shared_ptr<const ShapedPlan>> by_use_;
  std::map<std::vector<int64_t>, decltype(by_use_)::iterator> by_key_;
  std::vector<RecentPlans*> threads_;
};

RecentPlans::RecentPlans() { SharedPlans::instance().join(this); }
RecentPlans::~RecentPlans() { SharedPlans::instance().leave(this); }

// The task is asked for only if this thread hasn't used the plan lately.
template <class GetTask>
const Plan* cached_plan(Ints key, const GetTask& get_task) {
  uint64_t hash = 0;
  for (const int64_t word : key) hash = std::rotl(hash, 7) ^ static_cast<uint64_t>(word);
  auto& recent =
      per_thread<RecentPlans>().entries[hash * 0x9e3779b97f4a7c15 >> (64 - RecentPlans::kBits)];
  if (!recent || Ints(recent->key) != key) [[unlikely]] {
    recent = SharedPlans::instance().get({key.begin(), key.end()}, get_task());
  }
  return recent->plan.get();
}

struct Copies {
  static std::shared_ptr<Copies> of(StorageBody& constant) {
    return std::static_pointer_cast<Copies>(
        constant.attachment([]() -> std::shared_ptr<void> { return std::make_shared<Copies>(); }));
  }

  std::mutex mutex;
  std::map<std::vector<int64_t>, Storage> packed;
  Storage on_host;
  // Held while packing, so that threads pack once. A fork can't wait for that, so a child has its
  // own.
  std::map<pid_t, std::mutex> turns;
};

}  // namespace

Plan::~Plan() {
  if (provider.api.release != nullptr) provider.api.release(prepared.handle);
}

void Plan::run_observed(const tenon_launch& launch, Device device) const {
  note_launch(provider.plugin);
  const char* primitive = primitive_name(provider.api.primitive);
  ChoiceScope::note_provider(provider.plugin, primitive, provider.api.priority);
  const ObservedWork observed({provider.plugin, primitive, device});
  check_status(call_slot(provider.api.run, prepared.handle, &launch));
}

std::unique_ptr<Plan> prepare(const PrimitiveProvider& provider, Device device,
                              tenon_problem problem, const Program* program) {
  problem.size = sizeof(problem);
  problem.device_index = device.index();
  const uint32_t handled = provider.api.dtypes;
  if (handled != 0 && (dtypes_needed(problem, program) & ~handled) != 0) return nullptr;
  const Program lowered = program != nullptr ? lower(*program, provider.api.computes) : Program();
  // A lowering can bring in a loop, which an epilogue may not have.
  if (problem.layout_count != 0 &&
      std::ranges::count(lowered.code, TENON_OP_LOOP, &tenon_instruction::op) != 0) {
    return nullptr;
  }
  const plugin::FormulaView formula(lowered);
  problem.formula = program != nullptr ? formula.get() : nullptr;
  tenon_plan prepared{.size = sizeof(tenon_plan)};
  const tenon_status status = call_slot(provider.api.prepare, &problem, &prepared);
  if (status == TENON_DECLINED) return nullptr;
  check_status(status);
  try {
    return std::make_unique<Plan>(provider, prepared);
  } catch (const std::bad_alloc&) {
    const Plan released(provider, prepared);
    throw;
  }
}

std::unique_ptr<Plan> prepare(Device device, tenon_problem problem, const Program* program) {
  const std::string dtype =
      problem.layout_count != 0 ? to_string(static_cast<DType>(problem.layouts[0].dtype)) : "";
  std::vector<const PrimitiveProvider*> asked;
  for (const char* condition : {dtype.c_str(), "declined"}) {
    for (const auto* provider : primitive_providers(device, problem.primitive, condition)) {
      if (std::ranges::count(asked, provider) != 0) continue;
      if (auto plan = prepare(*provider, device, problem, program)) return plan;
      asked.push_back(provider);
    }
  }
  return nullptr;
}

const Plan* shaped_plan(const Task& task) {
  Key key;
  write_key(key, task);
  return cached_plan(key, [&]() -> const Task& { return task; });
}

const Plan* dense_matmul_plan(const Tensor& a, const Tensor& b, const Tensor& result) {
  // Shorter than any of `write_key`'s.
  const std::array key{device_word(a.device()),
                       int64_t{thread_count()} << 32 | static_cast<int64_t>(a.dtype()),
                       a.sizes()[0], a.sizes()[1], b.sizes()[1]};
  return cached_plan(key, [&] {
    Task task;
    task.primitive = TENON_MATMUL;
    task.device = a.device();
    task.sizes.append(result.sizes());
    for (const Tensor* matrix : {&a, &b, &result}) {
      task.operands.push_back({matrix->storage().get(), matrix->dtype(), 0, matrix->sizes(),
                               contiguous_strides(matrix->sizes())});
    }
    return task;
  });
}

void forget_plans() {
  Kernel::forget_plans();
  SharedPlans::instance().clear();
}

Storage packed_copy(const Plan& plan, const Operand& constant) {
  StorageBody& source = *constant.storage;
  const auto copies = Copies::of(source);
  std::vector<int64_t> key{plan.provider.load_number,
                           static_cast<int64_t>(plan.prepared.packed_format),
                           static_cast<int64_t>(constant.dtype), constant.offset};
  // A batch of one is the same weight as no batch.
  size_t axis = 0;
  while (axis + 2 < constant.sizes.size() && constant.sizes[axis] == 1) ++axis;
  for (; axis < constant.sizes.size(); ++axis) {
    key.insert(key.end(),
               {constant.sizes[axis], constant.sizes[axis] != 1 ? constant.strides[axis] : 0});
  }
  ForkSafeLock lock(copies->mutex);
  Storage& packed = copies->packed[key];
  if (packed) return packed;
  std::mutex& turns = copies->turns[getpid()];
  lock.unlock();
  const std::scoped_lock turn(turns);
  if (packed) return packed;

  require<PluginError>(plan.provider.api.pack != nullptr,
                       "plugin '{}' asks for packing, but has no pack", plan.provider.plugin);
  Storage made =
      StorageBody::allocate(static_cast<int64_t>(plan.prepared.packed_bytes), source.device());
  tenon_launch launch{.size = sizeof(tenon_launch), .threads = thread_count()};
  const std::array operands{use_operand(constant, launch),
                            tenon_operand{made->buffer(), 0, nullptr}};
  launch.operands = operands.data();
  const Storage scratch =
      StorageBody::allocate(static_cast<int64_t>(plan.prepared.scratch_bytes), source.device());
  launch.scratch = scratch->buffer();
  check_status(call_slot(plan.provider.api.pack, plan.prepared.handle, &launch));
  synchronize(source.device());  // Other streams may use it next.
  source.note_packed();
  lock.lock();
  return packed = std::move(made);
}

StorageBody* host_copy(StorageBody& constant) {
  const auto copies = Copies::of(constant);
  ForkSafeLock lock(copies->mutex);
  if (copies->on_host) return copies->on_host.get();
  lock.unlock();
  Storage made = StorageBody::allocate(constant.bytes(), Device::cpu());
  copy_bytes(*made, 0, constant, 0, constant.bytes());
  lock.lock();
  if (!copies->on_host) copies->on_host = std::move(made);
  return copies->on_host.get();
}

}  // namespace tenon
