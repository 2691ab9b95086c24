"""Text models whose shapes change from call to call: new lengths, and generating tokens."""

import functools
import random
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import decoder_caches
import tenon
import torch
from model_cases import CASES, exported, kept
from models import IDLE_SECONDS, check
from report import Row, Table
from transformers import DynamicCache

LENGTHS = range(16, 257)
LENGTHS_IN_A_ROUND = 24
DECODERS = ("distilgpt2", "llama")
PROMPT_TOKENS = 8
NEW_TOKENS = 256

# Given tokens and how many came before them, the logits. It starts afresh at position 0.
Decoder = Callable[[Any, int], Any]


def milliseconds(work: Callable[[], object]) -> float:
    time.sleep(IDLE_SECONDS)
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def resident_mib() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1024


def call_on_each(model: Any, inputs: list[Any]) -> None:
    for one in inputs:
        model(**one)


def new_lengths(name: str, options: Namespace) -> Row:
    """The mean over lengths that each come once. The name has the memory that Tenon gained."""
    model = CASES[name].model()
    instance = tenon.load_model(exported(name, model, options.exports))
    inputs_of = functools.partial(CASES[name].inputs, model, 1)
    for length in (LENGTHS[0] - 1, LENGTHS[-1] + 1):
        check(name, instance(**inputs_of(length)), model(**inputs_of(length)).to_tuple())
    count = min(len(LENGTHS), LENGTHS_IN_A_ROUND * options.rounds)
    all_inputs = [inputs_of(length) for length in random.Random(0).sample(LENGTHS, count)]
    eager = ours = gained = 0.0
    for first in range(0, count, LENGTHS_IN_A_ROUND):
        inputs = all_inputs[first : first + LENGTHS_IN_A_ROUND]
        eager += milliseconds(functools.partial(call_on_each, model, inputs))
        before = resident_mib()
        ours += milliseconds(functools.partial(call_on_each, instance, inputs))
        gained += resident_mib() - before
    return Row(f"{name}, {gained:+.0f} MiB in {count} calls", eager / count, ours / count)


def measure_lengths(options: Namespace) -> list[Table]:
    with torch.no_grad():
        rows = [new_lengths(name, options) for name in options.models if CASES[name].tokens]
    return [Table("A new length each call", "ms", 1.5, rows)] if rows else []


def eager_decoder(model: Any) -> Decoder:
    """With PyTorch's growing cache, which is its faster one in eager mode."""
    cache = DynamicCache()

    def step(ids: Any, position: int) -> Any:
        nonlocal cache
        cache = cache if position else DynamicCache()
        return model(ids, past_key_values=cache, use_cache=True).logits

    return step


def static_decoder(instance: tenon.Model) -> Decoder:
    def step(ids: Any, position: int) -> Any:
        if position == 0:
            instance.reset()
        places = torch.arange(position, position + ids.shape[1])
        return torch.from_dlpack(instance(input_ids=ids, cache_position=places))

    return step


def growing_decoder(instance: tenon.Model, empty: Any) -> Decoder:
    cache = [empty, empty]

    def step(ids: Any, position: int) -> Any:
        logits, *cache[:] = instance(ids, *(cache if position else [empty, empty]))
        return torch.from_dlpack(logits)

    return step


def generate(decoder: Decoder, prompt: Any) -> Iterator[tuple[Any, int, Any]]:
    """Each greedy step's tokens, position and logits."""
    ids, position = prompt, 0
    for _ in range(NEW_TOKENS):
        logits = decoder(ids, position)
        yield ids, position, logits
        ids, position = logits[:, -1:].argmax(-1), position + ids.shape[1]


def time_generating(decoder: Decoder, prompt: Any) -> float:
    return milliseconds(lambda: sum(1 for _ in generate(decoder, prompt)))


def load_decoder(name: str, kind: str, folder: Path) -> tenon.Model:
    def write(path: Path) -> None:
        model = CASES[name].model()
        model.config.use_cache = True
        program = (
            decoder_caches.export_with_static_cache(model, PROMPT_TOKENS + NEW_TOKENS)
            if kind == "static"
            else decoder_caches.export_with_passed_cache(model)
        )
        torch.export.save(program, path)

    return tenon.load_model(kept(folder / f"{name}-{kind}.pt2", write))


def generating(name: str, options: Namespace) -> list[Row]:
    model = CASES[name].model()
    prompt = CASES[name].inputs(model, 1, PROMPT_TOKENS)["input_ids"]
    empty = decoder_caches.zero_cache(model, batch=1)
    eager = eager_decoder(model)
    ours = {
        "static": static_decoder(load_decoder(name, "static", options.exports)),
        "growing": growing_decoder(load_decoder(name, "growing", options.exports), empty),
    }
    steps = list(generate(eager, prompt))
    for kind, decoder in ours.items():
        for ids, position, logits in steps:
            check(f"{name}, {kind} cache, position {position}", decoder(ids, position), [logits])
    times: dict[Decoder, list[float]] = {decoder: [] for decoder in (eager, *ours.values())}
    for _ in range(options.rounds):
        for decoder, found in times.items():
            found.append(time_generating(decoder, prompt))
    return [
        Row.of_medians(f"{name}, {kind} cache", times[eager], times[ours[kind]]) for kind in ours
    ]


def measure_generating(options: Namespace) -> list[Table]:
    with torch.no_grad():
        rows = [
            row for name in DECODERS if name in options.models for row in generating(name, options)
        ]
    return [Table(f"Generating {NEW_TOKENS} tokens", "ms", 2, rows)] if rows else []
