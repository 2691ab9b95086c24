"""Where the answer is infinite, and PyTorch's is only large."""

import torch

from properties import defining_property


@defining_property("polygamma", free=[0])
def trigamma_is_infinite_at_its_poles(answer):
    x, actual, expected = answer.arguments["self"], answer.results[0], answer.expected[0]
    assert answer.arguments["n"] == 1 and not x.is_floating_point(), "the values differ"
    torch.testing.assert_close(actual, expected.where(x > 0, torch.inf))
