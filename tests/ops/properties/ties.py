"""Among equal elements, any one's index is right, unless a stable order was asked for."""

import torch

from properties import defining_property


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def assert_picks(indices, values, answer):
    x, dim = torch.atleast_1d(answer.arguments["self"]), answer.arguments["dim"]
    if indices.dim() < x.dim():
        indices, values = indices.unsqueeze(dim), values.unsqueeze(dim)
    assert indices.min() >= 0 and indices.max() < x.shape[dim], "an index is out of range"
    assert indices.sort(dim).values.diff(dim=dim).all(), "an index is given twice"
    assert_same(x.gather(dim, indices), values)


@defining_property("kthvalue", "median", "mode", "nanmedian", free=[1])
def the_index_points_at_the_value(answer):
    assert_picks(answer.results[1], answer.results[0], answer)


@defining_property("topk", free=[0, 1])
def the_indices_pick_the_top_values(answer):
    (values, indices), expected = answer.results, answer.expected[0]
    assert_picks(indices, values, answer)
    if not answer.arguments["sorted"]:
        values, expected = (x.sort(answer.arguments["dim"]).values for x in (values, expected))
    assert_same(values, expected)


@defining_property("sort", free=[1])
def the_indices_put_it_in_order(answer):
    assert not answer.arguments.get("stable"), "a stable order was asked for"
    assert_picks(answer.results[1], answer.results[0], answer)


@defining_property("argsort", free=[0])
def the_indices_give_pytorchs_values(answer):
    assert not answer.arguments.get("stable"), "a stable order was asked for"
    values = answer.arguments["self"].gather(answer.arguments["dim"], answer.expected[0])
    assert_picks(answer.results[0], values, answer)
