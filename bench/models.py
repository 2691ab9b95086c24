"""Exported models on repeated shapes, against PyTorch's eager mode and the peers."""

import copy
import sys
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import hugging_face
import tenon
import torch
from model_cases import CASES, exported
from model_peers import PEERS, Call
from report import Row, Table

ERROR_LIMIT = 1e-4
WARM_UP_CALLS = 3  # Tenon records a shape on its second call, and replays from the third.
BLOCK_SECONDS = 0.4
IDLE_SECONDS = 0.25  # OpenMP's threads spin for 0.2 s after their last work.


def time_block(call: Callable[[], object]) -> list[float]:
    """Milliseconds for each call, once the other side is quiet and this side is warm."""
    time.sleep(IDLE_SECONDS)
    start = time.perf_counter()
    call()
    if (first := time.perf_counter() - start) > BLOCK_SECONDS:
        return [1e3 * first]  # Too long to gain from warm caches.
    times = []
    end = time.perf_counter() + BLOCK_SECONDS
    while (start := time.perf_counter()) < end:
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def error_of(outputs: Any, expected: Sequence[Any]) -> float:
    listed = outputs if isinstance(outputs, tuple | list) else [outputs]
    return hugging_face.relative_error([torch.from_dlpack(x).float() for x in listed], expected)


def check(what: str, outputs: Any, expected: Sequence[Any], limit: float = ERROR_LIMIT) -> float:
    error = error_of(outputs, expected)
    if not error < limit:
        sys.exit(f"{what}: the relative error against PyTorch is {error:.1e}, over {limit:.1e}")
    return error


def compare(
    name: str, batch: int, exact: Any, model: Any, instance: Any, options: Namespace
) -> dict[str, float]:
    """Each side's median. In bfloat16, Tenon may be twice as far from `exact` as PyTorch is."""
    inputs = CASES[name].inputs(model, batch)
    shared = {key: tenon.from_dlpack(value) for key, value in inputs.items()}
    calls: dict[str, Call] = {
        "Tenon": lambda: instance(**shared),
        "PyTorch": lambda: model(**inputs).to_tuple(),
    }
    expected = exact(**CASES[name].inputs(exact, batch)).to_tuple()
    limit = ERROR_LIMIT if model is exact else 2 * error_of(calls["PyTorch"](), expected)
    error = max(check(name, calls["Tenon"](), expected, limit) for _ in range(WARM_UP_CALLS))
    for peer in options.peers if model is exact else []:
        title, prepare = PEERS[peer]
        calls[title] = prepare(name, model, inputs, options.exports)
        check(f"{name} by {title}", calls[title](), expected, 10 * ERROR_LIMIT)
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(options.rounds):
        for side, call in calls.items():
            times[side] += time_block(call)
    medians = {side: median(found) for side, found in times.items()}
    listed = ", ".join(f"{side} {value:.1f} ms" for side, value in medians.items())
    print(f"{name}, batch {batch}: {listed}; relative error {error:.1e}", file=sys.stderr)
    return medians


def measure(options: Namespace, dtype: Any) -> list[Table]:
    found = {}
    for name in options.models:
        exact = CASES[name].model()
        model = exact if dtype == torch.float32 else copy.deepcopy(exact).to(dtype)
        instance = tenon.load_model(exported(name, model, options.exports))
        with torch.no_grad():
            for batch in options.batches:
                found[f"{name}, batch {batch}"] = compare(
                    name, batch, exact, model, instance, options
                )

    def table(title: str, target: float, baseline: str, sides: list[str]) -> Table:
        rows = [
            Row(case, min(ms[side] for side in sides), ms["Tenon"]) for case, ms in found.items()
        ]
        return Table(title, "ms", target, rows, baseline)

    if dtype != torch.float32:
        return [table("Models in bfloat16", 1.5, "PyTorch", ["PyTorch"])]
    peers = [PEERS[peer][0] for peer in options.peers]
    tables = [table("Models", 2.5, "PyTorch", ["PyTorch"])]
    tables += [table("Models", 1.25, peer, [peer]) for peer in peers]
    return tables + ([table("Models", 1.25, "Best peer", peers)] if len(peers) > 1 else [])
