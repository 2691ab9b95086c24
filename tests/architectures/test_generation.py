"""The C++ example that generates text, on a tiny seeded GPT-2."""

import subprocess
from pathlib import Path

import hugging_face
import pytest
import tenon
import torch
import transformers as hf
from export_generator import write_generator
from test_architectures import GPT2
from transformers.convert_slow_tokenizer import bytes_to_unicode

PROGRAM = Path(tenon.__file__).parents[3] / "examples/cpp/generate"
MERGES = [("h", "e"), ("Ġ", "t"), ("t", "h"), ("Ġt", "he"), ("e", "r"), ("'", "s"), ("1", "2")]
PROMPT = "there's the  other 121, café"


@pytest.fixture(scope="module")
def generator(tmp_path_factory):
    tokens = [*bytes_to_unicode().values(), *map("".join, MERGES), "<|endoftext|>"]
    tokenizer = hf.GPT2Tokenizer({token: i for i, token in enumerate(tokens)}, MERGES)
    torch.manual_seed(0)
    config = hf.GPT2Config(**GPT2 | {"vocab_size": len(tokens)}, initializer_range=0.5)
    model, folder = (
        hugging_face.for_inference(hf.GPT2LMHeadModel(config)),
        tmp_path_factory.mktemp("gpt2"),
    )
    write_generator(model, tokenizer, 40, folder)
    return model, tokenizer, folder


def test_greedy_tokens_are_pytorchs(generator):
    model, tokenizer, folder = generator
    ids = tokenizer.encode(PROMPT)
    for _ in range(16):
        ids.append(int(model(torch.tensor([ids]), use_cache=False).logits[0, -1].argmax()))
    assert len(set(ids[-16:])) > 8 and tokenizer.eos_token_id not in ids
    output = subprocess.check_output([PROGRAM, folder, PROMPT, "16"])
    spelled = "".join(bytes_to_unicode()[byte] for byte in output.removesuffix(b"\n"))
    assert spelled == "".join(tokenizer.convert_ids_to_tokens(ids))


def test_more_tokens_than_the_cache_holds(generator):
    run = subprocess.run([PROGRAM, generator[2], "the", "50"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (1, "that makes 52 tokens, but the cache holds 40\n")
