"""Reading .npy and safetensors files and writing safetensors, through `tenon run`."""

import json
import os
import resource
import stat

import numpy as np
import pytest
import torch
from pt2_files import Function, randn
from safetensors.torch import load_file, save_file

NUMPY_DTYPES = [
    "bool",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
]
OTHER_DTYPES = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]


def samples(dtypes):
    values = randn(2, 3, 4).abs() * 20
    tensors = {name: values.to(getattr(torch, name)) for name in dtypes}
    tensors["bool"] = values > 10
    tensors["complex64"] = torch.complex(values, -values)
    tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}
    return {f"x_{name}": tensor for name, tensor in tensors.items()}


def identity(export, tensors):
    return export(Function(lambda self, **inputs: list(inputs.values())), kwargs=tensors)


def assert_holds(path, tensors):
    expected = {f"output_{i}": tensor for i, tensor in enumerate(tensors.values())}
    torch.testing.assert_close(load_file(path), expected, rtol=0, atol=0)


@pytest.fixture(scope="module")
def numpy_identity(export):
    return identity(export, samples(NUMPY_DTYPES))


@pytest.mark.parametrize(
    ("version", "order", "byte_order"),
    [((1, 0), "C", "<"), ((1, 0), "F", "<"), ((2, 0), "C", ">"), ((3, 0), "F", ">")],
)
def test_npy(cli, numpy_identity, tmp_path, version, order, byte_order):
    tensors = samples(NUMPY_DTYPES)
    inputs = []
    for name, tensor in tensors.items():
        array = tensor.numpy()
        array = array.astype(array.dtype.newbyteorder(byte_order), order=order)
        with open(tmp_path / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
        inputs += ["--input", file.name]
    cli("run", numpy_identity, *inputs, "--output", tmp_path / "out")
    assert_holds(tmp_path / "out", tensors)


def test_safetensors(cli, export, tmp_path):
    tensors = samples(NUMPY_DTYPES + OTHER_DTYPES)
    save_file(tensors, tmp_path / "data", metadata={"note": "ignored"})
    cli(
        "run",
        identity(export, tensors),
        "--input",
        tmp_path / "data",
        "--output",
        tmp_path / "data",
    )
    assert_holds(tmp_path / "data", tensors)


def npy(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def array(descr="'<f4'", shape="(2,)", data=b""):
    return npy(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}", data)


def safetensors(data=bytes(8), names="x", **fields):
    entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | fields
    header = json.dumps(dict.fromkeys(names, entry))
    return len(header).to_bytes(8, "little") + header.encode() + data


BAD_FILES = [
    (array(data=bytes(7)), "truncated"),
    (array()[:20], "truncated"),
    (array(descr="'|O'"), "dtype '|O' is not supported"),
    (array(descr="[('a', '<f4')]"), "structured"),
    (array(shape=f"({2**40}, {2**40})"), "overflows"),
    (array(shape="(-2,)"), "negative"),
    (array(shape="(2, x)"), "not a tuple of sizes"),
    (array(shape=(1,) * 65), "rank is over the limit of 64"),
    (npy("{}"), "no 'descr'"),
    (b"\x93NUMPY\x04\x00", "version 4"),
    (safetensors(bytes(7)), "tensor 'x': the file is truncated"),
    (safetensors()[:20], "truncated"),
    (b"\xff" * 8 + b"{}", "truncated"),
    (safetensors(shape=[3]), "needs 12 bytes"),
    (safetensors(data_offsets=[-8, 0]), "truncated"),
    (safetensors(shape=[2**62]), "overflows"),
    (safetensors(shape=[1] * 64 + [2]), "rank is over the limit of 64"),
    (safetensors(names="xy"), "tensor 'y': the tensors overlap"),
    (safetensors(dtype="F4"), "dtype F4"),
    (b"PK\x03\x04 and more", "torch.save or numpy.savez"),
    (b"1, 2, 3", "not a safetensors or .npy file"),
]


@pytest.mark.parametrize(("content", "cause"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_bad_input_file(cli, affine, tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    message = cli.error("run", affine.path, "--input", tmp_path / "bad")
    assert str(tmp_path / "bad") in message and cause in message


def test_existing_output_survives_any_failure(cli, affine, export, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    out = tmp_path / "out.safetensors"
    out.write_text("earlier results")
    good = affine.path, "--input", affine.input_file
    unsavable = export(Function(lambda self: self.z + 1, z=torch.zeros(2, dtype=torch.complex128)))
    large = export(Function(lambda self: self.w + 1, w=torch.zeros(4096)))
    for arguments, options, cause in [
        ([affine.path], {}, "missing inputs: x "),
        ([affine.input_file], {}, "not an exported program"),
        ([*good, "--labels", affine.input_file], {}, "one called 'labels'"),
        ([unsavable], {}, "safetensors can't hold complex128"),
        ([large], {"preexec_fn": limit_file_size}, "File too large"),
    ]:
        assert cause in cli.error("run", *arguments, "--output", out, **options)
        assert out.read_text() == "earlier results"
        assert list(tmp_path.iterdir()) == [out]


def test_output_keeps_its_link_and_permissions(cli, affine, tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    cli("run", affine.path, "--input", affine.input_file, "--output", "link", cwd=tmp_path)
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600
    torch.testing.assert_close(load_file(tmp_path / "real")["output_0"], affine.scores)


def test_output_to_a_pipe_leaves_the_pipe(cli, affine, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        cli("run", affine.path, "--input", affine.input_file, "--output", tmp_path / "pipe")
        assert b'"output_0"' in pipe.read()
    assert (tmp_path / "pipe").is_fifo()
