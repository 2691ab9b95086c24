"""The sweep's cases, checks and summaries. No time is asserted."""

import random
from xml.etree import ElementTree

import pytest
import sweep_chart
import torch
from sweep_calls import Call, disagreement
from sweep_cases import Stretch, patterns, relaid, subjects
from sweep_report import Case, Sweep


@pytest.fixture(scope="module")
def by_name():
    return {subject.name.removeprefix("aten::"): subject for subject in subjects()}


def stretched(subject, elements):
    draw = random.Random(0)
    pattern = next(patterns(subject, "float32", draw))
    return pattern.fill(Stretch(pattern.sizes_for(elements, odd=True), "cpu"), draw)


def test_operators_have_their_family_and_out_form(by_name):
    assert by_name["add.Tensor"].family == "pointwise"
    assert by_name["add.Tensor"].out_name == "aten::add.out"
    assert by_name["max_pool2d"].family == "pooling"


def test_indices_grow_with_their_axis(by_name):
    arguments = stretched(by_name["embedding"], 50_000)
    table = arguments["weight"]
    assert 40_000 < table.numel() <= 50_000
    assert len(table) / 2 < arguments["indices"].max() < len(table)


def test_a_layout_changes_only_strides():
    x = torch.rand(2, 3, 4, 5)
    for layout, strides in (("transposed", (60, 20, 1, 4)), ("channels_last", (60, 1, 15, 3))):
        changed = relaid({"self": x}, layout, [])["self"]
        assert changed.stride() == strides and torch.equal(changed, x)
    assert relaid({"self": x}, "broadcast", []) is None


def test_one_wrong_element_is_noticed(by_name):
    call = Call("aten::mul.Tensor", stretched(by_name["mul.Tensor"], 1000))
    expected, actual, _ = call.run()
    assert disagreement(call, expected, actual, "") is None
    actual[0].view(-1)[-1] += 0.1
    assert "result 0 is off" in disagreement(call, expected, actual, "")


def test_summaries_and_the_chart_include_losses():
    cases = [
        Case("add", False, ratio, 1, "pointwise", "small", "float32", "contiguous", 1, "", 0)
        for ratio in (16, 0.5, 1)
    ]
    results = Sweep(0, "cpu", cases).as_json()
    assert [case["ratio"] for case in results["cases"]] == [0.5, 1, 16]
    assert results["summaries"]["small, allocating"] == pytest.approx(
        {"cases": 3, "mean_ratio": 2, "share_from_0.9": 2 / 3, "under_0.7": 1}
    )
    chart = ElementTree.fromstring(sweep_chart.chart(results))
    losses = [x.get("d") for x in chart if x.get("stroke") == sweep_chart.LOSS]
    assert "".join(losses).count("M") == 1
