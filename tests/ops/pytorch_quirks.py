"""Where PyTorch is no reference for a variation of an operator's samples, and why.

Each key is a pattern for operators' names. Tenon still makes these calls, and must not crash.
"""

import variations

WHEN_EMPTY = {
    "_grouped_mm": "With no groups, its result is uninitialised.",
    "::_version": "The harness's own writes count.",
    "_reshape_alias": "It doesn't check that the view lies within the storage.",
    "conv": "With no input channels, its result has no output channels either.",
    "index_add": "It doesn't check the indices into an empty axis.",
    "native_dropout": "Its empty mask isn't bool.",
    "pixel_unshuffle|addmv|attention": "It gives an empty result of the wrong shape, or zeros.",
    "cross_entropy_loss": "Over no classes it gives NaN, where the empty sums are 0.",
}

QUIRKS = {
    variations.channels_last: {"flash_attention_for_cpu": "It misreads a strided last axis."},
    variations.empty_batch: WHEN_EMPTY,
    variations.empty_inner_axis: WHEN_EMPTY,
    variations.one_nan: {
        "conv": "Whether a NaN weight meets the padding's zeros depends on the algorithm.",
        "flash_attention_for_cpu": "It takes a row of NaN scores for a masked one.",
    },
    variations.one_infinity: {
        "binary_cross_entropy": "An infinite target is no probability.",
    },
}
