// Multiplies float32 matrices on the host, as cublasLt.h describes. It has no algorithm for others.
#include <cublasLt.h>

#include <cstring>

#include "fake.hpp"

namespace {

struct Operation {
  int32_t transpose_a = CUBLAS_OP_N;
  int32_t transpose_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const float* bias = nullptr;
};

struct Layout {
  cudaDataType type;
  int64_t rows, columns, leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  int64_t place(int64_t matrix, int64_t row, int64_t column,
                int32_t transpose = CUBLAS_OP_N) const {
    if (transpose == CUBLAS_OP_T) return place(matrix, column, row);
    return matrix * batch_stride + column * leading + row;
  }
};

Operation& from(cublasLtMatmulDesc_t handle) { return *reinterpret_cast<Operation*>(handle); }
Layout& from(cublasLtMatrixLayout_t handle) { return *reinterpret_cast<Layout*>(handle); }

cublasStatus_t valid_if(bool condition) {
  return condition ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

template <class Value>
cublasStatus_t assign(Value& value, const void* bytes, size_t size) {
  if (size == sizeof(Value)) std::memcpy(static_cast<void*>(&value), bytes, size);
  return valid_if(size == sizeof(Value));
}

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "fake error"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* /*handle*/) {
  return valid_if(fake_cuda::current_context() != nullptr);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  *handle = reinterpret_cast<cublasLtMatmulDesc_t>(new Operation);
  return valid_if(compute == (scale == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F));
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) {
  delete &from(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t size) {
  switch (name) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return assign(from(handle).transpose_a, value, size);
    case CUBLASLT_MATMUL_DESC_TRANSB: return assign(from(handle).transpose_b, value, size);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return assign(from(handle).epilogue, value, size);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return assign(from(handle).bias, value, size);
    default: return CUBLAS_STATUS_INVALID_VALUE;
  }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  *handle = reinterpret_cast<cublasLtMatrixLayout_t>(
      new Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
  return valid_if(leading >= from(*handle).rows);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) {
  delete &from(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t size) {
  switch (name) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return assign(from(handle).batch, value, size);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
      return assign(from(handle).batch_stride, value, size);
    default: return CUBLAS_STATUS_INVALID_VALUE;
  }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* handle) {
  *handle = new cublasLtMatmulPreferenceOpaque_t;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t /*handle*/,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* /*value*/, size_t size) {
  return valid_if(size == (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? 8 : 4));
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* found) {
  if (from(a).type != CUDA_R_32F) return CUBLAS_STATUS_NOT_SUPPORTED;
  *results = {};
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t handle, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t*, void*,
                              size_t, cudaStream_t stream) {
  const auto floats = [](const void* address) { return static_cast<const float*>(address); };
  const Operation& operation = from(handle);
  const Layout& left = from(a_layout);
  const Layout& right = from(b_layout);
  const Layout& result = from(d_layout);
  const int64_t depth = operation.transpose_a == CUBLAS_OP_T ? left.rows : left.columns;
  const Layout& addend = from(c_layout);
  const auto work = [=, factor = *floats(beta)] {
    for (int64_t matrix = 0; matrix < result.batch; ++matrix) {
      for (int64_t row = 0; row < result.rows; ++row) {
        for (int64_t column = 0; column < result.columns; ++column) {
          float sum = operation.epilogue == CUBLASLT_EPILOGUE_BIAS ? operation.bias[row] : 0;
          if (factor != 0) sum += factor * floats(c)[addend.place(matrix, row, column)];
          for (int64_t k = 0; k < depth; ++k) {
            sum += floats(a)[left.place(matrix, row, k, operation.transpose_a)] *
                   floats(b)[right.place(matrix, k, column, operation.transpose_b)];
          }
          static_cast<float*>(d)[result.place(matrix, row, column)] = sum;
        }
      }
    }
  };
  ++fake_cuda::state().blas_calls;
  return valid_if(*floats(alpha) == 1 && left.batch == result.batch &&
                  right.batch == result.batch && left.rows * left.columns == result.rows * depth &&
                  right.rows * right.columns == result.columns * depth &&
                  fake_cuda::enqueue(stream, work));
}
