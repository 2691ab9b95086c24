"""Prints the module Tensor, with a function for each schema. Usage: functions.py OPERATORS.json"""

import json
import sys
from pathlib import Path

from naming import POSITIONAL, Json, full_name, identifier, short_names, split

# For each type, the constructor or function of Value that boxes it.
BOXES = {
    "Tensor": "Tensor",
    "Storage": "Tensor",
    "int": "Int",
    "float": "Float",
    "bool": "Bool",
    "Scalar": "scalar",
    "str": "String",
    "ScalarType": "Dtype",
    "Layout": "Layout",
    "Device": "Device",
    "MemoryFormat": "Memory_format",
    "Generator": "Generator",
    "Stream": "Stream",
    "Tensor[]": "Tensors",
    "Tensor?[]": "optional_tensors",
    "int[]": "Ints",
    "float[]": "floats",
    "bool[]": "bools",
    "Scalar[]": "scalars",
    "str[]": "strings",
}
# Their schemas say that they give a view, but they copy where they must.
MAY_COPY = (
    "_autocast",
    "coalesce",
    "contiguous",
    "flatten",
    "pin_memory",
    "ravel",
    "reshape",
    "resolve",
    "to",
)


def may_be_left_out(argument: Json) -> bool:
    return bool(argument["optional"]) or "default" in argument


def labels(arguments: list[Json]) -> list[str]:
    names: list[str] = []
    for argument in arguments:
        name = identifier(argument["name"])
        names.append(name + "_" * (name in names))
    return names


def parameters(arguments: list[Json]) -> str:
    """Optional ones come first, so that a positional one can end the call."""
    named = list(zip(labels(arguments), arguments, strict=True))
    optional = [f"?{name}" for name, argument in named if may_be_left_out(argument)]
    required = [
        name if name in POSITIONAL else f"~{name}"
        for name, argument in named
        if not may_be_left_out(argument)
    ]
    needs_unit = (optional or not required) and not POSITIONAL.intersection(required)
    return " ".join(optional + required + ["()"] * bool(needs_unit))


def boxed(name: str, argument: Json) -> str:
    box = BOXES[argument["type"]]
    if not may_be_left_out(argument):
        return f"V.{box} {name}"
    absent = "or_default" if "default" in argument else "or_none"
    return f"V.{absent} V.{box.lower()} {name}"


def is_only_a_view(operator: Json) -> bool:
    results = operator["results"]
    aliased = bool(results) and all(r["alias"] and not r["written"] for r in results)
    return aliased and not split(operator)[0].startswith(MAY_COPY)


def definition(number: int, operator: Json) -> str:
    arguments = operator["arguments"]
    values = "; ".join(map(boxed, labels(arguments), arguments))
    quick = str(is_only_a_view(operator)).lower()
    call = f'V.call_numbered {number} "{operator["name"]}" {quick} [|{values}|]'
    unboxes = [f"V.to_{BOXES[result['type']].lower()}" for result in operator["results"]]
    if len(unboxes) > 1:
        items = ", ".join(f"{unbox} (V.item r {i})" for i, unbox in enumerate(unboxes))
        body = f"let r = {call} in ({items})"
    else:
        body = f"{unboxes[0] if unboxes else 'Stdlib.ignore'} ({call})"
    doc = f"[@@ocaml.doc {json.dumps('{v ' + operator['schema'] + ' v}')}]"
    return f"let {full_name(operator)} {parameters(arguments)} =\n  {body}\n{doc}"


def main() -> None:
    listed = json.loads(Path(sys.argv[1]).read_text())
    operators = [operator for operator in listed if operator["c_name"]]
    print(
        "(* Generated from the catalogue. *)\ninclude Tensor_base\nopen struct module V = Value end"
    )
    for number, operator in enumerate(operators):
        print(definition(number, operator))
    for short, full in short_names(operators).items():
        print(f"let {short} = {full}")


if __name__ == "__main__":
    main()
