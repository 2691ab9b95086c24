"""A tiny member of each family of models, chosen for the operators that it brings."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
import transformers as hf
from test_architectures import ARCHITECTURES, ENCODER, GPT2, TEXT
from torch import nn

LAYER = {**ENCODER, "num_hidden_layers": 1}
DECODER = {**TEXT, **LAYER, "num_key_value_heads": 2, "head_dim": 8, "use_cache": False}
SPEECH = {
    **TEXT,
    **LAYER,
    "conv_dim": (8, 8),
    "conv_stride": (5, 2),
    "conv_kernel": (10, 3),
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
ENCODER_DECODER = {**TEXT, "d_model": 32, "use_cache": False} | {
    f"{side}_{size}": value
    for side in ("encoder", "decoder")
    for size, value in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 48))
}


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(16, 8, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(16, 8, batch_first=True)
        self.head = nn.Linear(8, 5)

    def forward(self, sequence):
        scores = self.head(self.gru(self.lstm(sequence)[0])[1][0])
        return F.normalize(scores), F.cross_entropy(scores, sequence[:, 0, :5].argmax(1))


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoderLayer(16, 4, 24, batch_first=True)
        self.pooler = nn.MultiheadAttention(16, 4, batch_first=True)

    def forward(self, sequence):
        encoded = self.encoder(sequence)
        return self.pooler(encoded[:, :1], encoded, encoded)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU())
        self.bottom = nn.Sequential(nn.Conv2d(4, 6, 3, padding=1), nn.ChannelShuffle(2), nn.PReLU())
        self.up = nn.ConvTranspose2d(6, 4, 2, stride=2)
        self.head = nn.Conv2d(14, 2, 1)

    def forward(self, pixel_values):
        fine = self.down(pixel_values)
        coarse = self.bottom(F.max_pool2d(fine, 2))
        smooth = F.interpolate(coarse, scale_factor=2, mode="bilinear")
        mask = self.head(torch.cat([fine, self.up(coarse), smooth], 1))
        return mask, F.adaptive_max_pool2d(mask, 3)


class KeywordSpotter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(24))
        self.features = nn.Sequential(nn.Conv1d(13, 12, 3), nn.InstanceNorm1d(12), nn.GLU(1))
        self.rnn = nn.RNN(6, 5, batch_first=True)

    def forward(self, input_values):
        spectrum = torch.stft(input_values, 24, 20, window=self.window, return_complex=True)
        return self.rnn(self.features(spectrum.abs().log1p()).mT)[0].log_softmax(-1)


def text(batch):
    mask = torch.ones(batch, 9, dtype=torch.int64)
    mask[-1, -2:] = 0
    return {"input_ids": torch.randint(3, 97, (batch, 9)), "attention_mask": mask}


def tokens(batch):
    return {"input_ids": torch.randint(3, 97, (batch, 5))}


def text_pair(batch):
    return {**text(batch), "decoder_input_ids": torch.randint(3, 97, (batch, 5))}


def images(side):
    return lambda batch: {"pixel_values": torch.randn(batch, 3, side, side)}


def spectrogram_and_text(batch):
    ids = torch.randint(3, 97, (batch, 5))
    return {"input_features": torch.randn(batch, 8, 20), "decoder_input_ids": ids}


def sound(batch):
    return {"input_values": torch.randn(batch, 120)}


def sequences(batch):
    return {"sequence": torch.randn(batch, 4, 16)}


def of(model, **settings):
    """A `transformers` model, by its class's name."""

    def make():
        kind = getattr(hf, model)
        return kind(kind.config_class(**settings))

    return make


@dataclass(frozen=True)
class Family:
    make_model: Callable
    make_inputs: Callable  # For a batch size.
    dtype: torch.dtype = torch.float32
    any_batch: bool = True
    decomposed_too: bool = False


