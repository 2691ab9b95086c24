// Fourier transforms through cuFFT, which doesn't scale them, so a map follows.
#include <cufftXt.h>

#include "copy_plan.hpp"

namespace tenon::cuda {

template <>
void check(cufftResult status, const char* call) {
  if (status == CUFFT_SUCCESS) return;
  throw Failure(
      status == CUFFT_ALLOC_FAILED ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_DEVICE,
      std::string("cuda: ") + call + " failed with cuFFT error " + std::to_string(status));
}

namespace {

struct Fft {
  Library library{"libcufft.so." + std::to_string(CUFFT_VER_MAJOR), "cuFFT"};
  TENON_CUDA_IMPORT(cufftCreate);
  TENON_CUDA_IMPORT(cufftDestroy);
  TENON_CUDA_IMPORT(cufftMakePlanMany64);
  TENON_CUDA_IMPORT(cufftSetAutoAllocation);
  TENON_CUDA_IMPORT(cufftSetStream);
  TENON_CUDA_IMPORT(cufftSetWorkArea);
  TENON_CUDA_IMPORT(cufftXtExec);
};

const Fft& fft() {
  static const auto* const api = new Fft;
  return *api;
}

constexpr int64_t kLongest = int64_t{1} << 26;  // A row's bytes then fit a two-dimensional fill.

bool is_complex(tenon_dtype dtype) { return dtype == TENON_COMPLEX64 || dtype == TENON_COMPLEX128; }

class FftPlan final : public Plan {
 public:
  FftPlan(Device& device, const tenon_problem& problem)
      : variant_(problem.variant),
        real_(problem.layouts[0].dtype == TENON_FLOAT32 ||
                      problem.layouts[0].dtype == TENON_COMPLEX64
                  ? TENON_FLOAT32
                  : TENON_FLOAT64),
        rows_(problem.layouts[0].sizes[0]),
        length_(std::max(problem.layouts[0].sizes[1], problem.layouts[1].sizes[1])),
        input_reals_(reals_in(problem.layouts[0])),
        output_reals_(reals_in(problem.layouts[1])),
        scale_(plugin::bits_from_real(problem.scale)),
        scaling_(problem.scale == 1 ? nullptr : make_copy_plan(device, real_, true)) {
    fft().cufftCreate(&handle_);
  }
  ~FftPlan() override {
    clean_up([this] { fft().cufftDestroy(handle_); });
  }

  // Whether cuFFT takes the sizes.
  bool make() {
    fft().cufftSetAutoAllocation(handle_, 0);
    long long length = length_;
    const cufftResult status = fft().cufftMakePlanMany64.unchecked(
        handle_, 1, &length, nullptr, 1, 0, nullptr, 1, 0, type(), rows_, &work_bytes_);
    if (status == CUFFT_INVALID_SIZE || status == CUFFT_NOT_SUPPORTED) return false;
    check(status, "cufftMakePlanMany64");
    return true;
  }

  size_t scratch_bytes() const override { return work_bytes_; }

  void run(Queue& queue, const tenon_launch& launch) override {
    const AlignedOperand output(queue, launch.operands[1], bytes(output_reals_));
    if (variant_ == TENON_FFT_REAL_INVERSE) {
      const Scratch terms(queue, bytes(input_reals_));
      copy_as_hermitian(queue, terms.address(), address_of(launch.operands[0]));
      transform(queue, handle_of(terms.address()), output.address(), launch.scratch);
    } else {
      const AlignedOperand input(queue, launch.operands[0], bytes(input_reals_));
      input.fetch();
      transform(queue, input.address(), output.address(), launch.scratch);
    }
    if (scaling_) scale(queue, output.address());
    output.put_back();
  }

 private:
  static int64_t reals_in(const tenon_layout& layout) {
    return layout.sizes[0] * layout.sizes[1] * (is_complex(layout.dtype) ? 2 : 1);
  }

  size_t bytes(int64_t reals) const { return reals * plugin::dtype_size(real_); }

  cufftType type() const {
    const bool is_single = real_ == TENON_FLOAT32;
    if (variant_ == TENON_FFT_REAL_FORWARD) return is_single ? CUFFT_R2C : CUFFT_D2Z;
    if (variant_ == TENON_FFT_REAL_INVERSE) return is_single ? CUFFT_C2R : CUFFT_Z2D;
    return is_single ? CUFFT_C2C : CUFFT_Z2Z;
  }

  // That transform overwrites its input, and is undefined unless these terms are real.
  void copy_as_hermitian(const Queue& queue, CUdeviceptr to, CUdeviceptr from) const {
    driver().cuMemcpyDtoDAsync(to, from, bytes(input_reals_), queue.handle());
    const auto make_real = [&](int64_t term) {
      driver().cuMemsetD2D32Async(to + bytes(2 * term + 1), bytes(input_reals_ / rows_), 0,
                                  bytes(1) / sizeof(uint32_t), rows_, queue.handle());
    };
    make_real(0);
    if (length_ % 2 == 0) make_real(length_ / 2);
  }

  void transform(const Queue& queue, void* input, void* output, void* work) {
    const bool is_forward = variant_ == TENON_FFT_FORWARD || variant_ == TENON_FFT_REAL_FORWARD;
    const std::scoped_lock lock(mutex_);
    fft().cufftSetStream(handle_, queue.handle());
    if (work_bytes_ != 0) fft().cufftSetWorkArea(handle_, work);
    fft().cufftXtExec(handle_, input, output, is_forward ? CUFFT_FORWARD : CUFFT_INVERSE);
  }

  void scale(Queue& queue, void* values) const {
    const int64_t stride = 1;
    const tenon_operand operands[] = {{values, 0, &stride}, {values, 0, &stride}};
    scaling_->run(queue, {.size = sizeof(tenon_launch),
                          .rank = 1,
                          .sizes = &output_reals_,
                          .operands = operands,
                          .parameters = &scale_});
  }

  int32_t variant_;
  tenon_dtype real_;
  int64_t rows_, length_, input_reals_, output_reals_;
  int64_t scale_;
  std::unique_ptr<Plan> scaling_;
  cufftHandle handle_ = 0;
  size_t work_bytes_ = 0;
  std::mutex mutex_;  // The stream and the work area are set on the plan itself.
};

}  // namespace

std::unique_ptr<Plan> make_fft_plan(Device& device, const tenon_problem& problem) {
  if (problem.variant < TENON_FFT_FORWARD || problem.variant > TENON_FFT_REAL_INVERSE ||
      problem.layouts[0].rank != 2) {
    return nullptr;
  }
  const int64_t length = std::max(problem.layouts[0].sizes[1], problem.layouts[1].sizes[1]);
  if (length < 2 || length > kLongest) return nullptr;
  auto plan = std::make_unique<FftPlan>(device, problem);
  if (!plan->make()) return nullptr;
  return plan;
}

}  // namespace tenon::cuda
