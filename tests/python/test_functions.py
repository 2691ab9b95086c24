"""What `tenon.ops` and `Tensor` offer beyond the notation that PyTorch can check."""

import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import tenon
from tenon import ops


def test_an_exact_overload_takes_its_schemas_arguments():
    x = tenon.tensor([1.0, 2.0])
    assert ops.add.Tensor(x, 1, alpha=2).tolist() == [3, 4]
    assert ops.relu.default(-x).tolist() == [0, 0]
    assert ops.add.Tensor is ops.add.Tensor and ops.add.Tensor.__name__ == "add.Tensor"
    with pytest.raises(TypeError, match="'other' must be Scalar"):
        ops.add.Scalar(x, x)
    with pytest.raises(AttributeError):
        ops.add.Nothing  # noqa: B018


def test_several_outs_of_which_one_is_named_out():
    outs = ops.empty(0), ops.empty(0, dtype="int64")
    results = ops.max_pool2d_with_indices(tenon.tensor([[[1.0, 7], [3, 4]]]), 2, out=outs)
    assert [x.item() for x in (*outs, *results)] == [7, 1, 7, 1]


def test_a_mismatch_shows_the_call_and_the_schemas():
    with pytest.raises(TypeError, match=r"takes \(float32\[2\], dim=1\.5\)(.|\n)*sum.dim_IntList"):
        ops.ones(2).sum(dim=1.5)
    assert "aten::add.out(" in ops.add.__doc__ and "softmax" in dir(ops)


def test_a_number_that_wants_a_gradient_is_not_taken_for_a_constant():
    with pytest.raises(TypeError):
        ops.add(ops.ones(2), ops.ones(2), alpha=tenon.tensor(2.0, requires_grad=True))


def test_methods_can_be_kept_and_functions_are_not_bound():
    class Layer:
        activation = ops.relu

    x = tenon.tensor([-1, 2])
    bound = x.mul
    assert bound(2).tolist() == tenon.Tensor.mul(x, 2).tolist() == [-2, 4]
    assert Layer().activation(x).tolist() == [0, 2]


def test_an_uninitialised_tensor_is_an_error():
    hollow = tenon.Tensor.__new__(tenon.Tensor)
    for use in (lambda: hollow + 1, lambda: hollow[0], lambda: ops.cat([hollow])):
        with pytest.raises(TypeError, match="uninitialised"):
            use()


def test_generators():
    first, second = tenon.Generator(5), tenon.Generator().manual_seed(5)
    drawn = ops.randn(4, generator=first).tolist()
    ops.randn(4)
    assert ops.empty(4).normal_(generator=second).tolist() == drawn
    assert ops.randn(4, generator=first).tolist() != drawn
    assert min(ops.empty(50).uniform_(from_=3, to=4, generator=first).tolist()) >= 3


def test_numpy_shares_memory_and_tensor_copies_it():
    array = np.arange(6.0)
    shared, copied = tenon.from_dlpack(array), tenon.tensor(array[::-1])
    shared.numpy()[0] = 9
    np.asarray(shared)[1] = 8
    np.array(shared)[2] = 7
    assert array[:3].tolist() == [9, 8, 2] and copied.tolist() == [5, 4, 3, 2, 1, 0]
    assert np.asarray(shared, np.int8).dtype == np.int8
    assert (array + shared).tolist() == (np.float32(2) * shared).tolist() == (2 * array).tolist()
    assert isinstance(array + shared, tenon.Tensor)
    assert tenon.tensor([1j]).conj().numpy().tolist() == [-1j]
    assert tenon.tensor(np.uint64(2**64 - 1)).item() == 2**64 - 1
    with pytest.raises(TypeError, match="NumPy has no bfloat16"):
        shared.bfloat16().numpy()


def test_on_a_device(mock_device):
    x = tenon.tensor([[1, 2], [3, 4]], dtype="float32", device=mock_device)
    x[[1], 0] = 7
    y = (1 - x)[:, [1, 0]]
    assert y.device == mock_device and y.numpy().tolist() == y.tolist() == [[-1, 0], [-3, -6]]
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(y, copy=False)


def test_a_list_that_holds_itself_is_no_tensor():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nested"):
        tenon.tensor(endless)


@pytest.mark.parametrize(
    ("text", "releases"),
    [
        ("ops.randn([512, 512])", True),
        ("ops.eye(500)", True),
        ("column * column.T", True),
        ("big.sum()", True),
        ("big[places]", True),
        ("big.__setitem__(..., 1)", True),
        ("remote.item()", True),
        ("ops.add(places, places)", False),
    ],
)
def test_other_threads_run_during_long_calls(text, releases, mock_device):
    names = {"ops": ops, "big": ops.ones(512, 512), "column": ops.ones(500, 1)}
    names |= {"places": ops.arange(400), "remote": ops.ones(1, device=mock_device)}
    code, gate, ran = compile(text, "", "eval"), threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So that only a call can give the lock up.
    try:
        other.start()
        gate.release()
        for _ in range(10**7 if releases else 10**4):
            eval(code, names)
            if ran:
                break
        assert bool(ran) == releases
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_importing_needs_neither_numpy_nor_pytorch():
    program = (
        "import sys, tenon; print(tenon.ops.ones(2).tolist(), {'numpy', 'torch'} & {*sys.modules})"
    )
    folder = Path(tenon.__file__).parents[1]
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True)
    assert printed == "[1.0, 1.0] set()\n"
