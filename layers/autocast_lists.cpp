// PyTorch's documented lists, by function or schema. Composites that PyTorch only converts through
// their parts are listed by the effect that this has.
#include "autocast_lists.h"

#include <ranges>
#include <unordered_map>

namespace tenon {
namespace {

struct Category {
  Precision precision;
  std::string_view functions;
};

constexpr std::array kEverywhere{
    Category{Precision::AsGiven, "fake_quantize_per_tensor_affine.tensor_qparams"},
    Category{Precision::OfParts, "corrcoef cov inner linalg_matrix_power linalg_pinv"},
    Category{Precision::Lower,
             "_convolution.deprecated addbmm addmm affine_grid_generator baddbmm bmm conv1d conv2d "
             "conv3d conv_tbc conv_transpose1d "
             "conv_transpose2d conv_transpose3d linalg_vecdot linear matmul mm prelu "
             "rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention"},
    Category{Precision::Float32,
             "binary_cross_entropy binary_cross_entropy_with_logits cdist cosine_embedding_loss "
             "cross_entropy_loss hinge_embedding_loss huber_loss kl_div l1_loss "
             "linalg_matrix_sqrth margin_ranking_loss mse_loss multi_margin_loss "
             "multilabel_margin_loss nll_loss nll_loss2d nll_loss_nd poisson_nll_loss prod "
             "smooth_l1_loss soft_margin_loss triplet_margin_loss"},
};

constexpr std::array kOnCpu{
    Category{Precision::Lower,
             "_addmm_activation _foreach_mm _native_multi_head_attention "
             "affine_grid_generator_backward"},
    Category{
        Precision::Float32,
        "_grid_sampler_2d_cpu_fallback _lu_with_info adaptive_avg_pool3d adaptive_max_pool3d "
        "avg_pool3d cholesky cholesky_inverse cholesky_solve ctc_loss "
        "fake_quantize_per_tensor_affine fft_fft fft_fft2 fft_fftn fft_hfft fft_ifft "
        "fft_ifft2 fft_ifftn fft_ihfft fft_irfft fft_irfft2 fft_irfftn fft_rfft fft_rfft2 "
        "fft_rfftn fractional_max_pool2d fractional_max_pool3d geqrf grid_sampler "
        "grid_sampler_2d grid_sampler_3d inverse linalg_cholesky linalg_cholesky_ex "
        "linalg_cond linalg_eig linalg_eigh linalg_eigvals linalg_eigvalsh "
        "linalg_householder_product linalg_inv linalg_inv_ex linalg_lstsq linalg_matrix_rank "
        "linalg_qr linalg_solve linalg_svd linalg_svdvals linalg_tensorinv "
        "linalg_tensorsolve lu_solve max_pool3d max_unpool2d max_unpool3d "
        "multilabel_margin_loss_forward nanquantile orgqr ormqr pinverse polar qr quantile "
        "reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d "
        "replication_pad3d stft svd trace triangular_solve view_as_complex view_as_complex_copy"},
    Category{Precision::Widest, "cat index_copy stack"},
    Category{Precision::OfFirst, "_trilinear"},
    Category{Precision::OfSecond, "gru_cell lstm_cell"},
    Category{Precision::OfParts, "_pad_enum chain_matmul einsum linalg_multi_dot pad tensordot"},
};

constexpr std::array kOnAccelerators{
    Category{Precision::Lower,
             "_convolution _scaled_dot_product_flash_attention _thnn_fused_gru_cell "
             "_thnn_fused_lstm_cell addmv "
             "addr chain_matmul convolution einsum gru gru_cell linalg_multi_dot lstm lstm_cell mv "
             "rnn_relu rnn_tanh"},
    Category{Precision::Float32,
             "_upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d "
             "_upsample_nearest_exact2d _upsample_nearest_exact3d acos asin cosh "
             "cosine_similarity cumprod cumsum dist erfinv exp expm1 frobenius_norm group_norm "
             "layer_norm linalg_matrix_norm linalg_norm linalg_vector_norm log log10 log1p log2 "
             "log_softmax logsumexp native_layer_norm norm nuclear_norm pdist pow reciprocal "
             "renorm rms_norm rsqrt sinh softmax softplus sum tan upsample_bicubic2d "
             "upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d "
             "upsample_nearest3d upsample_trilinear3d"},
    Category{Precision::Widest,
             "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add "
             "tensordot vdot"},
};

using Table = std::unordered_map<std::string_view, Precision>;

// Never destroyed, so that the destructors of statics can call operators.
const Table& table_with(Span<Category> own) {
  Table table;
  for (const Span<Category> categories : {Span<Category>(kEverywhere), own}) {
    for (const auto& [precision, functions] : categories) {
      for (const auto name : std::views::split(functions, ' ')) {
        table[std::string_view(name.begin(), name.end())] = precision;
      }
    }
  }
  return *new Table(std::move(table));
}

}  // namespace

Precision precision_of(const Operator& op, AutocastList list) {
  static const Table& on_cpu = table_with(kOnCpu);
  static const Table& on_accelerators = table_with(kOnAccelerators);
  constexpr std::string_view kNamespace = "aten::";
  const std::string_view name = op.name();
  if (written_arguments(*op.schema) != 0 || !name.starts_with(kNamespace))
    return Precision::AsGiven;
  const Table& table = list == AutocastList::Cpu ? on_cpu : on_accelerators;
  for (const std::string_view key : {name.substr(kNamespace.size()), op.schema->function()}) {
    if (const auto found = table.find(key); found != table.end()) return found->second;
  }
  return op.form == Form::Alias ? precision_of(*op.base, list) : Precision::AsGiven;
}

}  // namespace tenon
