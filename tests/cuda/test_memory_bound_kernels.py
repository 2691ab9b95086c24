"""The kernels of memory-bound operators move 16 bytes at a time, never divide in 64 bits, and
keep their values in registers."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import pytest

WIDE = r"\.global(\.nc)?\.(v4\.[ubf]32|v2\.[ub]64)"

# Whether each has wide loads, and wide stores.
FLOAT32 = {"transpose": (True, True), "sum_0": (True, False), "group_norm": (True, True)}
BFLOAT16 = {
    "bias_add": (True, True),
    "softmax": (True, True),
    "cumsum": (True, True),
    "index_select": (True, True),
    "max_pool": (False, False),
    "topk": (True, False),
}


def assemble(entry):
    """The PTX of a cache entry's source, and what the assembler says of it."""
    header, _, rest = entry.read_bytes().partition(b"\n")
    options, _, source = rest[: int(header.split()[0])].partition(b"\n")
    options = [*options.split()[1:], b"--ptxas-options=-v"]
    nvrtc = ctypes.CDLL("libnvrtc.so.13")
    program = ctypes.c_void_p()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None) == 0
    array = (ctypes.c_char_p * len(options))(*options)
    assert nvrtc.nvrtcCompileProgram(program, len(options), array) == 0

    def result(name):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{name}")(program, text)
        return text.value.decode()

    return result("PTX"), result("ProgramLog")


@pytest.mark.parametrize(("dtype", "cases"), [("float32", FLOAT32), ("bfloat16", BFLOAT16)])
def test_machine_code(dtype, cases, fake_driver, tmp_path):
    script = Path(__file__).with_name("memory_bound_calls.py")
    environment = fake_driver | {"TENON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, script, dtype, *cases], env=environment, check=True)
    for name, (has_loads, has_stores) in cases.items():
        (entry,) = (tmp_path / name).iterdir()
        ptx, log = assemble(entry)
        assert bool(re.search("ld" + WIDE, ptx)) == has_loads, name
        assert bool(re.search("st" + WIDE, ptx)) == has_stores, name
        assert not re.search(r"(div|rem)\.[us]64", ptx), name
        assert "0 bytes stack frame, 0 bytes spill stores" in re.findall(
            r"\d+ bytes stack.*stores", log
        ), name
