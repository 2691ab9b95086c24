"""Where an operator is held to less than the usual comparison with PyTorch, and why.

An entry names a schema, less `aten::`, or a function with all its overloads. It also covers the
forms derived from them.
"""

from dataclasses import dataclass

import torch

# (relative, absolute). Integers and bools are exact.
TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (8e-3, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-11, 1e-12),
}


@dataclass(frozen=True)
class Allowance:
    reason: str
    dtypes: tuple = ()  # The names of the dtypes under test that it is for; all if empty.
    tolerance: tuple | None = None
    # Any of "strides", "aliasing", "values", "meta", "layouts" (the repeats on strided operands),
    # "refusal" (Tenon may compute what PyTorch refuses), "acceptance" (it may refuse a dtype),
    # "gradients", "second gradients", and "PyTorch's gradients" (finite differences do instead).
    unchecked: tuple = ()


ALLOWANCES = {
    **dict.fromkeys(
        (
            f"{name}{end}"
            for name in (
                "_scaled_dot_product_cudnn_attention",
                "_scaled_dot_product_efficient_attention",
                "_scaled_dot_product_flash_attention",
            )
            for end in ("", "_backward")
        ),
        Allowance(
            "The reference is the mathematics; test_vendor.py has the layouts.",
            unchecked=("strides",),
        ),
    ),
    **dict.fromkeys(
        (
            f"_{name}_attention_{way}"
            for name in ("cudnn", "efficient", "flash")
            for way in ("forward", "backward")
        ),
        Allowance(
            "The reference is the mathematics; test_vendor.py has the layouts.",
            unchecked=("strides",),
        ),
    ),
    "_scaled_dot_product_flash_attention_for_cpu": Allowance(
        "PyTorch's kernel misreads an operand whose last axis isn't contiguous.",
        unchecked=("layouts",),
    ),
    "adaptive_avg_pool2d.out": Allowance(
        "PyTorch changes the strides of an out tensor that has the right sizes; ours keeps them.",
        unchecked=("strides",),
    ),
    **dict.fromkeys(
        (
            "_slow_conv2d_backward",
            "adaptive_max_pool3d_backward",
            "fractional_max_pool2d_backward",
            "fractional_max_pool3d_backward",
        ),
        Allowance("PyTorch misreads operands that aren't contiguous.", unchecked=("layouts",)),
    ),
    "_convolution_double_backward": Allowance(
        "PyTorch's gradient of the weight is a transposed view; ours is laid out as the weight is.",
        unchecked=("strides",),
    ),
    **dict.fromkeys(
        ("convolution_backward.out", "grid_sampler_2d_backward.out"),
        Allowance("PyTorch refuses a mask that leaves a result out.", unchecked=("refusal",)),
    ),
    **dict.fromkeys(
        (
            "_upsample_bicubic2d_aa",
            "_upsample_bilinear2d_aa",
            "_upsample_lanczos2d_aa",
            "upsample_bicubic2d",
        ),
        Allowance(
            "With a scale that leaves a size as it was, PyTorch's gradient isn't that of its "
            "result. test_resampling.py checks ours.",
            unchecked=("gradients",),
        ),
    ),
    "binary_cross_entropy.out": Allowance(
        "With a reduction, PyTorch leaves the first element's loss in `out`, or fails.",
        unchecked=("values", "refusal", "layouts"),
    ),
    **dict.fromkeys(
        (
            "special_airy_ai",
            "special_bessel_j0",
            "special_bessel_j1",
            "special_bessel_y0",
            "special_bessel_y1",
        ),
        Allowance(
            "PyTorch's float64 is good to about 1e-6; test_special.py holds ours to mpmath.",
            dtypes=("float64",),
            tolerance=(1e-11, 2e-6),
        ),
    ),
    **dict.fromkeys(
        ("polygamma", "polygamma_"),
        Allowance(
            "PyTorch's trigamma has about 9 digits, and finite poles; test_special.py uses mpmath.",
            dtypes=("float64",),
            tolerance=(1e-9, 1e-12),
            unchecked=("PyTorch's gradients",),
        ),
    ),
    "pow.Tensor_Tensor": Allowance(
        "It is exp(b log a), which magnifies the rounding of b log a by that product's size.",
        dtypes=("complex64",),
        tolerance=(5e-6, 1e-5),
    ),
    **dict.fromkeys(
        ("_dirichlet_grad", "_standard_gamma_grad"),
        Allowance(
            "PyTorch's are rough fits; test_distributions.py holds ours to mpmath.",
            tolerance=(2e-3, 1e-5),
            unchecked=("gradients",),  # Neither library has them.
        ),
    ),
    **dict.fromkeys(
        (
            "_fake_quantize_learnable_per_channel_affine_backward",
            "_fake_quantize_learnable_per_tensor_affine_backward",
        ),
        Allowance("We take every dtype that the forward operator does.", unchecked=("refusal",)),
    ),
    **dict.fromkeys(
        (
            "_fused_moving_avg_obs_fq_helper",
            "fused_moving_avg_obs_fake_quant",
            "rrelu_with_noise_functional",
        ),
        Allowance("PyTorch takes the state or the noise to be contiguous.", unchecked=("layouts",)),
    ),
    **dict.fromkeys(
        (
            "_fake_quantize_learnable_per_channel_affine",
            "_fake_quantize_learnable_per_tensor_affine",
            "_standard_gamma",
        ),
        Allowance(
            "The gradient is an estimator, not a slope; test_distributions.py checks it.",
            unchecked=("gradients",),
        ),
    ),
    "rrelu_with_noise.out": Allowance("PyTorch crashes on an empty `out`.", unchecked=("layouts",)),
    **dict.fromkeys(
        ("normal.Tensor_Tensor", "normal.Tensor_float", "normal.float_Tensor"),
        Allowance("As in PyTorch, a sample's gradient is taken to be 0.", unchecked=("gradients",)),
    ),
    **{
        name: Allowance(reason, unchecked=("PyTorch's gradients",))
        for reason, names in {
            "PyTorch's is that of the value before the call.": (
                "logical_and_",
                "logical_not_",
                "logical_or_",
                "logical_xor_",
            ),
            "PyTorch computes a factor in float32.": (
                "addcdiv",
                "hardsigmoid",
                "special_zeta.self_scalar",
            ),
            "At 0, PyTorch's takes the other slope from its own kernel's.": (
                "_prelu_kernel_backward",
            ),
            "PyTorch's is finite at the poles.": ("digamma",),
            "PyTorch's has the wrong sign for a negative magnitude.": ("polar",),
            "At 0, the sign of PyTorch's depends on the element's place.": ("logit",),
            "PyTorch's isn't conjugated.": ("silu_",),
        }.items()
        for name in names
    },
    "hardsigmoid_backward": Allowance(
        "PyTorch multiplies by float32's 1/6.", dtypes=("float64",), tolerance=(1e-7, 0)
    ),
    **dict.fromkeys(
        (
            "gru_cell",
            "_thnn_differentiable_gru_cell_backward",
            "_thnn_differentiable_lstm_cell_backward",
        ),
        Allowance(
            "PyTorch's results have their operands' strides; ours are contiguous.",
            unchecked=("strides",),
        ),
    ),
    **dict.fromkeys(
        (
            "mse_loss_backward",
            "smooth_l1_loss_backward",
            "soft_margin_loss",
            "soft_margin_loss_backward",
            "_scaled_dot_product_attention_math",
        ),
        Allowance(
            "They mean nothing for integers or complex numbers, which PyTorch lets through.",
            dtypes=("int64", "int32", "int16", "int8", "uint8", "bool", "complex64", "complex128"),
            unchecked=("acceptance",),
        ),
    ),
    **dict.fromkeys(
        (
            "native_batch_norm_backward.out",
            "native_group_norm_backward.out",
            "native_layer_norm_backward.out",
        ),
        Allowance(
            "PyTorch fails on a result that the mask leaves out; we leave its tensor alone.",
            unchecked=("refusal",),
        ),
    ),
    **dict.fromkeys(
        ("_fused_adagrad", "_fused_adam", "_fused_adamw", "_fused_sgd"),
        Allowance("The stand-in's results are contiguous.", unchecked=("strides",)),
    ),
    **dict.fromkeys(
        (
            "_amp_foreach_non_finite_check_and_unscale_",
            "_fused_adagrad_",
            "_fused_adam_",
            "_fused_adamw_",
            "_fused_sgd_",
        ),
        Allowance(
            "PyTorch's autograd overlooks these writes, so its gradients are wrong; ours refuses.",
            unchecked=("gradients",),
        ),
    ),
    **dict.fromkeys(
        (
            "_batch_norm_impl_index_backward",
            "batch_norm_backward",
            "native_batch_norm_backward",
            "native_layer_norm_backward",
        ),
        Allowance(
            "Their derivatives assume the statistics that the forward call saved, which a sample "
            "doesn't have. They are checked as that call's second derivatives.",
            unchecked=("gradients",),
        ),
    ),
    **dict.fromkeys(
        ("nll_loss2d_backward", "nll_loss_backward"),
        Allowance("PyTorch's ignores `total_weight`.", unchecked=("PyTorch's gradients",)),
    ),
    **dict.fromkeys(
        ("embedding_backward", "embedding_dense_backward"),
        Allowance(
            "With `scale_grad_by_freq`, PyTorch takes integers, and its derivative doesn't scale.",
            unchecked=("acceptance", "PyTorch's gradients"),
        ),
    ),
    **dict.fromkeys(
        ("_ctc_loss", "ctc_loss"),
        Allowance("It has no second derivative, as in PyTorch.", unchecked=("second gradients",)),
    ),
    "_scaled_dot_product_flash_attention_for_cpu_backward": Allowance(
        "OpInfo's scores are near 100, and exp magnifies their rounding: both sides are then "
        "about 2e-4 from the float64 result.",
        dtypes=("float32",),
        tolerance=(1e-5, 1e-4),
    ),
    "binary_cross_entropy_backward.grad_input": Allowance(
        "PyTorch doesn't resize an empty `grad_input`.", unchecked=("layouts",)
    ),
    "empty.out": Allowance(
        "PyTorch refuses a memory format beside `out`; we lay `out` out in it.",
        unchecked=("refusal",),
    ),
    "normal.Tensor_float_out": Allowance(
        "PyTorch fails to resize an empty `out` here, unlike everywhere else.",
        unchecked=("refusal",),
    ),
    "copy": Allowance(
        "PyTorch's result keeps the gaps between a sliced operand's elements; ours is dense.",
        unchecked=("strides",),
    ),
    **dict.fromkeys(
        (
            "reflection_pad2d.out",
            "reflection_pad3d.out",
            "replication_pad2d.out",
            "replication_pad3d.out",
            "reflection_pad2d_backward.grad_input",
            "replication_pad2d_backward.grad_input",
            "max_pool3d_with_indices_backward.grad_input",
            "max_unpool2d.out",
        ),
        Allowance(
            "PyTorch gives the caller's tensor new strides for a channels-last input; ours stay.",
            unchecked=("strides",),
        ),
    ),
    **dict.fromkeys(
        ("_lazy_clone", "diagonal_scatter", "select_scatter", "slice_scatter"),
        Allowance("As for copy: our result is dense.", unchecked=("strides",)),
    ),
    **dict.fromkeys(
        ("gather.out", "index_select.out"),
        Allowance(
            "As any out= form, these convert to `out`, and lay it out anew when they resize it.",
            unchecked=("refusal",),
        ),
    ),
    **dict.fromkeys(
        ("_to_cpu", "get_device"),
        Allowance(
            "The outcome depends on the device under test; test_views.py has each.",
            unchecked=("meta", "aliasing", "values", "layouts"),
        ),
    ),
    "block_diag.out": Allowance("With no tensors, the result is on cpu.", unchecked=("meta",)),
    "fill_diagonal_": Allowance(
        "PyTorch wraps rightly only in a contiguous matrix; test_views.py has another layout.",
        unchecked=("layouts",),
    ),
    **dict.fromkeys(
        ("index_reduce", "index_reduce_"),
        Allowance(
            "PyTorch needs include_self for these, and leaves a product's gradient unconjugated.",
            dtypes=("bool", "complex64", "complex128"),
            unchecked=("refusal", "PyTorch's gradients"),
        ),
    ),
    "scatter_reduce_": Allowance(
        "PyTorch leaves a product's gradient unconjugated.",
        dtypes=("complex128",),
        unchecked=("PyTorch's gradients",),
    ),
    **dict.fromkeys(
        ("_cummax_helper", "_cummin_helper"),
        Allowance(
            "PyTorch's autograd doesn't see that `values` is written.",
            unchecked=("PyTorch's gradients",),
        ),
    ),
    "cumprod_backward": Allowance(
        "When it is differentiated, PyTorch ignores `output` and computes it again from `input`.",
        unchecked=("PyTorch's gradients",),
    ),
    "cov": Allowance(
        "OpInfo gives it float32 weights, whose sum depends on the order at float32's precision.",
        dtypes=("complex128",),
        unchecked=("PyTorch's gradients",),
    ),
    "kthvalue.values": Allowance(
        "PyTorch refuses to write the values over the input.", unchecked=("refusal",)
    ),
    "as_strided_scatter": Allowance(
        "PyTorch gives a gradient to the elements of self that are replaced.",
        unchecked=("PyTorch's gradients",),
    ),
    **dict.fromkeys(
        (
            "_linalg_det",
            "_linalg_svd",
            "_linalg_solve_ex",
            "linalg_cholesky_ex",
            "linalg_cond",
            "linalg_ldl_factor_ex",
            "linalg_lu",
            "linalg_lu_factor_ex",
            "linalg_polar",
            "linalg_svdvals",
        ),
        Allowance(
            "PyTorch doesn't check an empty matrix's dtype.",
            dtypes=("int64", "int32", "int16", "int8", "uint8", "bool", "float16", "bfloat16"),
            unchecked=("acceptance",),
        ),
    ),
    **dict.fromkeys(
        ("_linalg_eigh", "linalg_eigh", "cholesky"),
        Allowance(
            "The gradient is for Hermitian changes, which test_linear_algebra.py makes. PyTorch "
            "doesn't check an empty matrix's dtype.",
            unchecked=("gradients", "acceptance"),
        ),
    ),
    **dict.fromkeys(
        (
            "_linalg_solve_ex.result",
            "linalg_solve_ex.out",
            "linalg_solve.out",
            "linalg_lu_solve.out",
        ),
        Allowance(
            "For XA = B, PyTorch makes `out` a lazy conjugate; ours holds the values.",
            dtypes=("complex64", "complex128"),
            unchecked=("aliasing",),
        ),
    ),
    "linalg_solve_triangular": Allowance(
        "For a matrix that is a lazy conjugate, PyTorch's result is row-major.",
        dtypes=("complex64", "complex128"),
        unchecked=("strides",),
    ),
    "linalg_matrix_exp": Allowance(
        "Where the result overflows to infinity, PyTorch's squarings in float16 make NaN.",
        dtypes=("float16",),
        unchecked=("values",),
    ),
    **dict.fromkeys(
        ("linalg_svd", "svd"),
        Allowance(
            "As in PyTorch, the arbitrary vectors of a full SVD have no gradient, though they do "
            "move. _linalg_svd and test_linear_algebra.py check the rest.",
            unchecked=("gradients",),
        ),
    ),
    "addbmm_": Allowance(
        "PyTorch overwrites a strided `self` that it grows before it has read it.",
        unchecked=("layouts",),
    ),
    "linalg_cond.p_str": Allowance(
        "An expanded matrix is singular, so its condition is infinite but for rounding.",
        unchecked=("layouts",),
    ),
    **dict.fromkeys(
        ("_int_mm", "_weight_int4pack_mm_for_cpu", "_weight_int8pack_mm"),
        Allowance("PyTorch misreads an expanded operand.", unchecked=("layouts",)),
    ),
    "_compute_linear_combination.out": Allowance(
        "PyTorch adds the result to what `out` held.", unchecked=("values", "layouts")
    ),
    **dict.fromkeys(
        ("linear_backward", "matmul_backward"),
        Allowance(
            "The reference is PyTorch's autograd, which takes no integers and has its own strides.",
            unchecked=("refusal", "strides"),
        ),
    ),
    "split_copy.Tensor_out": Allowance(
        "Unlike its other out= forms, PyTorch's doesn't resize empty tensors.",
        unchecked=("refusal",),
    ),
}


def entries_for(table, operator):
    """Yields the operator's entries, then those of the operators that it is derived from."""
    while operator is not None:
        name = operator.name.removeprefix("aten::")
        if found := table.get(name) or table.get(name.partition(".")[0]):
            yield found
        operator = operator.base


def allowance_for(operator, dtype):
    fitting = (x for x in entries_for(ALLOWANCES, operator) if not x.dtypes or dtype in x.dtypes)
    return next(fitting, Allowance("The usual comparison."))
