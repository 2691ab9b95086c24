"""Each operator's sample calls, stretched to a number of elements and filled with random values."""

import functools
import itertools
import math
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tenon
import torch
from tenon._native import testing  # type: ignore[attr-defined]

LAYOUTS = ["contiguous", "transposed", "broadcast", "channels_last"]
# The first samples are the usual calls; later ones are mostly edge cases.
SAMPLES_USED = 3
# Arguments that hold sizes, and so grow with the tensors.
SIZE_NAMES = re.compile(
    r".*(?<!kernel_)(?<!split_)sizes?|.*shape|num_weights|window_length|steps|n|m|row|col|N|C|HxW"
)
TENSOR_TEXT = re.compile(r"(?<!item\()\b\w+\[[\d,]*\]((?::(?:\{[^}]*\}|[^,\]:]+))*)")
POOL_ELEMENTS = 1 << 24
# Their files name other families' operators too.
BORROWING_FAMILIES = {"nested", "quantized", "sparse", "vendor"}


def leaves(value: Any) -> list[Any]:
    return (
        [x for item in value for x in leaves(item)] if isinstance(value, list | tuple) else [value]
    )


def tensors_in(value: Any) -> list[Any]:
    return [x for x in leaves(value) if torch.is_tensor(x)]


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [mapped(function, item) for item in value]
    return function(value)


@functools.cache
def overload(name: str) -> Any:
    """PyTorch's operator, or None if this release lacks it."""
    packet, _, form = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet, None), form or "default", None)


@dataclass(frozen=True)
class Subject:
    """An operator that has a definition of its own."""

    name: str
    family: str
    out_name: str | None
    operator: tenon.Operator


def subjects() -> list[Subject]:
    """The public operators. A family is the folder of `ops/` that defines them."""
    defining: dict[str, str] = {}
    mentioning: dict[str, str] = {}
    for path in sorted((Path(__file__).parents[1] / "ops").glob("*/*.cpp")):
        if re.search(r"void define_\w+\(Definitions", text := path.read_text()):
            names = re.findall(r'define[\w<>]*\((?:d, )?"([\w.]+)",', text)
            if path.parent.name in BORROWING_FAMILIES:
                defining = dict.fromkeys(names, path.parent.name) | defining
                continue
            defining |= dict.fromkeys(names, path.parent.name)
            mentioning |= dict.fromkeys(re.findall(r'"([\w.]{3,})["{]', text), path.parent.name)

    def family(name: str) -> str:
        # Some names are put together from parts.
        part = max((part for part in mentioning if part in name), key=len, default="")
        stem = name.partition(".")[0]
        return defining.get(name) or defining.get(stem) or mentioning.get(part, "other")

    defined = [op for op in tenon.operators() if op.defined and op.name.startswith("aten::")]
    defined = [op for op in defined if overload(op.name)]
    outs = {
        op.base.name: op.name for op in defined if op.base and re.search(r"\*,[^>]*!", op.schema)
    }
    return [
        Subject(op.name, family(op.name.removeprefix("aten::")), outs.get(op.name), op)
        for op in defined
        if op.base is None and not op.name.startswith("aten::_")
        if "Tensor" in op.schema.rpartition("->")[2]
    ]


@functools.cache
def pool(device: str) -> Any:
    """Uniform in [0, 1). Drawing afresh for every case would take most of the run."""
    return torch.rand(POOL_ELEMENTS + 4096, device=device)


