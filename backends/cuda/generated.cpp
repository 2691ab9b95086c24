// Plans whose kernels come from the shared generator. Each is compiled when a launch first needs
// it.
#include "kernel_source.hpp"
#include "radix_sort.hpp"

namespace tenon::cuda {
namespace {

constexpr size_t kMostParameterBytes = 32764;

class GeneratedPlan final : public Plan {
 public:
  GeneratedPlan(Device& device, const tenon_problem& problem)
      : device_(device),
        generator_(make_generator(problem, device.hardware().tuning)),
        usual_count_(argument_count(generator_->program(), kUsualRank)),
        radix_sort_(problem.primitive == TENON_SORT ? std::make_unique<RadixSort>(device, problem)
                                                    : nullptr) {}

  bool fits_device() const { return usual_count_ * sizeof(int64_t) <= kMostParameterBytes; }

  void run(Queue& queue, const tenon_launch& launch) override {
    const source::Schedule schedule = generator_->schedule(launch);
    source::Variant variant = schedule.variant;
    if (radix_sort_ && variant.kind == source::Kind::kGeneral && radix_sort_->suits(launch)) {
      return radix_sort_->run(queue, launch);
    }
    size_t count =
        kFirstBufferWord + generator_->program().operand_dtypes.size() + schedule.words.size();
    if (variant.kind == source::Kind::kGeneral) {
      if (count > usual_count_) variant.rank = static_cast<int>(launch.rank);
      count = std::max(count, usual_count_);
    }
    if (count * sizeof(int64_t) > kMostParameterBytes) {
      throw Failure(TENON_ERROR_VALUE, "cuda: too many axes and operands for one launch");
    }
    // The kernel reads none of the words that are left unset.
    std::array<int64_t, kMostParameterBytes / sizeof(int64_t)> arguments;
    write_arguments(arguments, generator_->program(), launch, schedule);
    CUfunction kernel = kernels_.find(
        variant, [&] { return device_.kernel(kernel_text(*generator_, variant, count)); });
    const Scratch scratch(queue, schedule.scratch_bytes);
    arguments[kFailureWord] = static_cast<int64_t>(queue.failure());
    arguments[kScratchWord] = static_cast<int64_t>(scratch.address());
    void* parameter = arguments.data();
    for (int32_t pass = schedule.first_pass; pass <= schedule.last_pass; ++pass) {
      arguments[kPassWord] = pass;
      const Grid grid = grid_for(schedule.groups_in(pass));
      driver().cuLaunchKernel(kernel, grid.width, grid.height, 1, variant.group_size, 1, 1, 0,
                              queue.handle(), &parameter, nullptr);
    }
    if (!generator_->program().checks.empty()) queue.note_checks();
  }

 private:
  Device& device_;
  std::unique_ptr<source::Generator> generator_;
  size_t usual_count_;
  std::unique_ptr<RadixSort> radix_sort_;  // In place of the general kernel's merge sort.
  source::VariantKernels<CUfunction> kernels_;
};

}  // namespace

std::unique_ptr<Plan> make_generated_plan(Device& device, const tenon_problem& problem) {
  auto plan = std::make_unique<GeneratedPlan>(device, problem);
  if (!plan->fits_device()) return nullptr;
  return plan;
}

}  // namespace tenon::cuda
