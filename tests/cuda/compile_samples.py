"""Calls a seeded part of the operators on the device that its argument names."""

import json
import random
import subprocess
import sys

import tenon
from tenon._native import testing

DTYPES = ["float32", "float64", "bfloat16", "float16", "int64", "int8", "bool", "complex64"]


def call_by_names(operator, names, arguments):
    """Some arguments can be given only by name."""
    tenon.call(operator.name, **dict(zip(names, arguments, strict=True)))


def call_a_sample(operator, names, device):
    """Makes the first call that works on cpu, in a seeded order."""
    calls = [(sample, dtype) for sample in testing.samples_of(operator) for dtype in DTYPES]
    random.Random(operator.name).shuffle(calls)
    for sample, dtype in calls:
        arguments = sample.arguments(dtype, "cpu")
        if arguments is None or sample.must_fail:
            continue
        try:
            call_by_names(operator, names, arguments)
        except (RuntimeError, TypeError, ValueError, IndexError):
            continue
        try:
            call_by_names(operator, names, sample.arguments(dtype, device))
        except ValueError as error:
            # A factorization reports on a matrix that no kernel has filled in.
            if "info is" not in str(error):
                raise
        return


def main(device, share):
    listed = json.loads(subprocess.check_output(["tenon", "ops", "--json", "--device", "meta"]))
    names = {op["name"]: [argument["name"] for argument in op["arguments"]] for op in listed}
    for operator in tenon.operators():
        # Kernels don't run, so nothing may depend on their results. cuDNN has no stand-in.
        if not operator.defined or operator.data_dependent or "conv" in operator.name:
            continue
        if operator.name.startswith("aten::") and random.Random(operator.name).random() < share:
            call_a_sample(operator, names[operator.name], device)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
