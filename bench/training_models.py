"""Three small networks to train, each from a batch and its labels to a loss."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn


class WithLoss(nn.Module):  # type: ignore[misc]
    def __init__(self, *layers: Any) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, inputs: Any, labels: Any) -> Any:
        return nn.functional.cross_entropy(self.layers(inputs).flatten(0, -2), labels.flatten())


def normalised_convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class ResidualBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = normalised_convolution(inputs, outputs, 3, stride)
        self.second = normalised_convolution(outputs, outputs, 3)
        self.skip = normalised_convolution(inputs, outputs, 1, 2) if stride > 1 else nn.Identity()

    def forward(self, x: Any) -> Any:
        return torch.relu(self.second(torch.relu(self.first(x))) + self.skip(x))


class Positions(nn.Module):  # type: ignore[misc]
    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(tokens, width) / 10)

    def forward(self, x: Any) -> Any:
        return x + self.table


Case = tuple[Any, Callable[[], tuple[Any, Any]]]  # A network, and a maker of batches.


def mlp(batch: int = 128, width: int = 512) -> Case:
    layers = [nn.Linear(784, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
    network = WithLoss(*layers, nn.Linear(width, 10))
    return network, lambda: (torch.randn(batch, 784), torch.randint(10, (batch,)))


def resnet(batch: int = 32, width: int = 16, side: int = 32, depth: int = 2) -> Case:
    """In the style of the CIFAR-10 networks: three stages of `depth` blocks."""
    widths = [width] + [width << stage for stage in range(3) for _ in range(depth)]
    network = WithLoss(
        normalised_convolution(3, width, 3),
        nn.ReLU(),
        *map(ResidualBlock, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(widths[-1], 10),
    )
    return network, lambda: (torch.randn(batch, 3, side, side), torch.randint(10, (batch,)))


def transformer(
    batch: int = 16, width: int = 128, tokens: int = 64, depth: int = 4, dropout: float = 0.0
) -> Case:
    vocabulary = 8 * width
    blocks = [
        nn.TransformerEncoderLayer(
            width, 4, 4 * width, dropout, "gelu", batch_first=True, norm_first=True
        )
        for _ in range(depth)
    ]
    network = WithLoss(
        nn.Embedding(vocabulary, width),
        Positions(tokens, width),
        *blocks,
        nn.LayerNorm(width),
        nn.Linear(width, vocabulary),
    )
    return network, lambda: tuple(torch.randint(vocabulary, (batch, tokens)) for _ in range(2))
