"""The models that are timed, their inputs, and their exports."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hugging_face
import torch
import transformers
from hugging_face import Inputs, for_inference, load
from torch.export import Dim

EFFICIENTNET_B0 = {
    "image_size": 224,
    "width_coefficient": 1.0,
    "depth_coefficient": 1.0,
    "hidden_dim": 1280,
}
# With a smaller vocabulary.
DEBERTA_V3_XSMALL = {
    "vocab_size": 8192,
    "hidden_size": 384,
    "intermediate_size": 1536,
    "num_hidden_layers": 12,
    "num_attention_heads": 6,
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
}


def seeded_llama() -> Any:
    config = transformers.LlamaConfig(
        vocab_size=8192,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=8,
        num_attention_heads=9,
        num_key_value_heads=3,
    )
    return for_inference(transformers.LlamaForCausalLM(config))


def seeded(family: str, **settings: Any) -> Any:
    """With batch statistics that suit its weights, or its activations would shrink to nothing."""
    config = transformers.AutoConfig.for_model(family, **settings)
    model = transformers.AutoModel.from_config(config).requires_grad_(False)
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for layer in norms:
        layer.reset_parameters()
        layer.momentum = 1.0
    if norms:
        model.train()(torch.randn(2, 3, 224, 224))
    return for_inference(model)


def t5_encoder() -> Any:
    return for_inference(transformers.T5EncoderModel.from_pretrained("google-t5/t5-small"))


def whisper_encoder() -> Any:
    return load("openai/whisper-tiny").get_encoder()


def wav2vec2() -> Any:
    return load("facebook/wav2vec2-base-960h")


@dataclass(frozen=True)
class Case:
    make: Callable[[], Any]
    tokens: int = 0
    sound: tuple[int, ...] = ()  # The sizes of one sample.

    def model(self) -> Any:
        torch.manual_seed(0)
        return self.make()

    def inputs(self, model: Any, batch: int, tokens: int | None = None) -> Inputs:
        if self.sound:
            noise = torch.randn(batch, *self.sound, generator=torch.Generator().manual_seed(1))
            made = {model.main_input_name: noise}
        else:
            made = hugging_face.make_inputs(model, batch, tokens or self.tokens, seed=1)
        return {name: x.to(model.dtype) if x.is_floating_point() else x for name, x in made.items()}

    def export(self, model: Any) -> Any:
        """For any batch size, and any number of tokens."""
        example = self.inputs(model, batch=2, tokens=9)
        axes = dict.fromkeys([0, 1] if self.tokens else [0], Dim.DYNAMIC)
        return torch.export.export(model, (), example, dynamic_shapes=dict.fromkeys(example, axes))


CASES = {
    "minilm": Case(functools.partial(load, "sentence-transformers/all-MiniLM-L6-v2"), tokens=128),
    "distilgpt2": Case(functools.partial(load, "distilbert/distilgpt2"), tokens=64),
    "resnet50": Case(functools.partial(load, "microsoft/resnet-50")),
    "vit": Case(functools.partial(load, "google/vit-base-patch16-224")),
    "llama": Case(seeded_llama, tokens=32),
    "t5": Case(t5_encoder, tokens=100),
    "whisper": Case(whisper_encoder, sound=(80, 3000)),
    "wav2vec2": Case(wav2vec2, sound=(16000,)),
    "convnext": Case(functools.partial(seeded, "convnext", layer_scale_init_value=1.0)),
    "mobilenet": Case(functools.partial(seeded, "mobilenet_v2")),
    "regnet": Case(functools.partial(seeded, "regnet", depths=[1, 3, 6, 2])),
    "swin": Case(functools.partial(seeded, "swin")),
    "efficientnet": Case(functools.partial(seeded, "efficientnet", **EFFICIENTNET_B0)),
    "segformer": Case(functools.partial(seeded, "segformer")),
    "poolformer": Case(functools.partial(seeded, "poolformer", layer_scale_init_value=1.0)),
    "deberta": Case(functools.partial(seeded, "deberta-v2", **DEBERTA_V3_XSMALL), tokens=128),
}


def kept(path: Path, write: Callable[[Path], object]) -> Path:
    """Writes the file unless an earlier run has."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".unfinished{path.suffix}")
        write(unfinished)
        unfinished.replace(path)
    return path


def exported(name: str, model: Any, folder: Path) -> Path:
    suffix = "" if model.dtype == torch.float32 else "-bfloat16"
    return kept(
        folder / f"{name}{suffix}.pt2",
        lambda path: torch.export.save(CASES[name].export(model), path),
    )
