"""The shapes of well-known models, in PyTorch alone, with seeded weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Module: Any = nn.Module


class Attention(Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int, is_causal: bool, groups: int = 0) -> None:
        """With groups, it has rotary positions and no biases."""
        super().__init__()
        self.size, self.is_causal, self.is_rotary = width // heads, is_causal, groups > 0
        shared = self.size * (groups or heads)
        self.query, self.key, self.value, self.out = (
            nn.Linear(width, count, bias=not groups) for count in (width, shared, shared, width)
        )
        angles = torch.outer(torch.arange(128), 1e4 ** -torch.linspace(0, 1, self.size // 2))
        self.register_buffer("cos", angles.cos().repeat(1, 2))
        self.register_buffer("sin", angles.sin().repeat(1, 2))

    def turned(self, x: Any) -> Any:
        first, second = x.chunk(2, -1)
        tokens = x.shape[2]
        return x * self.cos[:tokens] + torch.cat([-second, first], -1) * self.sin[:tokens]

    def forward(self, x: Any) -> Any:
        q, k, v = (
            project(x).unflatten(-1, (-1, self.size)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        if self.is_rotary:
            q, k = self.turned(q), self.turned(k)
        mixed = functional.scaled_dot_product_attention(
            q, k, v, is_causal=self.is_causal, enable_gqa=self.is_rotary
        )
        return self.out(mixed.transpose(1, 2).flatten(2))


class Residual(Module):  # type: ignore[misc]
    def __init__(self, *layers: Any, shortcut: Any = None) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: Any) -> Any:
        return self.shortcut(x) + self.body(x)


class Gated(Module):  # type: ignore[misc]
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.gate, self.up = (nn.Linear(width, inner, bias=False) for _ in range(2))
        self.down = nn.Linear(inner, width, bias=False)

    def forward(self, x: Any) -> Any:
        return self.down(functional.silu(self.gate(x)) * self.up(x))


class Positions(Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(128, width))

    def forward(self, x: Any) -> Any:
        return x + self.table[: x.shape[1]]


class Pixels(Module):  # type: ignore[misc]
    """From bytes to the model's dtype."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scale", torch.full((1,), 1 / 128))

    def forward(self, x: Any) -> Any:
        return x * self.scale - 1


def feed_forward(width: int, approximate: str) -> list[Any]:
    return [nn.Linear(width, 4 * width), nn.GELU(approximate), nn.Linear(4 * width, width)]


def minilm(tiny: bool) -> tuple[list[Any], tuple[int, ...]]:
    width, depth, words = (24, 1, 256) if tiny else (384, 6, 30522)
    layers = [nn.Embedding(words, width), Positions(width), nn.LayerNorm(width)]
    for _ in range(depth):
        layers += [Residual(Attention(width, 12, False)), nn.LayerNorm(width)]
        layers += [Residual(*feed_forward(width, "none")), nn.LayerNorm(width)]
    return layers, (8 if tiny else 128,)


def gpt2(tiny: bool) -> tuple[list[Any], tuple[int, ...]]:
    width, depth, words = (24, 1, 256) if tiny else (768, 6, 50257)
    layers = [nn.Embedding(words, width), Positions(width)]
    for _ in range(depth):
        layers.append(Residual(nn.LayerNorm(width), Attention(width, 12, True)))
        layers.append(Residual(nn.LayerNorm(width), *feed_forward(width, "tanh")))
    return [*layers, nn.LayerNorm(width), nn.Linear(width, words, bias=False)], (8 if tiny else 64,)


def llama(tiny: bool) -> tuple[list[Any], tuple[int, ...]]:
    width, depth, words = (36, 1, 256) if tiny else (576, 8, 8192)
    layers = [nn.Embedding(words, width)]
    for _ in range(depth):
        layers.append(Residual(nn.RMSNorm(width, 1e-6), Attention(width, 9, True, groups=3)))
        layers.append(Residual(nn.RMSNorm(width, 1e-6), Gated(width, width * 8 // 3)))
    head = [nn.RMSNorm(width, 1e-6), nn.Linear(width, words, bias=False)]
    return layers + head, (8 if tiny else 32,)


def normalised(before: int, after: int, size: int, stride: int = 1) -> list[Any]:
    return [nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after)]


def resnet50(tiny: bool) -> tuple[list[Any], tuple[int, ...]]:
    stem, depths, side = (4, [1, 1], 16) if tiny else (64, [3, 4, 6, 3], 224)
    layers = [Pixels(), *normalised(3, stem, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    width = stem
    for stage, depth in enumerate(depths):
        inner = stem << stage
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            body = [*normalised(width, inner, 1), nn.ReLU(), *normalised(inner, inner, 3, stride)]
            body += [nn.ReLU(), *normalised(inner, 4 * inner, 1)]
            shortcut = None if block else nn.Sequential(*normalised(width, 4 * inner, 1, stride))
            layers += [Residual(*body, shortcut=shortcut), nn.ReLU()]
            width = 4 * inner
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000)]
    return layers + head, (3, side, side)


# Each gives its layers, and the shape of one example.
MODELS: dict[str, Callable[[bool], tuple[list[Any], tuple[int, ...]]]] = {
    "minilm": minilm,
    "gpt2": gpt2,
    "resnet50": resnet50,
    "llama": llama,
}


def make(name: str, tiny: bool) -> tuple[Any, Callable[[int], Any]]:
    """The model, and a maker of its input for a batch size: tokens, or pixels as bytes."""
    torch.manual_seed(0)
    layers, shape = MODELS[name](tiny)
    dtype = torch.int64 if len(shape) == 1 else torch.uint8
    model = nn.Sequential(*layers).eval().requires_grad_(False)
    return model, lambda batch: torch.randint(256, (batch, *shape), dtype=dtype)
