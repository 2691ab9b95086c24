"""The plugin explains itself, and NVRTC compiles the operators' kernels."""

import contextlib
import ctypes
import json
import subprocess
import sys
from pathlib import Path

import pytest

FILL = 'import tenon; tenon.call("aten::full", [3], 1.5, device="cuda")'


def listing(build, environment=None):
    command = [build / "cli/tenon", "backends", "--json"]
    plugins = json.loads(subprocess.check_output(command, env=environment))
    return next(plugin for plugin in plugins if plugin["name"] == "cuda")


def log_of(arguments, environment):
    environment = environment | {"TENON_LOG": "debug"}
    command = [sys.executable, *arguments]
    process = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 0, process.stderr[-4000:]
    return process.stderr


@pytest.mark.parametrize(
    ("file", "exports"),
    [
        ("libtenon_cuda.so", ["tenon_plugin_init"]),
        ("cuda/libtenon-cub.so", ["tenon_cub_error_text", "tenon_cub_sort"]),
    ],
)
def test_links_none_of_nvidias_libraries_and_exports_only_its_entries(file, exports, build):
    path = build / "backends" / file
    libraries = subprocess.check_output(["ldd", path], text=True)
    assert "libc.so" in libraries
    assert not any(name in libraries for name in ("libcu", "libnv", "libtenon-cub"))
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    assert [line.split()[-1] for line in symbols.splitlines()] == exports


def test_no_driver(build):
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("this machine has a driver")
    assert "no NVIDIA driver was found" in listing(build)["problem"]


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("FAKE_CUDA_VERSION", "12040", "too old: it supports CUDA 12.4"),
        ("FAKE_CUDA_INIT_STATUS", "100", "no CUDA device was found"),
        ("FAKE_CUDA_INIT_STATUS", "34", "stub"),
        ("FAKE_CUDA_INIT_STATUS", "3", "after fork"),
        ("FAKE_CUDA_INIT_STATUS", "803", "cuInit failed: fake error (CUDA error 803)"),
    ],
)
def test_a_driver_that_does_not_start(variable, value, reason, build, fake_driver):
    assert reason in listing(build, fake_driver | {variable: value})["problem"]


def test_lists_devices(build, fake_driver):
    devices = listing(build, fake_driver)["devices"]
    assert [device["name"] for device in devices] == ["cuda:0", "cuda:1"]


def test_dlpack_follows_the_stream_rules(fake_driver):
    tests = Path(__file__).with_name("exchange_on_the_stand_in.py")
    environment = fake_driver | {"FAKE_CUDA_LAZY": "1"}
    subprocess.run([sys.executable, "-m", "pytest", tests], env=environment, check=True)


def test_a_device_passes_the_checks_that_need_no_kernel(build, fake_driver):
    command = [build / "cli/tenon", "check", "cuda", "--filter", "device"]
    subprocess.run(command, env=fake_driver | {"FAKE_CUDA_LAZY": "1"}, check=True)


def test_a_model_is_replayed_as_a_graph(build, fake_driver):
    digits = Path(__file__).parents[2] / "examples/digits"
    script = (
        f"import tenon; model = tenon.load_model('{digits}/digits.pt2', 'cuda')\n"
        "x = tenon.call('aten::zeros', [2, 8, 8], device='cuda')\n"
        "for _ in range(4): model(x)\n"
        "import os; os._exit(0)"  # As main.cpp does, with cuDNN's stand-in loaded.
    )
    log = log_of(["-c", script], fake_driver)
    assert "as a graph on cuda:0" in log and "capture failed" not in log


def test_a_cached_kernel_opens_no_library(fake_driver, tmp_path):
    environment = fake_driver | {"TENON_CACHE_DIR": str(tmp_path)}
    script = FILL + '; import sys; print(open("/proc/self/maps").read(), file=sys.stderr)'
    first, second = (log_of(["-c", script], environment) for _ in range(2))
    assert "compiled a kernel" in first and "libnvrtc" in first
    assert "loaded a cached kernel" in second and "libnvrtc" not in second
    assert "libcublasLt" not in first and "libcudnn" not in first
    assert "libtenon-cub" not in first


def test_a_long_sort_opens_the_real_cub_library_beside_the_plugin(build, fake_driver, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(build / "tests/cuda/fake/libcuda.so.1")
    path = fake_driver["LD_LIBRARY_PATH"].replace(f"{build}/tests/cuda/fake", str(tmp_path))
    keys = 'tenon.call("aten::empty.memory_format", [5000], device="cuda")'
    command = [sys.executable, "-c", f'import tenon; tenon.call("aten::sort", {keys})']
    environment = fake_driver | {"LD_LIBRARY_PATH": path}
    process = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True)
    # Its CUDA runtime refuses this driver.
    assert process.returncode == 1 and "cuda: tenon_cub_sort failed" in process.stderr


@pytest.mark.parametrize(
    ("device", "share", "least"),
    [("cuda:0", 1 / 12, 30), ("cuda:1", 1 / 50, 5)],
    ids=["sm_90", "sm_80"],
)
def test_sample_calls_compile(device, share, least, fake_driver):
    script = Path(__file__).with_name("compile_samples.py")
    log = log_of([script, device, str(share)], fake_driver)
    assert log.count("cuda: compiled a kernel") + log.count("cuda: loaded a cached") >= least
