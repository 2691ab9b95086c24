// Plans whose kernel comes from the shared generator.
#include "kernel_source.hpp"
#include "plan.hpp"

namespace tenon::cuda {
namespace {

constexpr size_t kMostParameterBytes = 32764;

class GeneratedPlan final : public Plan {
 public:
  GeneratedPlan(Device& device, const tenon_problem& problem)
      : device_(device),
        generator_(make_generator(problem, device.hardware().tuning)),
        usual_count_(argument_count(generator_->program(), kUsualRank)) {}

  bool fits_device() const { return usual_count_ * sizeof(int64_t) <= kMostParameterBytes; }

  CUfunction usual_kernel() {
    if (usual_kernel_ == nullptr) usual_kernel_ = kernel_for(usual_count_);
    return usual_kernel_;
  }

  void run(Queue& queue, const tenon_launch& launch) override {
    const source::Schedule schedule = generator_->schedule(launch);
    const size_t count = std::max(usual_count_, kFirstBufferWord + schedule.words.size() +
                                                    generator_->program().operand_dtypes.size());
    if (count * sizeof(int64_t) > kMostParameterBytes) {
      throw Failure(TENON_ERROR_VALUE, "cuda: too many axes and operands for one launch");
    }
    // The kernel reads none of the words that are left unset.
    std::array<int64_t, kMostParameterBytes / sizeof(int64_t)> arguments;
    write_arguments(arguments, generator_->program(), launch, schedule);
    CUfunction kernel = count == usual_count_ ? usual_kernel() : kernel_for(count);
    const int block = generator_->group_size();
    const Grid grid = grid_for(schedule.geometry.groups(block));
    const Scratch scratch(queue, schedule.scratch_bytes);
    arguments[kFailureWord] = static_cast<int64_t>(queue.failure());
    arguments[kScratchWord] = static_cast<int64_t>(scratch.address());
    void* parameter = arguments.data();
    for (int32_t pass = schedule.first_pass; pass <= schedule.last_pass; ++pass) {
      arguments[kPassWord] = pass;
      driver().cuLaunchKernel(kernel, grid.width, grid.height, 1, block, 1, 1, 0, queue.handle(),
                              &parameter, nullptr);
    }
    if (!generator_->program().checks.empty()) queue.note_checks();
  }

 private:
  CUfunction kernel_for(size_t count) { return device_.kernel(kernel_text(*generator_, count)); }

  Device& device_;
  std::unique_ptr<source::Generator> generator_;
  size_t usual_count_;
  std::atomic<CUfunction> usual_kernel_ = nullptr;
};

}  // namespace

std::unique_ptr<Plan> make_generated_plan(Device& device, const tenon_problem& problem,
                                          Compile when) {
  auto plan = std::make_unique<GeneratedPlan>(device, problem);
  if (!plan->fits_device()) return nullptr;
  if (when == Compile::kNow) plan->usual_kernel();
  return plan;
}

}  // namespace tenon::cuda
