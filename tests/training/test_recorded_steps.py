"""Whole training steps under tenon.compile, and the C++ example."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tenon
import torch
import training
import training_models
from safetensors.torch import load_file
from tenon._native import testing
from torch import nn

BUILD = Path(tenon.__file__).parents[3]
DIGITS = Path(__file__).parents[2] / "examples/digits"


@pytest.mark.parametrize(
    "case",
    [
        lambda: training_models.resnet(batch=4, width=4, side=8, depth=1),
        lambda: training_models.transformer(batch=2, width=16, tokens=6, depth=1),
    ],
    ids=["resnet", "transformer"],
)
def test_steps_follow_pytorch(case):
    torch.manual_seed(0)
    network, make_batch = case()
    ours = training.recorded_step(network, make_batch())
    theirs = training.pytorch_step(network, network)
    for batch in [make_batch() for _ in range(20)]:
        assert ours(*batch) == pytest.approx(theirs(*batch), rel=1e-3)


def test_masks_and_rates_change_on_each_replay():
    weight = tenon.from_dlpack(torch.zeros(64))
    weight.requires_grad = True

    @tenon.compile
    def step(rate):
        loss = tenon.call("aten::sum", tenon.call("aten::dropout", weight, 0.5, True))
        (mask,) = tenon.grad(loss, weight)
        with tenon.no_grad():
            tenon.call("aten::addcmul_", weight, mask, rate)
        return [mask]

    rates = torch.tensor([[1.0], [10.0], [100.0]])
    masks = torch.stack([torch.from_dlpack(*step(rate.clone())) for rate in rates])
    assert len(masks.unique(dim=0)) == 3 and step.statistics["recordings"] == 1
    assert torch.equal(torch.from_dlpack(weight), (masks * rates).sum(0))


def test_memory_is_flat():
    def resident_pages():
        return int(Path("/proc/self/statm").read_text().split()[1])

    weight, x = tenon.from_dlpack(torch.randn(8, 8)), tenon.from_dlpack(torch.randn(4, 8))
    weight.requires_grad = True

    def step():
        tenon.call(
            "aten::mean", tenon.call("aten::tanh", tenon.call("aten::mm", x, weight))
        ).backward()
        with tenon.no_grad():
            tenon.call("aten::sub_.Tensor", weight, weight.grad, alpha=0.01)
        weight.grad = None
        return []

    for run in (step, tenon.compile(step)):
        for _ in range(100):
            run()
        live, pages = testing.live_bytes("cpu"), resident_pages()
        for _ in range(10_000):
            run()
        assert testing.live_bytes("cpu") == live
        assert resident_pages() - pages < 64  # A leak of 32 bytes a step would be more.


@pytest.mark.parametrize("where", ["cpu", "opencl"])
def test_digits_example(where, tmp_path):
    if not (BUILD / f"backends/libtenon_{where}.so").exists():
        pytest.skip("that plugin isn't built")
    cache = BUILD / "tests/opencl/cache"
    printed = subprocess.run(
        [BUILD / "examples/cpp/train_digits", DIGITS, where, tmp_path / "weights.safetensors"],
        env=os.environ | {"TENON_CACHE_DIR": str(cache), "POCL_CACHE_DIR": str(cache / "pocl")},
        check=True,
        capture_output=True,
        text=True,
    ).stdout
    right = int(re.search(r"(\d+) of 360", printed)[1])
    assert right >= 0.97 * 360

    network = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(512, 10),
    ).eval()
    network.load_state_dict(load_file(tmp_path / "weights.safetensors"))
    images, labels = (torch.from_numpy(np.load(DIGITS / f"{x}.npy")) for x in ("images", "labels"))
    assert (network(images[:, None] / 16).argmax(1) == labels).sum() == right
