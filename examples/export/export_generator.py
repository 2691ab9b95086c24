"""Writes a GPT-2 decoder and its vocabulary to a folder, for examples/cpp/generate.cpp."""

import argparse
from pathlib import Path
from typing import Any

import decoder_caches
import hugging_face
import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode


def write_generator(model: Any, tokenizer: Any, max_tokens: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    program = decoder_caches.export_with_static_cache(model, max_tokens)
    torch.export.save(program, folder / "decoder.pt2")

    # The vocabulary spells each byte as a printable character.
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    text = {
        "token_bytes": torch.tensor([byte_of[x] for x in "".join(tokens)], dtype=torch.uint8),
        "token_lengths": torch.tensor([len(token) for token in tokens]),
        "end_of_text": torch.tensor(tokenizer.eos_token_id),
        "max_tokens": torch.tensor(max_tokens),
    }
    save_file(text, folder / "text.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="such as openai-community/gpt2, or a folder")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--max-tokens", type=int, default=256, help="the cache's length")
    options = parser.parse_args()
    model, tokenizer = hugging_face.load(options.name), AutoTokenizer.from_pretrained(options.name)
    write_generator(model, tokenizer, options.max_tokens, options.folder)


if __name__ == "__main__":
    main()
