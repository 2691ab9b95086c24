"""The ATen calls that one entry of PyTorch's OpInfo makes. Importing this takes seconds."""

import collections
import functools
import random
import re

import torch
from interception import calls_of
from outcome import map_tensors, tensors_in
from torch.utils._python_dispatch import _disable_current_modes

# The import forbids assignment to `torch.backends`' flags, for the rest of the process.
with torch.backends.__allow_nonbracketed_mutation():
    from torch.testing._internal import common_methods_invocations as database
    from torch.testing._internal.common_utils import set_rng_seed

FOREACH = [
    entry
    for kind in ("unary", "binary", "pointwise", "reduce", "other")
    for entry in getattr(database, f"foreach_{kind}_op_db")
]
# These need a GPU or sparse tensors, or make no ATen call.
LEFT_OUT = re.compile(r"jiterator|_scaled_mm|sparse|^broadcast_shapes$|^contiguous$")
ENTRIES = {
    entry.formatted_name: entry
    for entry in database.op_db + FOREACH
    if entry.supported_dtypes("cpu") and not LEFT_OUT.search(entry.name)
}

# A seeded part takes float32, and one dtype from each of these groups.
OTHER_DTYPES = (
    (torch.float64,),
    (torch.bfloat16, torch.float16),
    (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
    (torch.complex64, torch.complex128),
)


class Sampler:
    """`share` scales how many samples are taken; None takes them all, in every dtype."""

    FLOAT32_SAMPLES, OTHER_SAMPLES = 40, 4
    FLOAT32_BACKWARDS, OTHER_BACKWARDS = 10, 1
    VARIANT_SAMPLES = 1
    CALLS_OF_A_HELPER = 2

    def __init__(self, name, share):
        self.entry, self.share, self.random = ENTRIES[name], share, random.Random(name)

    def some(self, items, count):
        items = list(items)
        if self.share is None:
            return items
        return self.random.sample(items, min(len(items), round(count * self.share)))

    def dtypes(self):
        supported = self.entry.supported_dtypes("cpu")
        for group in ((torch.float32,), *OTHER_DTYPES):
            dtypes = [dtype for dtype in group if dtype in supported]
            yield from dtypes if self.share is None or not dtypes else [self.random.choice(dtypes)]

    def samples(self, dtype, requires_grad):
        foreach = isinstance(self.entry, database.ForeachFuncInfo)
        options = {"num_input_tensors": [3]} if foreach else {}
        set_rng_seed(0)
        # `sample_inputs` would search the stack for a unittest case, which is slow.
        samples = list(
            self.entry.sample_inputs_func(self.entry, "cpu", dtype, requires_grad, **options)
        )
        for sample in samples:
            sample.kwargs.pop("disable_fastpath", None)
        return samples

    def calls(self):
        for i, dtype in enumerate(self.dtypes()):
            differentiable = dtype in self.entry.supported_backward_dtypes("cpu")
            samples = self.samples(dtype, differentiable)
            for sample in self.some(samples, self.OTHER_SAMPLES if i else self.FLOAT32_SAMPLES):
                yield from whole_calls(self.entry.op, sample)
            for sample in self.some(samples, 0 if i else self.VARIANT_SAMPLES):
                for alias in self.entry.aliases:
                    yield from whole_calls(alias.op, sample)
                if self.entry.inplace_variant:
                    yield from whole_calls(self.entry.inplace_variant, sample, in_place=True)
            if differentiable:
                count = self.OTHER_BACKWARDS if i else self.FLOAT32_BACKWARDS
                yield from self.backward_calls(self.some(samples, count))
        if self.entry.error_inputs_func:
            set_rng_seed(0)
            errors = self.entry.error_inputs_func(self.entry, "cpu")
            for error in self.some(errors, self.FLOAT32_SAMPLES):
                yield from whole_calls(self.entry.op, error.sample_input)

    def differentiable_calls(self):
        for dtype in (torch.float64, torch.complex128):
            if (
                dtype in self.entry.supported_backward_dtypes("cpu")
                and self.entry.supports_autograd
            ):
                count = self.OTHER_BACKWARDS if dtype.is_complex else self.OTHER_SAMPLES
                for sample in self.some(self.samples(dtype, True), count):
                    yield from whole_calls(self.entry.op, sample)

    def backward_calls(self, samples):
        """With autograd on, composites are seen in their parts, followed by the backward pass."""
        seen = collections.Counter()

        def wanted(name):
            seen[name] += 1
            return self.share is None or "backward" in name or seen[name] <= self.CALLS_OF_A_HELPER

        for sample in samples:
            yield from calls_of(functools.partial(differentiate, self.entry.op, sample), wanted)


def whole_calls(function, sample, in_place=False):
    """In inference mode, a composite is seen before it is decomposed."""
    first = sample.input
    with torch.inference_mode():
        if in_place:
            first = map_tensors(torch.clone, first)
        return calls_of(lambda: function(first, *sample.args, **sample.kwargs))


def differentiate(function, sample):
    arguments = tensors_in([sample.input, sample.args, *sample.kwargs.values()])
    results = function(sample.input, *sample.args, **sample.kwargs)
    results = [result for result in tensors_in(results) if result.requires_grad]
    with _disable_current_modes():
        seeds = [torch.randn_like(result) for result in results]
    inputs = [argument for argument in arguments if argument.requires_grad]
    torch.autograd.grad(results, inputs, seeds, allow_unused=True)
