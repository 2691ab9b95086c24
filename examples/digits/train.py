"""Trains the digits classifier, and writes it beside this file with the training and held-out data.

The data is the UCI digits, as scikit-learn has it; NOTICE gives its credit and licence.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
HELD_OUT = 360
EPOCHS = 30


class Classifier(nn.Module):  # type: ignore[misc]
    """From [batch, 8, 8] pixels in 0..16 to a logit for each digit."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(32 * 4 * 4, 48), nn.ReLU(), nn.Linear(48, 10)
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(images.unsqueeze(1) / 16))


def train(images: torch.Tensor, labels: torch.Tensor) -> Classifier:
    model = Classifier()
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimiser.step()
        schedule.step()
    model.eval()
    return model


def save(model: Classifier) -> None:
    dynamic = [{0: torch.export.Dim("batch")}]
    program = torch.export.export(model, (torch.zeros(2, 8, 8),), dynamic_shapes=dynamic)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds the paths of whoever ran this.
    torch.export.save(program, FOLDER / "digits.pt2")


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images, labels = torch.from_numpy(digits.images).float(), torch.from_numpy(digits.target)
    held_out, training = torch.randperm(len(images)).tensor_split([HELD_OUT])

    model = train(images[training], labels[training])
    save(model)
    seen = {"images": images[training].byte(), "labels": labels[training].byte()}
    save_file(seen, FOLDER / "training.safetensors")
    np.save(FOLDER / "images.npy", images[held_out].numpy())
    np.save(FOLDER / "labels.npy", labels[held_out].numpy())
    right = int((model(images[held_out]).argmax(1) == labels[held_out]).sum())
    print(f"{right} of {HELD_OUT} held-out digits are classified correctly")


if __name__ == "__main__":
    main()
