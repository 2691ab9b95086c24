"""The most bytes that an exported graph's intermediate tensors need at once, by PyTorch's count."""

from pathlib import Path
from typing import Any

import torch
from hugging_face import Inputs
from torch.utils._pytree import tree_leaves


def storages(values: object) -> dict[int, int]:
    """Their sizes by their addresses, so that views count once."""
    found = (x.untyped_storage() for x in tree_leaves(values) if isinstance(x, torch.Tensor))
    return {storage.data_ptr(): storage.nbytes() for storage in found}


class Meter(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs the nodes in order. A value lives from its node to its last use."""

    def __init__(self, module: torch.fx.GraphModule, arguments: list[Any]) -> None:
        super().__init__(module)
        self.given = storages(arguments)
        self.peak = 0

    def run_node(self, n: torch.fx.Node) -> Any:
        result = super().run_node(n)
        if n.op == "call_function":
            values = [value for node, value in self.env.items() if node.op == "call_function"]
            live = storages([result, values])
            self.peak = max(self.peak, sum(live[start] for start in live.keys() - self.given))
        return result


def live_bytes(path: Path, inputs: Inputs) -> int:
    """Outputs count, and inputs and weights don't."""
    program = torch.export.load(path)
    weights = program.state_dict | program.constants
    arguments = [
        weights[spec.target] if spec.target else inputs[spec.arg.name]
        for spec in program.graph_signature.input_specs
    ]
    meter = Meter(program.graph_module, arguments)
    with torch.no_grad():
        meter.run(*arguments)
    return meter.peak
