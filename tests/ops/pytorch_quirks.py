"""Where PyTorch is no reference for a variation of an operator's samples, and why.

Each key is a pattern for operators' names. Tenon still makes these calls, and must not crash.
"""

import variations

FACTORIZATIONS = {
    "linalg_(lu|ldl|cholesky|qr|eig|solve|tensor|inv|pinv|lstsq|polar|slogdet|matrix_(rank|sqrth))"
    "|cholesky_|_solve|_lu_|linalg_det|geqrf|ormqr": (
        "How far it spreads, and whether an iteration then fails, depends on the LAPACK."
    ),
}

WHEN_EMPTY = {
    "linalg_lstsq": "With no columns, gels gives residuals of 0, and the other drivers |b|^2.",
    "learnable.*backward": "It returns the scale itself as the scale's gradient.",
    "_grouped_mm": "With no groups, its result is uninitialised.",
    "margin_loss|::set_": "Its result is uninitialised.",
    "pad1d_backward|_batch_norm_impl_index": "It takes empty operands; its public form doesn't.",
    "::_version": "The harness's own writes count.",
    "_reshape_alias": "It doesn't check that the view lies within the storage.",
    "conv": "With no input channels, its result has no output channels either.",
    "index_add": "It doesn't check the indices into an empty axis.",
    "native_dropout": "Its empty mask isn't bool.",
    "pixel_unshuffle|addmv|attention": "It gives an empty result of the wrong shape, or zeros.",
    "cross_entropy_loss": "Over no classes it gives NaN, where the empty sums are 0.",
}
UNREACHABLE = "In its table of paths, which isn't public, it leaves unreachable states at -inf."

QUIRKS = {
    variations.channels_last: {
        "flash_attention_for_cpu": "It misreads a strided last axis.",
        "adaptive_avg_pool3d_backward.grad_input": "It writes as if that were contiguous.",
    },
    variations.empty_batch: WHEN_EMPTY,
    variations.empty_inner_axis: WHEN_EMPTY,
    variations.long_axis: {"_fused_rms_norm": "It doesn't check `normalized_shape`."},
    variations.wide_integers: {
        "fft_": "As floats they cancel, and leave only rounding errors.",
        "polygamma|airy|zeta": "At such sizes it misses poles, loses the phase, or gives NaN.",
    },
    variations.one_nan: {
        **FACTORIZATIONS,
        "_dirichlet_grad|_gamma_grad": "It gives 0 for some arguments that aren't finite.",
        "::_ctc_loss": UNREACHABLE,
        "cdist|pdist": "With an infinite p it skips a NaN difference.",
        "::mode": "Its sort has no place for NaN, so the answer depends on where one is.",
        "conv": "Whether a NaN weight meets the padding's zeros depends on the algorithm.",
        "flash_attention_for_cpu": "It takes a row of NaN scores for a masked one.",
    },
    variations.one_infinity: {
        **FACTORIZATIONS,
        "::bilinear": "Whether infinities cancel depends on which input is multiplied first.",
        "_dirichlet_grad|_gamma_grad": "It gives 0 for some arguments that aren't finite.",
        "quantize.*per_channel": "It converts the infinity to an integer before it clamps.",
        "::_ctc_loss": UNREACHABLE,
        "_fused_adam|multi_margin_loss": "Where inf - inf arises depends on the algebra.",
        "fft_.*fft|_fft_|stft": "Which terms are infinite and which NaN depends on the factoring.",
        "binary_cross_entropy": "An infinite target is no probability.",
    },
}