@dataclass(frozen=True)
class Model:
    """One tensor of a sample, and the suffixes that describe its values."""

    tensor: Any
    suffixes: str

    def values(self, sizes: list[int], stretch: "Stretch", draw: random.Random) -> Any:
        x, count, device = self.tensor, math.prod(sizes), stretch.device
        if list(x.shape) == sizes:
            return x.to(device)
        is_real = x.is_floating_point() or x.is_complex()
        if "{" in self.suffixes and x.dtype != torch.int64:
            repeats = [-(-new // old) for new, old in zip(sizes, x.shape, strict=True)]
            return x.to(device).repeat(repeats)[tuple(map(slice, sizes))].contiguous()
        if "distinct" in self.suffixes and not is_real and ".." in self.suffixes:
            low, high = self.bounds(is_real, stretch)
            return (torch.randperm(int(high - low), device=device)[:count] + int(low)).view(sizes)
        low, high = self.bounds(is_real, stretch)
        start = draw.randrange(4096)
        uniform = pool(device) if count <= POOL_ELEMENTS else pool(device).repeat(count >> 23)
        values = torch.mul(uniform[start : start + count].view(sizes), high - low).add_(low)
        values = (values if is_real else values.floor_().clamp_(max=high - 1)).to(x.dtype)
        return values.flatten().sort().values.view(sizes) if "sorted" in self.suffixes else values

    def bounds(self, is_real: bool, stretch: "Stretch") -> tuple[float, float]:
        if self.tensor.dtype == torch.bool:
            return 0, 2
        if match := re.search(r":([-\w.+]+?)\.\.([-\w.+]+)", self.suffixes):
            low, high = float(match[1]), float(match[2])
        elif "{" in self.suffixes:
            largest = int(self.tensor.max())
            low, high = 0, min((n for n in stretch.sizes if n > largest), default=largest + 1)
        else:
            return (-4, 4) if is_real else (-1000, 1000)
        if is_real:
            return low, high
        # Integers that end at a size are indices along it.
        grown = stretch.sizes.get(int(high), high)
        return (-grown if low == -high else math.ceil(low)), math.ceil(grown)


@dataclass(frozen=True)
class Stretch:
    sizes: dict[int, int]  # From a sample's to the case's.
    device: str


@dataclass(frozen=True)
class Pattern:
    """A sample, and a choice of which of its sizes grow."""

    subject: Subject
    arguments: dict[str, Any]  # With a `Model` for each tensor.
    growing: frozenset[int]
    whole_factor: bool  # Keeps the ratios between sizes exact.
    unpredictable: bool

    def is_size(self, name: str) -> bool:
        is_order = re.search(r"polygamma|diff\b", self.subject.name)  # As their `n` is.
        return bool(SIZE_NAMES.fullmatch(name)) and not is_order

    def shapes(self, sizes: dict[int, int]) -> Iterator[list[int]]:
        for name, value in self.arguments.items():
            yield from (self.shape(name, x, sizes) for x in leaves(value) if isinstance(x, Model))
            if self.is_size(name) and all(type(n) is int for n in leaves(value)):
                yield [sizes.get(n, n) for n in leaves(value)]

    def shape(self, name: str, model: Model, sizes: dict[int, int]) -> list[int]:
        is_kernel = self.subject.family == "convolution" and name == "weight"
        return [
            n if is_kernel and axis >= 2 else sizes.get(n, n)
            for axis, n in enumerate(model.tensor.shape)
        ]

    def sizes_for(self, elements: float, odd: bool) -> dict[int, int]:
        """Those that bring the largest operand nearest to `elements` from below."""

        def at(factor: float) -> dict[int, int]:
            def grown(n: int) -> int:
                if self.whole_factor:
                    return n * int(factor)
                n = int(n * factor)
                return n | 1 if odd else n - n % 16 if n > 64 else n

            return {n: grown(n) for n in self.growing}

        low, high = 1.0, max(elements, 1.0)
        for _ in range(16):
            middle = math.sqrt(low * high)
            fits = max(map(math.prod, self.shapes(at(middle)))) <= elements
            low, high = (middle, high) if fits else (low, middle)
        return at(low)

    def fill(self, stretch: Stretch, draw: random.Random) -> dict[str, Any]:
        def grown(name: str, value: Any) -> Any:
            if isinstance(value, Model):
                return value.values(self.shape(name, value, stretch.sizes), stretch, draw)
            if type(value) is int and self.is_size(name):
                return stretch.sizes.get(value, value)
            return stretch.device if name == "device" else value

        return {k: mapped(functools.partial(grown, k), v) for k, v in self.arguments.items()}


def with_models(subject: Subject, sample: Any, dtype: str) -> dict[str, Any] | None:
    values = sample.arguments(dtype, "cpu")
    if values is None:
        return None
    suffixes = iter(TENSOR_TEXT.findall(sample.text))

    def model(x: Any) -> Any:
        return Model(torch.from_dlpack(x), next(suffixes, "")) if isinstance(x, tenon.Tensor) else x

    names = [argument.name for argument in overload(subject.name)._schema.arguments]
    is_same = len(names) == len(values)  # Other releases' schemas differ a little.
    return dict(zip(names, mapped(model, values), strict=True)) if is_same else None


def patterns(subject: Subject, dtype: str, draw: random.Random) -> Iterator[Pattern]:
    """Some will be invalid calls. Those that grow the most axes come first."""
    usable: list[tuple[dict[str, Any], list[list[int]], bool]] = []
    samples = [sample for sample in testing.samples_of(subject.operator) if not sample.must_fail]
    for sample in sorted(samples, key=lambda sample: ":special" in sample.text):
        if len(usable) == SAMPLES_USED or (usable and ":special" in sample.text):
            break
        if (arguments := with_models(subject, sample, dtype)) is None:
            continue
        shapes = list(Pattern(subject, arguments, frozenset(), False, False).shapes({}))
        counts = [math.prod(shape) for shape in shapes]
        if counts and min(counts) > 0 and max(counts) > 1:
            usable.append((arguments, shapes, sample.unpredictable))
    draw.shuffle(usable)
    for choice, (arguments, shapes, unpredictable) in itertools.product(range(5), usable):
        every, largest = leaves(shapes), max(shapes, key=math.prod)
        first = next((shape for shape in shapes if len(shape) == len(largest)), largest)
        chosen = [every, every, first[:2], first[:1], first[-1:]][choice]
        if growing := frozenset(n for n in chosen if n > 1):
            yield Pattern(subject, arguments, growing, choice == 1, unpredictable)


def relaid(arguments: dict[str, Any], layout: str, written: list[str]) -> dict[str, Any] | None:
    """None if the layout doesn't apply to these operands."""
    tensors = tensors_in(list(arguments.values()))
    if layout == "transposed":
        changed = [x for x in tensors if x.dim() >= 2][:1]
        new = [x.mT.contiguous().mT for x in changed]
    elif layout == "broadcast":
        read = tensors_in([value for name, value in arguments.items() if name not in written])
        changed = [x for x in read[1:] if x.dim() >= 2 and x.dtype == tensors[0].dtype][-1:]
        new = [x[:1].expand_as(x) for x in changed]
    elif layout == "channels_last":
        changed = [x for x in tensors if x.dim() == 4]
        new = [x.contiguous(memory_format=torch.channels_last) for x in changed]
    else:
        return arguments
    replaced = dict(zip(map(id, changed), new, strict=True))
    result = {k: mapped(lambda x: replaced.get(id(x), x), v) for k, v in arguments.items()}
    return result if replaced else None
