"""Small exports that use each part of the .pt2 format, in the forms that pt2.cpp reads."""

import io
import json
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import torch
from torch._higher_order_ops import scan, while_loop
from torch._higher_order_ops.associative_scan import associative_scan
from torch.export import Dim

sys.path.append(str(Path(__file__).resolve().parents[1] / "model"))
from pt2_files import GRAPH, WEIGHTS, Function, randn  # noqa: E402

MEMBERS = [GRAPH, WEIGHTS, "data/constants/model_constants_config.json"]
UNREAD = {"metadata", "requires_grad", "verifiers", "torch_version", "is_hop_single_tensor_return"}
EXPRESSIONS = [
    "Add(Mul(Integer(2), Symbol('s40', positive=True, integer=True)), Integer(-1))",
    "FloorDiv(Max(Symbol('s'), Float('0.5', precision=53)), PowByNatural(Symbol('s1'), 2))",
    "ModularIndexing(a, bb, CeilDiv(ccc, 2))",
    "(L['x'].size()[0] % 4) == 0 and not -a ** 2 // bb <= 1e1 or math.floor(a / 2) != oo",
    "(a << 2 >> bb & 3 | 4 ^ ccc) if abs(a) > round(2.5) else torch._sym_sqrt(min(a, bb, 3))",
]


def modules():
    """Each with its arguments, and whether its first axis is dynamic."""

    def state(self, x):
        self.count.add_(1)
        x.mul_(2)
        return {"y": x @ self.w + self.table, "count": self.count, "rows": x.shape[0] * 2}

    def lists(self, pair, flag, name):
        parts = torch.cat([pair["a"], pair["b"][0]]).to(torch.float16).split(2)
        return parts[0][:, torch.tensor([1])].clamp(max=torch.inf) * 1j, None

    def guarded(self, x):
        return x.view(x.shape[0] // 4, -1) if x.shape[0] % 4 == 0 else x

    def regions(self, x):
        with torch.autocast("cpu"), torch.enable_grad():
            return x @ x.t()

    def branch(self, x):
        return torch.cond(x.shape[0] > 2, torch.sin, torch.cos, (x,))

    def loop(self, x):
        return while_loop(lambda y: y.sum() < 9, lambda y: (y + 1,), (x,))

    x = randn(4, 3)
    stateful = Function(state, w=torch.nn.Parameter(randn(3, 2)), count=torch.zeros(()))
    stateful.table = randn(2)
    yield stateful, (x,), True
    yield Function(lists), ({"a": x, "b": [x + 1]}, True, "text"), False
    yield Function(guarded), (randn(8, 3),), True
    yield Function(regions), (x,), False
    yield Function(branch), (x,), True
    yield Function(loop), (x,), False
    yield Function(lambda self, x: scan(lambda a, b: (a * b, a + b), x[0] + 1, x)), (x,), False
    yield Function(lambda self, x: associative_scan(torch.add, x, 0)), (x,), False
    yield Function(lambda self, x: torch.vmap(torch.sin)(x)), (x,), False


def programs():
    for number, (module, args, dynamic) in enumerate(modules()):
        shapes = ({0: Dim.DYNAMIC},) if dynamic else None
        with torch.no_grad():
            program = torch.export.export(module, args, dynamic_shapes=shapes)
        yield program
        if number == 0:
            yield program.run_decompositions({})
    n = Dim("n", min=3, max=9)
    module = Function(lambda self, a, b, k: a.view(-1, 2).sum(1) + b[1:] * k)
    shapes = {0: 2 * n}, {0: n + 1}, Dim.DYNAMIC
    yield torch.export.export(module, (randn(8), randn(5), 3), dynamic_shapes=shapes)


def shortened(text):
    def keep_read(pairs):
        return {key: value for key, value in pairs if key not in UNREAD}

    return json.dumps(json.loads(text, object_pairs_hook=keep_read), separators=(",", ":"))


def seeds() -> Iterator[bytes]:
    for program in programs():
        file = io.BytesIO()
        torch.export.save(program, file)
        with zipfile.ZipFile(file) as archive:
            entries = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
        entries |= {name: shortened(entries[name]).encode() for name in MEMBERS}
        yield b"G" + b"\n".join(entries[name] for name in MEMBERS)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in [*MEMBERS, "archive_format", "archive_version", "byteorder"]:
            stored = name not in MEMBERS
            archive.writestr("m/" + name, entries[name], zipfile.ZIP_STORED if stored else None)
    yield b"Z" + file.getvalue()
    yield from (b"E" + text.encode() for text in EXPRESSIONS)
