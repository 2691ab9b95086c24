"""Each family of models, through `tenon run` and from Python."""

import functools
import os
import subprocess
from pathlib import Path

import pytest
import tenon
import torch
from families import FAMILIES
from hugging_face import relative_error
from safetensors.torch import load_file, save_file
from test_architectures import ERROR_LIMIT, perturbed
from torch.export import Dim
from torch.utils._pytree import tree_leaves

BUILD = Path(tenon.__file__).parents[3]
# Two roundings of the largest output.
BFLOAT16_ERROR_LIMIT = 2 * torch.finfo(torch.bfloat16).eps


def inputs_for(family, batch):
    inputs = family.make_inputs(batch if family.any_batch else 2)
    return {name: x.to(family.dtype) if x.is_floating_point() else x for name, x in inputs.items()}


@functools.cache
def model_and_program(name):
    family = FAMILIES[name]
    torch.manual_seed(0)
    model = perturbed(family.make_model().eval().requires_grad_(False)).to(family.dtype)
    example = inputs_for(family, 2)
    dynamic = {name: {0: Dim.DYNAMIC} for name in example} if family.any_batch else None
    return model, torch.export.export(model, (), example, dynamic_shapes=dynamic)


def assert_matches(actual, expected):
    expected = tree_leaves(expected)
    assert [x.dtype for x in actual] == [x.dtype for x in expected]
    limit = BFLOAT16_ERROR_LIMIT if expected[0].dtype == torch.bfloat16 else ERROR_LIMIT
    assert relative_error(actual, expected) < limit


def run_command(archive, inputs, device):
    given, made = archive.with_name("in.safetensors"), archive.with_name("out.safetensors")
    save_file(inputs, given)
    options = ["--input", given, "--output", made, "--device", device]
    environment = os.environ | {"TENON_PLUGIN_PATH": str(BUILD / "tests/plugins")}
    subprocess.run([BUILD / "cli/tenon", "run", archive, *options], env=environment, check=True)
    outputs = load_file(made)
    return [outputs[f"output_{i}"] for i in range(len(outputs))]


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, "as_is") for name in FAMILIES]
    + [(name, "decomposed") for name, family in FAMILIES.items() if family.decomposed_too],
)
def test_matches_pytorch(name, form, device, tmp_path):
    model, program = model_and_program(name)
    archive = tmp_path / "model.pt2"
    torch.export.save(program.run_decompositions() if form == "decomposed" else program, archive)
    instance = tenon.load_model(archive, device=device)
    torch.manual_seed(1)

    inputs = inputs_for(FAMILIES[name], 4)
    assert_matches(run_command(archive, inputs, device), model(**inputs))

    for batch in (3, 3, 3, 3, 2):  # Eager, recorded, replayed twice, and eager again.
        inputs = inputs_for(FAMILIES[name], batch)
        outputs = (
            tenon.call("aten::_to_copy", x, device="cpu") for x in tree_leaves(instance(**inputs))
        )
        assert_matches([torch.from_dlpack(x) for x in outputs], model(**inputs))
