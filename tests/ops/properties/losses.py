import torch

from . import defining_property


@defining_property("_ctc_loss", free=[1])
def the_paths_agree_within_the_lengths(answer):
    """PyTorch leaves the rest of `log_alpha` unset."""
    lengths = zip(
        answer.arguments["input_lengths"], answer.arguments["target_lengths"], strict=True
    )
    for ours, theirs, (steps, labels) in zip(
        answer.results[1], answer.expected[1], lengths, strict=True
    ):
        live = (slice(steps), slice(2 * labels + 1))
        torch.testing.assert_close(ours[live], theirs[live])
