// Float products go to cuBLASLt, and those that it can't take to the generated kernel.
#include <cublasLt.h>

#include "gemm_shape.hpp"
#include "plan.hpp"

namespace tenon::cuda {
namespace {

struct Blas {
  Library library{"libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR), "cuBLASLt"};
  TENON_CUDA_IMPORT(cublasLtCreate);
  TENON_CUDA_IMPORT(cublasLtGetStatusString);
  TENON_CUDA_IMPORT(cublasLtMatmul);
  TENON_CUDA_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  TENON_CUDA_IMPORT(cublasLtMatmulDescCreate);
  TENON_CUDA_IMPORT(cublasLtMatmulDescDestroy);
  TENON_CUDA_IMPORT(cublasLtMatmulDescSetAttribute);
  TENON_CUDA_IMPORT(cublasLtMatmulPreferenceCreate);
  TENON_CUDA_IMPORT(cublasLtMatmulPreferenceDestroy);
  TENON_CUDA_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  TENON_CUDA_IMPORT(cublasLtMatrixLayoutCreate);
  TENON_CUDA_IMPORT(cublasLtMatrixLayoutDestroy);
  TENON_CUDA_IMPORT(cublasLtMatrixLayoutSetAttribute);
};

const Blas& blas() {
  static const auto* const api = new Blas;
  return *api;
}

}  // namespace

template <>
void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Failure(
      status == CUBLAS_STATUS_ALLOC_FAILED ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_DEVICE,
      std::string("cuda: ") + call +
          " failed: " + blas().cublasLtGetStatusString.unchecked(status));
}

namespace {

using Operation = Owned<cublasLtMatmulDesc_t, blas, &Blas::cublasLtMatmulDescDestroy>;
using Layout = Owned<cublasLtMatrixLayout_t, blas, &Blas::cublasLtMatrixLayoutDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, blas, &Blas::cublasLtMatmulPreferenceDestroy>;
using Algorithm = std::optional<cublasLtMatmulHeuristicResult_t>;

constexpr size_t kFactors = 2;
constexpr uint32_t kVectorBytes = 16;
constexpr uint64_t kMostWorkspace = uint64_t{32} << 20;

// Threads may share a handle. It belongs to the device that was current when it was made.
struct BlasSession {
  BlasSession() { blas().cublasLtCreate(&handle); }

