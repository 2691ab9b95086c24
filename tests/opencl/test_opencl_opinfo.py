"""A seeded part of OpInfo. `pytest tests/ops --device opencl` runs the rest."""

import random
import warnings

import pytest
from opinfo import ENTRIES, Sampler

# Each name draws for itself, so that a new entry doesn't change which others are chosen.
CHOSEN = [name for name in ENTRIES if random.Random(f"opencl {name}").random() < 1 / 16]
# Most calls compile a kernel.
CALLS = 2


@pytest.mark.parametrize("name", CHOSEN)
def test_some_calls(name, opencl):
    with warnings.catch_warnings(action="ignore"):
        calls = list(Sampler(name, share=1).calls())
        for call in random.Random(name).sample(calls, min(CALLS, len(calls))):
            assert call.problem(opencl) is None, str(call)
