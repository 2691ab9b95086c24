"""Makes memory-bound calls on cuda:0, and moves the kernels of each to a folder of its name."""

import os
import shutil
import sys
from pathlib import Path

import tenon

SIDE = 2048


def calls(dtype):
    def empty(*sizes, dtype=dtype):
        return tenon.call("aten::empty.memory_format", sizes, dtype=dtype, device="cuda:0")

    x, row, images = empty(SIDE, 8192), empty(8192), empty(16, 64, 128, 128)
    return {
        "add": ("add.Tensor", x, x),
        "bias_add": ("add.Tensor", x, row),
        "transpose": ("contiguous", tenon.call("aten::t", x)),
        "gelu": ("gelu", x),
        "sum_0": ("sum.dim_IntList", x, [0]),
        "sum_1": ("sum.dim_IntList", x, [1]),
        "var": ("var.correction", x, [1]),
        "argmax": ("argmax", x, 1),
        "softmax": ("softmax.int", x, 1),
        "logsumexp": ("logsumexp", x, [1]),
        "layer_norm": ("layer_norm", x, [8192], row, row),
        "cumsum": ("cumsum", x, 1),
        "index_select": ("index_select", x, 0, empty(SIDE, dtype="int64")),
        "max_pool": ("max_pool2d", images, [2, 2]),
        "bilinear": ("upsample_bilinear2d", images, [256, 256], False),
        "reflect_pad": ("reflection_pad2d", images, [1, 1, 1, 1]),
        "group_norm": ("group_norm", images, 32),
        "topk": ("topk", x, 16),
    }


def main(dtype, *names):
    cache = Path(os.environ["TENON_CACHE_DIR"])
    for name, (schema, *arguments) in calls(dtype).items():
        if not names or name in names:
            tenon.call(f"aten::{schema}", *arguments)
            shutil.move(cache / "cuda", cache / name)


if __name__ == "__main__":
    main(*sys.argv[1:])
