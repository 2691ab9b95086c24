"""Other ways to run a model fast. Each gives a call that returns the model's outputs."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from hugging_face import Inputs
from model_cases import CASES, kept

Call = Callable[[], Sequence[Any]]


def onnx_file(name: str, model: Any, folder: Path) -> Path:
    def write(path: Path) -> None:
        program = torch.onnx.export(CASES[name].export(model), verbose=False)
        program.save(path, external_data=False)

    return kept(folder / f"{name}.onnx", write)


def onnx_runtime(name: str, model: Any, inputs: Inputs, folder: Path) -> Call:
    """With all its optimisations, and told the inputs' sizes."""
    import onnx
    import onnxruntime

    path = onnx_file(name, model, folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    for port in onnx.load(path).graph.input:
        for axis, size in zip(
            port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=True
        ):
            if axis.dim_param:
                options.add_free_dimension_override_by_name(axis.dim_param, size)
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    arrays = {key: value.numpy() for key, value in inputs.items()}
    return lambda: list(session.run(None, arrays))


def inductor(_name: str, model: Any, inputs: Inputs, folder: Path) -> Call:
    """For fixed sizes, with the weights frozen so that it packs them."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder.resolve() / "inductor")
    torch.compiler.reset()
    compiled = torch.compile(model, dynamic=False, options={"freezing": True})
    return lambda: tuple(compiled(**inputs).to_tuple())


PEERS = {"onnxruntime": ("ORT", onnx_runtime), "compile": ("Inductor", inductor)}
