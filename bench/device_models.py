"""Exported models on a device: against PyTorch's results, its eager mode and torch.compile."""

import functools
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import plain_models
import tenon
import torch
from device_session import WARM_UP_CALLS, Session, require_close
from report import Row, Table

ALLOWED_FIRST_SECONDS = 3


def export(model: Any, make_input: Callable[[int], Any], path: Path) -> None:
    dynamic = ({0: torch.export.Dim.DYNAMIC},)
    torch.export.save(torch.export.export(model, (make_input(2),), dynamic_shapes=dynamic), path)


def run_command(session: Session, path: Path, x: Any) -> float:
    """The seconds that `tenon run --strict` takes, with no kernel cached."""
    inputs = path.with_suffix(".npy")
    np.save(inputs, x.numpy())
    command: list[Any] = [session.build / "cli/tenon", "run", path, "--input", inputs, "--strict"]
    environment = os.environ | {"TENON_CACHE_DIR": tempfile.mkdtemp(dir=path.parent)}
    start = time.perf_counter()
    subprocess.run(
        [*command, "--device", session.device],
        env=environment,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - start


def accuracy(session: Session) -> list[Table]:
    """In float32, through the calls that run eagerly, record, capture and replay."""

    def check(name: str) -> None:
        model, make_input = plain_models.make(name, session.tiny)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.pt2")
            export(model, make_input, path)
            run_command(session, path, make_input(3))
            instance = tenon.load_model(path, session.device)
            model.to(session.device)
            inputs = [make_input(3).to(session.device) for _ in range(WARM_UP_CALLS)]
            error = max(require_close(instance(x), model(x), torch.float32) for x in inputs)
        print(f"{name}: runs with --strict, and the relative error is {error:.1e}", flush=True)

    session.each(plain_models.MODELS, check)
    return []


def speed(session: Session) -> Iterator[Table]:
    eager: list[Row] = []
    compiled: list[Row] = []
    first: list[Row] = []

    def measure(name: str) -> None:
        model, make_input = plain_models.make(name, session.tiny)
        path = Path(folder, f"{name}.pt2")
        export(model.bfloat16(), make_input, path)
        first_seconds = run_command(session, path, make_input(1))
        instance = tenon.load_model(path, session.device)
        model.to(session.device)
        for batch in (1, 2 if session.tiny else 64):
            x = make_input(batch).to(session.device)
            shared = tenon.from_dlpack(x)
            torch.compiler.reset()
            graphed = torch.compile(model, mode="reduce-overhead", dynamic=False)
            calls = [functools.partial(run, x) for run in (model, graphed)]
            calls.append(functools.partial(instance, shared))
            compile_seconds = session.seconds(calls[1])
            theirs, fastest, ours = session.microseconds(*calls)
            require_close(instance(shared), model(x), torch.bfloat16)
            case = f"{name}, batch {batch}"
            print(
                f"{case}: eager {theirs:.0f}, compiled {fastest:.0f}, Tenon {ours:.0f} us",
                flush=True,
            )
            compiled.append(Row(case, fastest, ours))
            if batch == 1:
                eager.append(Row(case, theirs, ours))
                first.append(Row(name, compile_seconds, first_seconds))

    with tempfile.TemporaryDirectory() as folder:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = folder
        session.each(plain_models.MODELS, measure)
    yield Table("Models in bfloat16", "us", 8, eager, baseline="eager")
    yield Table("Models in bfloat16", "us", 1, compiled, baseline="compiled")
    yield Table("First result", "s", 1, first, baseline="compiled")
    allowed = [Row(row.name, ALLOWED_FIRST_SECONDS, row.tenon) for row in first]
    yield Table("First result", "s", 1, allowed, baseline="allowed")
