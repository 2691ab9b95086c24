"""torch.compile with the backend "tenon"."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import tenon
import torch
import training_models
from tenon._native import testing

SMALL = {
    "resnet": lambda: training_models.resnet(batch=4, width=4, side=8, depth=1),
    "transformer": lambda: training_models.transformer(batch=2, width=16, tokens=6, depth=1),
}


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.compiler.reset()


def compiled(function, device="cpu", **options):
    return torch.compile(
        function, backend="tenon", options={"device": device}, fullgraph=True, **options
    )


def losses_of(network, forward, batches):
    optimiser = torch.optim.SGD(network.parameters(), lr=0.02, momentum=0.9)
    losses = []
    for batch in batches:
        optimiser.zero_grad()
        losses.append(forward(*batch))
        losses[-1].backward()
        optimiser.step()
    return torch.stack(losses).detach()


@pytest.mark.parametrize(
    ("name", "where"), [*((x, "device") for x in SMALL), ("resnet", "mock_device")]
)
def test_twenty_steps_follow_eager(name, where, request):
    network, make_batch = SMALL[name]()
    twin, batches = copy.deepcopy(network), [make_batch() for _ in range(20)]
    actual = losses_of(twin, compiled(twin, request.getfixturevalue(where)), batches)
    torch.testing.assert_close(actual, losses_of(network, network, batches), rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(twin.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-4)


def test_pytorch_computes_nothing():
    layer = torch.nn.Linear(4, 3)
    forward, x = compiled(lambda x: layer(x).tanh().sum()), torch.randn(2, 4)
    forward(x).backward()
    with torch.profiler.profile() as profile:
        forward(x).backward()
    names = {event.name for event in profile.events()}
    assert not names & {"aten::addmm", "aten::mm", "aten::tanh", "aten::tanh_backward"}


def test_memory_is_shared_on_cpu():
    def grow(x):
        x.mul_(2)
        return x + 1

    function, x = compiled(grow), torch.ones(1 << 16)
    function(x)
    before = testing.live_bytes("cpu")
    results = [function(x) for _ in range(3)]
    # Each result is Tenon's own buffer, and the input was written where it is.
    assert testing.live_bytes("cpu") - before == 3 * x.nbytes
    assert x[0] == 16 and results[-1][0] == 17


def test_sizes_may_change():
    def function(x):
        return (x.view(x.shape[0] * 2, -1).softmax(0) / x.shape[0]).t()

    ours = compiled(function, dynamic=True)
    for rows in (3, 5, 5, 5, 8):
        x = torch.randn(rows, 6, requires_grad=True)
        actual, expected = ours(x), function(x)
        torch.testing.assert_close(actual, expected, check_stride=True)
        seed = torch.randn_like(expected)
        torch.testing.assert_close(*(torch.autograd.grad(y, x, seed) for y in (actual, expected)))


def test_results_keep_their_layout():
    layer = torch.nn.Conv2d(2, 3, 3)
    x = torch.randn(2, 2, 5, 5)
    torch.testing.assert_close(compiled(layer)(x), layer(x), check_stride=True)


def test_dropout_follows_the_seed():
    function, x = compiled(lambda x: torch.dropout(x, 0.5, True)), torch.ones(256)
    torch.manual_seed(1)
    masks = [function(x) for _ in range(4)]
    assert len({tuple(mask.tolist()) for mask in masks}) == 4
    torch.manual_seed(1)
    assert all(torch.equal(function(x), mask) for mask in masks)


def test_an_operator_that_tenon_lacks_is_named():
    @torch.library.custom_op("elsewhere::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)
    with pytest.raises(Exception, match="Tenon lacks these operators: elsewhere.twice"):
        compiled(lambda x: twice(x) + 1)(torch.ones(2))


def test_bad_options_are_named():
    with pytest.raises(Exception, match="nowhere"):
        compiled(torch.sin, "nowhere")(torch.ones(2))
    with pytest.raises(Exception, match="also speed"):
        torch.compile(torch.cos, backend="tenon", options={"speed": 1})(torch.ones(2))


def test_two_ranks_match_one_process(tmp_path):
    script = Path(__file__).with_name("data_parallel_rank.py")
    ranks = [subprocess.Popen([sys.executable, script, str(i), tmp_path]) for i in range(2)]
    assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    torch.manual_seed(0)
    network, make_batch = training_models.mlp(batch=8, width=16)
    losses_of(network, network, [make_batch() for _ in range(5)])
    for i in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{i}.pt"), network.state_dict())


def test_compile_in_python_replays():
    step = tenon.compile(lambda x, scale: [tenon.call("aten::mul.Tensor", x, scale)])
    for value in (1.0, 2.0):
        (result,) = step(torch.full((3,), value), 2)
        assert torch.from_dlpack(result).tolist() == [2 * value] * 3
    assert (step.statistics["recordings"], step.statistics["replays"]) == (1, 2)
    with pytest.raises(ValueError, match="recording"):
        tenon.compile(lambda x: [tenon.call("aten::item", x)])(torch.ones(1))
