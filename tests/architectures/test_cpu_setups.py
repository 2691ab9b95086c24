"""The CPU without oneDNN, and with fewer cores than the machine has."""

import os
import re
import subprocess
from pathlib import Path

import hugging_face
import pytest
import tenon
import torch
from safetensors.torch import load_file, save_file
from test_architectures import ERROR_LIMIT, exported, seeded

TENON = Path(tenon.__file__).parents[3] / "cli/tenon"


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama", "resnet", "vit"])
def test_matches_pytorch_without_onednn(architecture, tmp_path):
    model, given, saved = (tmp_path / name for name in ("m.pt2", "in.safetensors", "out"))
    torch.export.save(exported(architecture, hugging_face.export), model)
    inputs = hugging_face.make_inputs(seeded(architecture), 3, 12, 1)
    save_file(inputs, given)
    report = subprocess.check_output(
        [
            TENON,
            "run",
            model,
            "--input",
            given,
            "--output",
            f"{saved}.safetensors",
            "--repeat",
            "1",
        ],
        env=os.environ | {"TENON_SKIP_PLUGINS": "onednn"},
        text=True,
    )
    assert re.search(r"served by +cpu \(\d+\)\n", report)
    outputs = [value for _, value in sorted(load_file(f"{saved}.safetensors").items())]
    expected = seeded(architecture)(**inputs).to_tuple()
    assert hugging_face.relative_error(outputs, expected) < ERROR_LIMIT


def threads_under(*launcher):
    listing = subprocess.check_output([*launcher, TENON, "backends"], text=True)
    return int(re.search(r"(\d+) threads?\b", listing)[1])


def test_the_thread_count_follows_affinity():
    assert threads_under("taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))) == 1


@pytest.mark.parametrize(("quota", "cores"), [(50_000, 1), (150_000, 2), (-1, 4096)])
def test_the_thread_count_follows_a_quota(quota, cores):
    private_mounts = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private_mounts, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user can't make a mount namespace")
    # Stand-ins for both versions of cgroups, which only the child sees.
    script = f"""set -e
        mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir cpu
        if grep -q ^0:: /proc/self/cgroup; then echo {quota if quota > 0 else "max"} 100000 >cpu.max
        else echo {quota} >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us; fi
        exec "$@" """
    expected = min(cores, len(os.sched_getaffinity(0)))
    assert threads_under(*private_mounts, "sh", "-c", script, "sh") == expected


@pytest.mark.skipif(
    not (TENON.parents[1] / "backends/libtenon_onednn.so").exists(), reason="it wasn't built"
)
@pytest.mark.parametrize(
    ("operator", "opened"), [("aten::rel[u]", False), ("aten::convolutio[n]", True)]
)
def test_onednn_is_opened_by_the_first_work_for_it(operator, opened):
    done = subprocess.run(
        [TENON, "ops", operator],
        env=os.environ | {"TENON_LOG": "info"},
        capture_output=True,
        text=True,
    )
    assert "loaded cpu" in done.stderr
    assert ("loaded onednn" in done.stderr) == opened
