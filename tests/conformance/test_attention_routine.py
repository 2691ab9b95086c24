"""Attention goes to a plugin's routine where it fits, and `tenon check` has cases for that."""

import os
import subprocess
import sys

import tenon
import torch
from test_check import MOCK, cases, filters

# Without a matmul, the mock device can compute attention only by the routine or on the host.
ONLY_THE_ROUTINE = {"TENON_MOCK_ATTENTION": "1", "TENON_MOCK_PRIMITIVES": "map"}
RANK_5 = "a call of rank 5"


def test_check_has_cases_for_a_plugin_that_offers_it():
    for variables, status in ((ONLY_THE_ROUTINE, "passed"), ({}, "absent")):
        found = cases(MOCK, *filters("attention/*/float32", "attention/*/bfloat16/0"), **variables)
        assert len(found) == 16 and {case["status"] for case in found.values()} == {status}


def test_the_operator_uses_it_eagerly_and_in_recordings():
    environment = os.environ | ONLY_THE_ROUTINE | {"TENON_LOG": "warning"}
    run = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    # A fallback to the host is logged.
    fitting, _, unfitting = run.stderr.partition(RANK_5)
    assert "matmul" not in fitting and "matmul" in unfitting


def attend_on_the_mock_device():
    device = tenon.load_plugin(MOCK)[0]

    def moved(tensor, to):
        return tenon.call("aten::_to_copy", tensor, device=to)

    def compare(*shapes, mask=(), **options):
        def attend(*operands):
            return [tenon.call("aten::scaled_dot_product_attention", *operands, **options)]

        recorded = tenon.compile(attend)
        for run in (attend, recorded, recorded):
            tensors = [*(torch.randn(shape) for shape in shapes), *mask]
            operands = [moved(tenon.from_dlpack(x), device) for x in tensors]
            (result,) = run(*operands)
            expected = torch.nn.functional.scaled_dot_product_attention(*tensors, **options)
            torch.testing.assert_close(torch.from_dlpack(moved(result, "cpu")), expected)

    usual = [(2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 3)]
    compare(*usual)
    compare(*usual, is_causal=True, scale=0.5)
    compare(*usual, mask=[torch.randn(5, 7)])
    compare(*usual, mask=[torch.arange(35).view(1, 5, 7) % 11 > 6])
    compare((2, 4, 5, 8), (2, 2, 7, 8), (2, 2, 7, 8), enable_gqa=True)
    compare((2, 1, 5, 8), (3, 7, 8), (7, 4))
    compare((5, 8), (7, 8), (7, 3))
    print(RANK_5, file=sys.stderr, flush=True)
    compare(*[(2, 2, 2, 3, 4)] * 3)


if __name__ == "__main__":
    attend_on_the_mock_device()
