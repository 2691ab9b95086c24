#include "lapack.hpp"

namespace tenon::cuda {
namespace {

constexpr std::array<tenon_dtype, 4> kDtypes{TENON_FLOAT32, TENON_FLOAT64, TENON_COMPLEX64,
                                             TENON_COMPLEX128};

size_t number_of(tenon_dtype dtype) { return std::ranges::find(kDtypes, dtype) - kDtypes.begin(); }

template <class Handle>
struct Session {
  std::mutex mutex;
  Handle handle = nullptr;
};

template <class Handle>
Lease<Handle> lease(Device& device, CUstream stream, const auto& create, const auto& set_stream) {
  auto& session = per_device<Session<Handle>>(device);
  Lease<Handle> held{std::unique_lock(session.mutex), session.handle};
  if (held.handle == nullptr) create(&held.handle);
  session.handle = held.handle;
  set_stream(held.handle, stream);
  return held;
}

}  // namespace

template <>
void check(cusolverStatus_t status, const char* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  throw Failure(
      status == CUSOLVER_STATUS_ALLOC_FAILED ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_DEVICE,
      std::string("cuda: ") + call + " failed with cuSOLVER error " + std::to_string(status));
}

const Solver& Solver::of(tenon_dtype dtype) {
  static const auto* const library =
      new Library("libcusolver.so." + std::to_string(CUSOLVER_VER_MAJOR), "cuSOLVER");
  static const auto* const all = new std::array<Solver, 4>{{{*library, "cusolverDnS", false},
                                                            {*library, "cusolverDnD", false},
                                                            {*library, "cusolverDnC", true},
                                                            {*library, "cusolverDnZ", true}}};
  return all->at(number_of(dtype));
}

const DenseBlas& DenseBlas::of(tenon_dtype dtype) {
  static const auto* const library =
      new Library("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR), "cuBLAS");
  static const auto* const all = new std::array<DenseBlas, 4>{
      {{*library, "cublasS"}, {*library, "cublasD"}, {*library, "cublasC"}, {*library, "cublasZ"}}};
  return all->at(number_of(dtype));
}

Lease<cusolverDnHandle_t> lease_solver(Device& device, CUstream stream) {
  const Solver& api = Solver::of(TENON_FLOAT32);
  return lease<cusolverDnHandle_t>(device, stream, api.cusolverDnCreate, api.cusolverDnSetStream);
}

Lease<cublasHandle_t> lease_blas(Device& device, CUstream stream) {
  const DenseBlas& api = DenseBlas::of(TENON_FLOAT32);
  return lease<cublasHandle_t>(device, stream, api.cublasCreate, api.cublasSetStream);
}

}  // namespace tenon::cuda