PATCHES = {**LAYER, "patch_size": 8}
FAMILIES = {
    # Text
    "bart": Family(of("BartModel", **ENCODER_DECODER), text_pair),
    "bert_bfloat16": Family(ARCHITECTURES["bert"], text, torch.bfloat16),
    "bloom": Family(
        of("BloomModel", **TEXT, hidden_size=32, n_layer=1, n_head=4, use_cache=False), text
    ),
    "deberta": Family(
        of(
            "DebertaV2Model",
            **TEXT,
            **LAYER,
            relative_attention=True,
            position_buckets=4,
            pos_att_type=["c2p", "p2c"],
        ),
        text,
    ),
    "fnet": Family(of("FNetModel", **TEXT, **LAYER), tokens),
    "gemma2": Family(
        of("Gemma2ForCausalLM", **DECODER, sliding_window=4), text, decomposed_too=True
    ),
    "gpt2": Family(of("GPT2LMHeadModel", **GPT2, use_cache=False), text),
    "gpt_neox": Family(of("GPTNeoXForCausalLM", **TEXT, **LAYER, use_cache=False), text),
    "llama_bfloat16": Family(of("LlamaForCausalLM", **DECODER), text, torch.bfloat16),
    "mixtral": Family(
        of("MixtralForCausalLM", **DECODER, num_local_experts=4), text, decomposed_too=True
    ),
    # Every token goes to both experts, since rounding could change a choice between them.
    "mixtral_bfloat16": Family(
        of("MixtralForCausalLM", **DECODER, num_local_experts=2), text, torch.bfloat16
    ),
    "mpnet": Family(of("MPNetModel", **TEXT, **LAYER), text),
    "t5": Family(
        of(
            "T5ForConditionalGeneration",
            **TEXT,
            d_model=32,
            d_kv=8,
            d_ff=48,
            num_layers=1,
            num_heads=4,
            use_cache=False,
        ),
        text_pair,
        decomposed_too=True,
    ),
    "torch_transformer": Family(Attending, sequences, decomposed_too=True),
    # Vision
    "clip": Family(
        of("CLIPModel", text_config={**TEXT, **LAYER}, vision_config={**PATCHES, "image_size": 16}),
        lambda batch: text(batch) | images(16)(batch),
    ),
    "convnext": Family(
        of("ConvNextV2Model", num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]),
        images(16),
        decomposed_too=True,
    ),
    "dinov2": Family(of("Dinov2Model", **PATCHES, image_size=24), images(16), decomposed_too=True),
    "efficientnet": Family(
        of(
            "EfficientNetModel",
            width_coefficient=1.0,
            depth_coefficient=1.0,
            hidden_dim=1280,
            kernel_sizes=[3, 5],
            in_channels=[32, 8],
            out_channels=[8, 16],
            strides=[1, 2],
            num_block_repeats=[1, 1],
            expand_ratios=[1, 2],
        ),
        images(16),
    ),
    "resnet": Family(ARCHITECTURES["resnet"], images(32)),
    "segformer": Family(
        of(
            "SegformerForSemanticSegmentation",
            num_encoder_blocks=2,
            depths=[1, 1],
            hidden_sizes=[8, 16],
            num_attention_heads=[1, 2],
            sr_ratios=[2, 1],
            decoder_hidden_size=8,
        ),
        images(16),
    ),
    "swin": Family(
        of(
            "SwinModel",
            image_size=16,
            patch_size=2,
            depths=[2],
            num_heads=[2],
            embed_dim=8,
            window_size=4,
        ),
        images(16),
        decomposed_too=True,
    ),
    "unet": Family(UNet, images(16), decomposed_too=True),
    "vit_bfloat16": Family(ARCHITECTURES["vit"], images(24), torch.bfloat16),
    # Speech
    "conformer": Family(
        of("Wav2Vec2ConformerModel", **SPEECH, conv_depthwise_kernel_size=3), sound
    ),
    "keyword_spotter": Family(KeywordSpotter, sound),
    "wav2vec2": Family(of("Wav2Vec2ForCTC", **SPEECH), sound, decomposed_too=True),
    "whisper": Family(
        of(
            "WhisperModel",
            **ENCODER_DECODER,
            num_mel_bins=8,
            max_source_positions=10,
            pad_token_id=0,
        ),
        spectrogram_and_text,
    ),
    # Recurrent
    "lstm_and_gru": Family(Recurrent, sequences, decomposed_too=True),
    "mamba": Family(
        of("MambaForCausalLM", **TEXT, **LAYER, state_size=4, use_cache=False),
        text,
        any_batch=False,
    ),
    "rwkv": Family(
        of("RwkvModel", **TEXT, hidden_size=16, num_hidden_layers=2, use_cache=False), tokens
    ),
}
