"""A formula for each primitive, in the bytes that formula.cpp reads."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

HEADER = Path(__file__).resolve().parents[2] / "plugin_api/include/tenon/plugin/formula.h"
MAP, REDUCE, SCAN, SCATTER, MATMUL = 0, 1, 2, 3, 5
TYPES = {"bool": 0, "i32": 4, "i64": 5, "f16": 6, "f32": 8, "f64": 9, "-": 255}

# The instructions that aren't lowered, which the header numbers from 0.
OPS = re.findall(r"^  TENON_OP_(\w+),", HEADER.read_text(), re.MULTILINE)


def instruction(text: str) -> list[int]:
    """From "ADD f32 0 1" or "LOAD f32 #2"."""
    text, _, imm = text.partition("#")
    op, type, *inputs = text.split()
    number = int(op) if op.isdigit() else OPS.index(op)
    return [number, TYPES[type], *([int(it) + 1 for it in inputs] + [0, 0, 0])[:3], int(imm or 0)]


def program(
    code: str, stores: Sequence[Sequence[int]], dtypes: str = "", stages: Sequence[list[int]] = ()
) -> list[int]:
    operands = [TYPES[it] for it in dtypes.split()]
    counts = [len(operands) - len(stores), 1, 1] if operands else [0, 0, 0]
    result = [*counts, len(operands), *operands, len(stores)]
    for store in stores:
        value, offset, mask, rule, per_row = [*store, *[-1, -1, -1, 0, 0][len(store) :]]
        result += [value + 1, offset + 1, mask + 1, rule, per_row]
    result += [len(stages), *(it for stage in stages for it in stage), code.count(";") + 1]
    return result + [it for text in code.split(";") for it in instruction(text)]


def stage(value: int, type: str) -> list[int]:
    combine = program(f"ARGUMENT {type}; ARGUMENT {type} #1; ADD {type} 0 1", [[2]])
    return [1, value + 1, 1, 0, *combine]


def formulas() -> Iterator[tuple[int, list[int]]]:
    for type in "i32", "i64", "f32", "f64":
        two = f"LOAD {type}; PARAM {type}"
        code = f"{two}; ADD {type} 0 1; NEG {type} 2; LT bool 2 3; SELECT {type} 4 0 3; CHECK - 4"
        yield MAP, program(code, [[5]], f"{type} {type}")
        yield SCAN, program(f"{two}; STATE {type}", [[2]], f"{type} {type}", [stage(0, type)])
        code = f"{two}; STATE {type}; SUB {type} 0 2; STATE {type} #1"
        stages = [stage(0, type), stage(3, type)]
        yield REDUCE, program(code, [[3], [4, -1, -1, 0, 1]], f"{type} {type} {type}", stages)
        code = f"CONST i64 #1; CONST bool #1; GATHER {type} 0 1; POSITION i64 #1"
        yield SCATTER, program(code, [[2, 0, 1, 1]], f"{type} - {type}")
    code = "LOAD f32; 64 f32 0 #6; 65 f32 1; 69 f32 1 2; FMA f32 1 2 3; BITCAST i32 4; CAST f64 5"
    yield MAP, program(code, [[4]], "f16 f16")
    yield MATMUL, program("ARGUMENT f32; LOAD f32; MUL f32 0 1", [[2]], "f32 f32")
    inner = "LOOP i64 0; CARRY i64 3; ADD i64 5 4; NEXT - 5 6; END - 4"
    code = f"CONST i64 #3; LOAD i64; LOOP i64 0; CARRY i64 1; {inner}; LT bool 5 0; NEXT - 3 5"
    yield MAP, program(f"{code}; END - 2 9", [[3]], "i64 i64")
    code += "; END - 2; STATE i64"
    yield REDUCE, program(code, [[12]], "i64 i64", [stage(3, "i64")])


def seeds() -> Iterator[bytes]:
    return (bytes([primitive, 3, *fields]) for primitive, fields in formulas())