  cublasLtHandle_t handle = nullptr;
};

// The library checks a value's size, so each has the type that its attribute's comment gives.
template <class Value>
void set(const Operation& operation, cublasLtMatmulDescAttributes_t name, Value value) {
  blas().cublasLtMatmulDescSetAttribute(operation.get(), name, static_cast<const void*>(&value),
                                        sizeof(Value));
}

template <class Value>
void set(const Layout& layout, cublasLtMatrixLayoutAttribute_t name, Value value) {
  blas().cublasLtMatrixLayoutSetAttribute(layout.get(), name, &value, sizeof value);
}

template <class Value>
void set(const Preference& preference, cublasLtMatmulPreferenceAttributes_t name, Value value) {
  blas().cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &value, sizeof value);
}

cudaDataType data_type(tenon_dtype dtype) {
  switch (dtype) {
    case TENON_FLOAT16: return CUDA_R_16F;
    case TENON_BFLOAT16: return CUDA_R_16BF;
    case TENON_FLOAT32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

Layout make_layout(const GemmMatrix& matrix, tenon_dtype dtype, int64_t batch) {
  auto layout = create<Layout>(blas().cublasLtMatrixLayoutCreate, data_type(dtype), matrix.rows,
                               matrix.columns, matrix.column_stride);
  set<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(batch));
  set<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  return layout;
}

// CUBLAS_COMPUTE_32F keeps all of float32's precision; only its FAST forms use TF32.
Operation make_operation(const GemmShape& shape, tenon_dtype dtype, bool has_bias) {
  auto operation =
      create<Operation>(blas().cublasLtMatmulDescCreate,
                        dtype == TENON_FLOAT64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                        data_type(plugin::value_type(dtype)));
  set<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA,
               shape.left.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB,
               shape.right.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (has_bias) set<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  return operation;
}

// Only a launch shows how its operands are aligned, so there is an algorithm for each case.
class BlasPlan final : public Plan {
 public:
  BlasPlan(Device& device, const tenon_problem& problem, const GemmShape& shape, Addends addends)
      : shape_(shape),
        dtype_(problem.layouts[0].dtype),
        result_dtype_(problem.layouts[shape.result.operand].dtype),
        addends_(addends),
        handle_(per_device<BlasSession>(device).handle),
        operation_(make_operation(shape, dtype_, addends.bias.has_value())),
        left_(make_layout(shape.left, dtype_, shape.batch.size)),
        right_(make_layout(shape.right, dtype_, shape.batch.size)),
        result_(make_layout(shape.result, result_dtype_, shape.batch.size)),
        aligned_(choose(kVectorBytes)),
        unaligned_(choose(1)),
        fallback_(unaligned_ ? nullptr : make_generated_plan(device, problem)) {}

  bool has_algorithm() const { return aligned_.has_value(); }

  size_t scratch_bytes() const override {
    return std::max(aligned_ ? aligned_->workspaceSize : 0,
                    unaligned_ ? unaligned_->workspaceSize : 0);
  }

  void run(Queue& queue, const tenon_launch& launch) override {
    const Algorithm& algorithm = is_aligned(launch) ? aligned_ : unaligned_;
    if (!algorithm) return fallback_->run(queue, launch);
    std::unique_lock lock(mutex_, std::defer_lock);
    if (addends_.bias) lock.lock();
    const void* beta = addends_.matrix ? host_scalar<1>(dtype_) : host_scalar<0>(dtype_);
    for (int64_t call = 0; call < shape_.calls.batch_count(); ++call) {
      const auto at = [&](size_t operand) { return address(launch, operand, call); };
      if (addends_.bias) set(operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, at(*addends_.bias));
      blas().cublasLtMatmul(handle_, operation_.get(), host_scalar<1>(dtype_),
                            at(shape_.left.operand), left_.get(), at(shape_.right.operand),
                            right_.get(), beta, at(addends_.matrix.value_or(shape_.result.operand)),
                            result_.get(), at(shape_.result.operand), result_.get(),
                            &algorithm->algo, launch.scratch, scratch_bytes(), queue.handle());
    }
  }

 private:
  // The best for operands that are aligned to this many bytes, or else to their elements.
  Algorithm choose(uint32_t alignment) {
    const uint32_t inputs = std::max<uint32_t>(alignment, plugin::dtype_size(dtype_));
    const uint32_t result = std::max<uint32_t>(alignment, plugin::dtype_size(result_dtype_));
    const auto wishes = create<Preference>(blas().cublasLtMatmulPreferenceCreate);
    set(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
    // The other schemes round partial sums to the result's dtype.
    set<uint32_t>(wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    set(wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, inputs);
    set(wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, inputs);
    set(wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, result);
    set(wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, result);
    // The heuristic reads the bias's alignment from its address, and nothing through it.
    if (addends_.bias) set(operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, handle_of(result));

    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status = blas().cublasLtMatmulAlgoGetHeuristic.unchecked(
        handle_, operation_.get(), left_.get(), right_.get(), result_.get(), result_.get(),
        wishes.get(), 1, &best, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return std::nullopt;
    check(status, "cublasLtMatmulAlgoGetHeuristic");
    if (found == 0 || best.state != CUBLAS_STATUS_SUCCESS) return std::nullopt;
    return best;
  }

  void* address(const tenon_launch& launch, size_t operand, int64_t call) const {
    const int size = plugin::dtype_size(operand < kFactors ? dtype_ : result_dtype_);
    return handle_of(address_of(launch.operands[operand]) +
                     shape_.calls.batch_offset(operand, call) * size);
  }

  bool is_aligned(const tenon_launch& launch) const {
    for (int64_t call = 0; call < shape_.calls.batch_count(); ++call) {
      for (size_t operand = 0; operand <= shape_.result.operand; ++operand) {
        if (address_of(address(launch, operand, call)) % kVectorBytes != 0) return false;
      }
    }
    return true;
  }

  GemmShape shape_;
  tenon_dtype dtype_;
  tenon_dtype result_dtype_;
  Addends addends_;
  cublasLtHandle_t handle_;
  std::mutex mutex_;  // The bias's address is set on the operation itself.
  Operation operation_;
  Layout left_, right_, result_;
  Algorithm aligned_, unaligned_;
  std::unique_ptr<Plan> fallback_;
};

}  // namespace

std::unique_ptr<Plan> make_matmul_plan(Device& device, const tenon_problem& problem) {
  const tenon_dtype dtype = problem.layouts[0].dtype;
  const tenon_dtype result = problem.layouts[problem.layout_count - 1].dtype;
  const std::optional<GemmShape> shape = plugin::is_float(dtype) ? as_gemm(problem) : std::nullopt;
  if (!shape) return make_generated_plan(device, problem);

  // When an epilogue is declined, the core asks for the plain product and follows it with a map.
  const bool has_epilogue = problem.formula != nullptr;
  const std::optional<Addends> addends =
      has_epilogue ? as_addends(*problem.formula, *shape) : Addends();
  if (!addends || (has_epilogue && result != dtype)) return nullptr;
  if (result == dtype || result == plugin::value_type(dtype)) {
    auto plan = std::make_unique<BlasPlan>(device, problem, *shape, *addends);
    if (plan->has_algorithm()) return plan;
  }
  return has_epilogue ? nullptr : make_generated_plan(device, problem);
}

}  // namespace tenon::cuda
