"""What training asks of the layers and optimisers, beyond one call at a time."""

import pytest
import tenon
import torch
import torch.nn.functional as F
from outcome import download, uploaded

aten = torch.ops.aten


def call(name, *arguments, **named):
    return tenon.call(f"aten::{name}", *arguments, **named)


def fetch(tensor):
    return download(call("clone", call("detach", tensor)))


def assert_same_gradients(function, tensors, device, **tolerance):
    """`function` takes a way to call operators, and the tensors."""
    theirs = [x.clone().requires_grad_(x.is_floating_point()) for x in tensors]
    ours = uploaded(tensors, device)
    for x, like in zip(ours, theirs, strict=True):
        x.requires_grad = like.requires_grad
    expected = function(lambda name, *rest, **named: getattr(aten, name)(*rest, **named), *theirs)
    weights = torch.randn_like(expected)
    wanted = torch.autograd.grad(expected, [x for x in theirs if x.requires_grad], weights)
    inputs = [x for x in ours if x.requires_grad]
    found = tenon.grad([function(call, *ours)], inputs, uploaded([weights], device))
    torch.testing.assert_close([fetch(x) for x in found], list(wanted), **tolerance)


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_gradients_add_up_over_blocks_of_queries(is_causal, device):
    if device != "cpu":
        pytest.skip("a second block needs two million scores")
    tensors = [torch.randn(1, heads, 800, 4) for heads in (4, 2, 2)]

    def attend(run, *operands):
        return run("scaled_dot_product_attention", *operands, is_causal=is_causal, enable_gqa=True)

    assert_same_gradients(attend, tensors, device)


def test_batch_norm_may_run_twice_before_its_gradient(device):
    def twice(run, x, weight):
        mean, variance = (run("clone", run("detach", weight)) for _ in range(2))
        for _ in range(2):
            x = run(
                "batch_norm", run("sin", x), weight, None, mean, variance, True, 0.1, 1e-5, True
            )
        return x

    assert_same_gradients(twice, [torch.randn(6, 3).double(), torch.rand(3).double()], device)


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_indices_after_the_last_bag_get_a_gradient_only_if_they_were_used(mode, device):
    weight, indices, offsets = uploaded(
        [torch.eye(4), torch.arange(4), torch.tensor([0, 1, 3])], device
    )
    weight.requires_grad = True
    bags = call("embedding_bag", weight, indices, offsets, False, mode, False, None, True)[0]
    (gradient,) = tenon.grad(call("sum", bags), weight)
    assert (fetch(gradient).diagonal()[3] != 0) == (fetch(bags)[1, 3] != 0)


def test_batch_norm_in_parts_is_batch_norm(device):
    x, grad = torch.randn(7, 3, 2).double().requires_grad_(), torch.randn(7, 3, 2).double()
    weight, bias = torch.randn(2, 3).double()
    running = [torch.zeros(3).double(), torch.ones(3).double()]
    w, b, counts, *ours = uploaded([weight, bias, torch.tensor([10, 4]), *running], device)
    expected = F.batch_norm(x, *running, weight, bias, training=True)
    parts, grads = (uploaded(list(y.detach().split(5)), device) for y in (x, grad))

    local = [call("batch_norm_stats", part, 1e-5) for part in parts]
    stacked = [call("stack", list(values)) for values in zip(*local, strict=True)]
    whole = call(
        "batch_norm_gather_stats_with_counts", parts[0], *stacked, *ours, 0.1, 1e-5, counts
    )
    results = [call("batch_norm_elemt", part, w, b, *whole, 1e-5) for part in parts]
    pairs = list(zip(grads, parts, strict=True))
    sums = [call("batch_norm_backward_reduce", *p, *whole, w, True, False, False) for p in pairs]
    totals = [call("add.Tensor", sums[0][i], sums[1][i]) for i in range(2)]
    slopes = [call("batch_norm_backward_elemt", *p, *whole, w, *totals, counts) for p in pairs]

    torch.testing.assert_close(
        [fetch(y) for y in (call("cat", results), call("cat", slopes), *ours)],
        [expected, *torch.autograd.grad(expected, x, grad), *running],
    )


ADAM = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "amsgrad": False}
STEPS = {
    "adam": (lambda a, b, count: [[a], [b], [], [count]], ADAM),
    "adamw": (lambda a, b, count: [[a], [b], [], [count]], ADAM),
    "adagrad": (lambda a, b, count: [[a], [count]], {"lr_decay": 0.5, "eps": 1e-8}),
    "sgd": (
        lambda a, b, count: [[a]],
        {"momentum": 0.9, "dampening": 0.0, "nesterov": True, "is_first_step": False},
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_recorded_step_follows_its_count_rate_and_scale(name, device):
    lists, options = STEPS[name]
    theirs = [torch.randn(37), torch.zeros(37), torch.zeros(37), torch.zeros(())]
    ours = uploaded(theirs, device)

    def step(function, state, grad, lr, scale, found):
        scaling = {"grad_scale": scale, "found_inf": found}
        function(
            [state[0]],
            [grad],
            *lists(*state[1:]),
            lr=lr,
            weight_decay=0.1,
            maximize=False,
            **scaling,
            **options,
        )

    @tenon.compile
    def recorded(*arguments):
        call("add_.Scalar", ours[3], 1)
        step(lambda *a, **k: call(f"_fused_{name}_.tensor_lr", *a, **k), ours, *arguments)
        return []

    for numbers in [(0.1, 2.0, 0.0), (0.3, 4.0, 1.0), (0.2, 8.0, 0.0), (0.05, 1.0, 0.0)]:
        arguments = [torch.randn(37), *map(torch.tensor, numbers)]
        recorded(*uploaded(arguments, device))
        theirs[3] += 1
        step(getattr(aten, f"_fused_{name}_").tensor_lr, theirs, *arguments)
        torch.testing.assert_close([fetch(x) for x in ours], theirs)
    assert recorded.statistics["recordings"] == 1
