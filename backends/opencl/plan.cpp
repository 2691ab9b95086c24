#include "plan.hpp"

namespace tenon::opencl {
namespace {

bool computes_float64(const plugin::Program& program) {
  return std::ranges::count(program.code, TENON_FLOAT64, &tenon_instruction::type) != 0 ||
         std::ranges::any_of(program.stages, computes_float64, &plugin::Program::Stage::combine);
}

}  // namespace

Plan::Plan(Device& device, const tenon_problem& problem)
    : device_(device),
      generator_(
          source::make_generator(problem, device.hardware().dialect, device.hardware().tuning)) {}

bool Plan::fits_device() const {
  const Hardware& hardware = device_.hardware();
  const plugin::Program& program = generator_->program();
  const size_t arguments = Kernel::kFixedArguments + program.operand_dtypes.size();
  return arguments * sizeof(cl_ulong) <= hardware.argument_bytes &&
         (hardware.has_float64 || !computes_float64(program));
}

Kernel& Plan::kernel_for(const source::Variant& variant) const {
  return *kernels_.find(
      variant, [&] { return &device_.kernel(generator_->text(variant), variant.group_size); });
}

void Plan::run(const tenon_launch& launch) const {
  Stream& stream = Stream::from(launch.stream);
  const plugin::Program& program = generator_->program();
  source::Schedule schedule = generator_->schedule(launch);
  Kernel& kernel = kernel_for(schedule.variant);
  const std::shared_ptr<const Buffer> words = device_.constant(std::move(schedule.words));
  const Buffer scratch =
      schedule.scratch_bytes != 0 ? device_.make_buffer(schedule.scratch_bytes) : nullptr;
  KernelArguments arguments{words->get(), stream.failure(), scratch.get(), schedule.first_pass};
  for (size_t operand = 0; operand < program.operand_dtypes.size(); ++operand) {
    if (program.operand_dtypes[operand] == TENON_NO_DTYPE) continue;
    arguments.buffers.push_back(static_cast<cl_mem>(launch.operands[operand].buffer));
  }
  for (; arguments.pass <= schedule.last_pass; ++arguments.pass) {
    kernel.enqueue(stream.queue(), arguments, schedule.groups_in(arguments.pass));
  }
  if (!program.checks.empty()) stream.note_checks();
}

}  // namespace tenon::opencl
