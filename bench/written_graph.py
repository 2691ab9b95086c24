"""Writes a .pt2 file directly, since exporting tens of thousands of nodes takes minutes."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

WIDTH = 16  # Every tensor that is named in the file is float32[WIDTH].
META = {
    "dtype": 7,
    "layout": 7,
    "sizes": [{"as_int": WIDTH}],
    "strides": [{"as_int": 1}],
    "storage_offset": {"as_int": 0},
}

Argument = dict[str, Any]


def tensor(name: str) -> Argument:
    return {"as_tensor": {"name": name}}


def tensors(items: list[Argument]) -> Argument:
    return {"as_tensors": [item["as_tensor"] for item in items]}


def tree(children: list[Any] | None = None) -> dict[str, Any]:
    kind = None if children is None else "builtins.tuple"
    return {"type": kind, "context": None, "children_spec": children or []}


class WrittenGraph:
    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.inputs: list[tuple[Argument, dict[str, Any]]] = []  # Each with its specification.
        self.mutations: list[tuple[Argument, dict[str, Any]]] = []
        self.weights: dict[str, float] = {}

    def input(self) -> Argument:
        value = tensor(f"x{len(self.inputs)}")
        self.inputs.append((value, {"user_input": {}}))
        return value

    def buffer(self, fill: float) -> Argument:
        name = f"w{len(self.inputs)}"
        self.inputs.append((tensor(name), {"buffer": {"buffer_name": name, "persistent": True}}))
        self.weights[name] = fill
        return tensor(name)

    def assign(self, buffer: Argument, value: Argument) -> None:
        name = buffer["as_tensor"]["name"]
        self.mutations.append((value, {"buffer_mutation": {"buffer_name": name}}))

    def call(self, operator: str, /, **arguments: Argument) -> Argument:
        result = tensor(f"n{len(self.nodes)}")
        inputs = [{"name": name, "arg": value} for name, value in arguments.items()]
        target = f"torch.ops.aten.{operator}"
        self.nodes.append({"target": target, "inputs": inputs, "outputs": [result]})
        return result

    def program(self, results: list[Argument]) -> dict[str, Any]:
        outputs = [*self.mutations, *((result, {"user_output": {}}) for result in results)]
        names = [value["as_tensor"]["name"] for value, _ in self.inputs]
        names += [node["outputs"][0]["as_tensor"]["name"] for node in self.nodes]
        graph = {
            "inputs": [value for value, _ in self.inputs],
            "outputs": [value for value, _ in outputs],
            "nodes": self.nodes,
            "tensor_values": dict.fromkeys(names, META),
        }
        signature = {
            "input_specs": [spec for _, spec in self.inputs],
            "output_specs": [spec for _, spec in outputs],
        }
        given = [tree()] * (len(self.inputs) - len(self.weights))
        trees = {
            "in_spec": json.dumps([1, tree([tree(given), tree([])])]),
            "out_spec": json.dumps([1, tree([tree()] * len(results))]),
        }
        calls = [{"fqn": "", "signature": trees}]
        return {
            "schema_version": {"major": 8, "minor": 0},
            "graph_module": {"graph": graph, "signature": signature, "module_call_graph": calls},
            "range_constraints": {},
        }

    def save(self, path: Path, results: list[Argument]) -> None:
        index = {
            name: {"path_name": name, "use_pickle": False, "tensor_meta": META}
            for name in self.weights
        }
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive_format", "pt2")
            archive.writestr("archive_version", "0")
            archive.writestr("models/m.json", json.dumps(self.program(results)))
            archive.writestr("data/weights/m_weights_config.json", json.dumps({"config": index}))
            archive.writestr("data/constants/m_constants_config.json", json.dumps({"config": {}}))
            for name, fill in self.weights.items():
                archive.writestr(f"data/weights/{name}", np.full(WIDTH, fill, "float32").tobytes())
