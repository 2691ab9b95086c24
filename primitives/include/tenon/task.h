// One run of a primitive as plain data, before its axes are merged. Graphs are made of these.
// Internal.
#pragma once

#include <tenon/formula/builder.h>
#include <tenon/launch.h>

namespace tenon {

struct Plan;

// A formula for one primitive, and its plans. Equal ones are one object, which is never freed.
class Kernel {
 public:
  static const Kernel& intern(int primitive, const Program& program);
  static const Kernel& traced(int primitive, const char* tag, Formula formula,
                              Span<Slot> signature);

  Kernel(int primitive, Program program) : primitive_(primitive), program_(std::move(program)) {}

  int primitive() const { return primitive_; }
  const Program& program() const { return program_; }
  // For the primitives that are prepared with no shapes. Null if no plugin takes it.
  const Plan* plan(Device device) const;
  // Of every kernel, while no other thread is in a call.
  static void forget_plans();

 private:
  struct Binding;

  int primitive_;
  Program program_;
  mutable std::atomic<const Binding*> bindings_{nullptr};
};

// A strided view, in a dtype that primitives know. Its axes are the task's, followed by the indexed
// ones, except that a product's a and b, and a routine's operands, have their own. Axes with stride
// 0 have size 1.
struct Operand {
  StorageBody* storage = nullptr;  // Null for a position.
  DType dtype = DType::Int64;
  int64_t offset = 0;
  Shape sizes;
  Shape strides;
  int32_t stride_parameter = -1;  // Where the indexed axes' strides are among the parameters.
};

struct Task {
  bool is_product() const { return primitive == TENON_MATMUL || is_convolution(); }
  // Or one of its gradients.
  bool is_convolution() const { return primitive >= TENON_CONVOLUTION && !is_routine(); }
  bool is_routine() const { return primitive >= TENON_ATTENTION; }
  // The operands before this one are read, and the rest written.
  size_t first_output() const { return operands.size() - output_count; }

  Operand& add_operand() { return operands.emplace_back(nullptr); }

  int primitive = TENON_MAP;
  const Kernel* kernel = nullptr;  // Null for a sort, and a product with no epilogue.
  Device device;
  Shape sizes;
  Axes row = 0;
  SmallVector<Operand, 5> operands;
  size_t output_count = 0;
  SmallVector<int64_t, 12> parameters;

  bool descending = false;
  ConvolutionGeometry geometry;
  int32_t variant = 0;
  double scale = 1;

  // Two parameters from here on are drawn anew each time the task runs.
  int32_t random_parameter = -1;
  int64_t random_counters = 0;
  Generator generator;
};

// Whether a plugin on its device takes the task. Only a product's b needs to have its storage.
bool is_accepted(const Task& task);

// Runs it, on the host if it has to, or records it. Its operands overlap only as the ABI allows.
void submit(Task& task);

}  // namespace tenon
