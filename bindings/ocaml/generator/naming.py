"""ocaml-torch's names, for the operators that `tenon ops --json` lists and their arguments."""

from collections import defaultdict
from typing import Any

Json = dict[str, Any]

KEYWORDS = {"end", "to", "val", "method", "new", "object", "type", "or", "mod", "lazy", "include"}
# Every other argument has a label.
POSITIONAL = {"self", "other", "input", "tensor", "tensors"}

# Where `plainness` would choose another overload than ocaml-torch does.
PLAIN_OVERLOADS = {
    "Scalar": """
        __and__ __iand__ __ilshift__ __ior__ __irshift__ __ixor__ __lshift__ __or__ __rshift__
        __xor__ bitwise_and bitwise_and_ bitwise_or bitwise_or_ bitwise_xor bitwise_xor_ eq eq_ fill
        fill_ float_power_ fmod fmod_ ge ge_ greater greater_ greater_equal greater_equal_ gt gt_ le
        le_ lerp lerp_ less less_ less_equal less_equal_ lt lt_ masked_fill masked_fill_ ne ne_
        not_equal not_equal_ pow_ remainder remainder_""",
    "Tensor_Tensor": "float_power isin pow",
    "IntList": "ctc_loss",
    "grad_input": "_slow_conv2d_backward",
    "input": "gru lstm rnn_relu rnn_tanh",
    "int": "dsplit hsplit vsplit",
    "intlist": "moveaxis movedim",
    "sections": "tensor_split",
    "x": "trapz",
}
# scatter.reduce has taken the name scatter_reduce.
RENAMED = {
    "_scatter_reduce": "scatter_reduce_two",
    "_scatter_reduce_": "scatter_reduce_two_",
    "_scatter_reduce_two_out": "scatter_reduce_two_out",
}


def identifier(name: str) -> str:
    return name.lower() + "_" * (name.lower() in KEYWORDS)


def split(operator: Json) -> tuple[str, str]:
    function, _, overload = operator["name"].removeprefix("aten::").partition(".")
    return function, overload


def full_name(operator: Json) -> str:
    """add.Scalar is add_scalar, and add_.Scalar is add_scalar_."""
    function, overload = split(operator)
    if not overload:
        return identifier(function)
    return identifier(f"{function}{overload}_" if function[-1] == "_" else f"{function}_{overload}")


def plainness(operator: Json) -> tuple[int, ...]:
    """Of a function's overloads, the least gets the function's own name too."""
    function, overload = split(operator)
    arguments = operator["arguments"]
    return (
        function not in PLAIN_OVERLOADS.get(overload, "").split(),
        any(argument["written"] and argument["keyword_only"] for argument in arguments),
        "Dimname" in operator["schema"],
        len(arguments),
        overload != "Tensor",
    )


def short_names(operators: list[Json]) -> dict[str, str]:
    """For each function whose overloads all have names, which of them its own name stands for."""
    overloads = defaultdict(list)
    for operator in operators:
        overloads[split(operator)[0]].append(operator)
    taken = {full_name(operator) for operator in operators}
    if len(taken) != len(operators):
        raise SystemExit("two schemas have the same OCaml name")
    return RENAMED | {
        identifier(function): full_name(min(group, key=plainness))
        for function, group in overloads.items()
        # `to_` takes a device, which no overload does alone.
        if identifier(function) not in taken and function != "to"
    }
