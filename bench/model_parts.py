"""The parts of the benchmark that run exported models, and their options."""

import os
from argparse import ArgumentParser, Namespace

import tenon
from report import Table

PARTS = ["models", "bfloat16", "first-result", "lengths", "generate"]
NAMES = [
    *("minilm", "distilgpt2", "resnet50", "vit", "llama"),
    *("t5", "whisper", "wav2vec2", "convnext", "mobilenet", "regnet"),
    *("swin", "efficientnet", "segformer", "poolformer", "deberta"),
]


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("models")
    group.add_argument("--models", nargs="+", choices=NAMES, default=NAMES)
    group.add_argument("--batches", nargs="+", type=int, default=[1, 8])
    group.add_argument(
        "--peers",
        nargs="*",
        choices=["onnxruntime", "compile"],
        default=["onnxruntime", "compile"],
        help="beside eager mode, in float32; each takes minutes to prepare the first time",
    )


def measure(options: Namespace) -> list[Table]:
    if not set(PARTS) & set(options.parts):
        return []
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # These take seconds to import.
    import changing_shapes
    import first_result
    import models
    import torch

    torch.set_num_threads(options.threads)
    tenon.set_thread_count(options.threads)
    options.exports = options.exports or options.build / "bench/exports"
    tables = []
    for part, dtype in ("models", torch.float32), ("bfloat16", torch.bfloat16):
        if part in options.parts:
            tables += models.measure(options, dtype)
    if "first-result" in options.parts:
        tables += first_result.measure(options)
    if "lengths" in options.parts:
        tables += changing_shapes.measure_lengths(options)
    if "generate" in options.parts:
        tables += changing_shapes.measure_generating(options)
    return tables
