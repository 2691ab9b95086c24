"""Conformance and models on a real device. `pytest tests/ops --device cuda` tries each operator."""

import subprocess

import pytest


def test_conformance(gpu, build):
    subprocess.run([build / "cli/tenon", "check", gpu], check=True)


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama", "resnet", "vit"])
def test_model_matches_cpu(architecture, gpu, build, tmp_path):
    from device_comparison import assert_matches_cpu

    assert_matches_cpu(architecture, gpu, build, tmp_path)
