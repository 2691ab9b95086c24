"""A training step with AdamW in float32, against PyTorch's eager mode and its fused optimiser."""

import copy
import functools
import sys
from collections.abc import Callable
from typing import Any

import tenon
import torch
import training_models
from models import time_block
from report import Row, Table
from tenon.torch_graph import Graph

CASES = (training_models.mlp, training_models.resnet, training_models.transformer)
CHECKED_STEPS = 4
LOSS_TOLERANCE = 1e-3

Step = Callable[[Any, Any], float]


def pytorch_step(network: Any, forward: Any) -> Step:
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)

    def step(inputs: Any, labels: Any) -> float:
        optimiser.zero_grad()
        loss = forward(inputs, labels)
        loss.backward()
        optimiser.step()
        return float(loss.detach())

    return step


def recorded_step(network: Any, batch: tuple[Any, Any]) -> Step:
    """Tenon's own autograd and optimiser around the exported forward pass, in one recording."""
    program = torch.export.export(network, batch)
    forward = Graph(program.graph_module, "cpu")
    names = [spec.target for spec in program.graph_signature.input_specs if spec.target]
    state = [tenon.from_dlpack(program.state_dict[name].detach().clone()) for name in names]
    weights = [state[names.index(name)] for name in program.graph_signature.parameters]
    means, squares = ([tenon.call("aten::zeros_like", x) for x in weights] for _ in range(2))
    count = tenon.call("aten::zeros", [])
    for weight in weights:
        weight.requires_grad = True
    settings = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.01, "eps": 1e-8}

    @tenon.compile
    def step(inputs: tenon.Tensor, labels: tenon.Tensor) -> list[tenon.Tensor]:
        (loss,) = forward(*state, inputs, labels)
        counts = [count] * len(weights)
        lists: list[Any] = [weights, tenon.grad(loss, weights), means, squares, [], counts]
        with tenon.no_grad():
            tenon.call("aten::add_.Scalar", count, 1)
            tenon.call("aten::_fused_adamw_", *lists, **settings, amsgrad=False, maximize=False)
        return [loss]

    return lambda inputs, labels: float(tenon.call("aten::item", *step(inputs, labels)))


def measure(threads: int, rounds: int) -> list[Table]:
    torch.set_num_threads(threads)
    tenon.set_thread_count(threads)
    tables = [Table(f"Training by {way}.compile", "ms", 2, []) for way in ("tenon", "torch")]
    for case in CASES:
        torch.manual_seed(0)
        network, make_batch = case()
        batch, twin = make_batch(), copy.deepcopy(network)
        steps = [
            pytorch_step(network, network),
            recorded_step(network, batch),
            pytorch_step(twin, torch.compile(twin, backend="tenon")),
        ]
        for _ in range(CHECKED_STEPS):
            batch = make_batch()
            expected, *losses = (step(*batch) for step in steps)
            if not all(abs(loss - expected) <= LOSS_TOLERANCE * expected for loss in losses):
                sys.exit(f"{case.__name__}: the losses are {losses}, but PyTorch's is {expected}")
        times: list[list[float]] = [[] for _ in steps]
        for _ in range(rounds):
            for found, step in zip(times, steps, strict=True):
                found += time_block(functools.partial(step, *batch))
        for table, found in zip(tables, times[1:], strict=True):
            table.rows.append(Row.of_medians(case.__name__, times[0], found))
    return tables
