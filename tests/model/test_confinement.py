"""A model reaches nothing but its own tensors, and the names in it stay text."""

import json
import os
import re

import pytest
import tenon
import torch
from pt2_files import CALLS, GRAPH, WEIGHTS, Function, in_json, rezip, to_torch
from safetensors.torch import load_file, save_file

SECRET = 1234.5
X, W = "x", "b_w"
HOSTILE = "q\"u'o\nte\x1b[2J\x00{}{0}%s%n\\\u009b\u202eé"
SHOWN = "q\"u'o\\x0ate\\x1b[2J\\x00{}{0}%s%n\\\\u009b\\u202eé"


class Name(str):
    """A tensor of the graph."""


def argument(value):
    if isinstance(value, dict):
        return value
    if isinstance(value, Name) or value in (X, W):
        return {"as_tensor": {"name": value}}
    if isinstance(value, list):
        if value and isinstance(value[0], str):
            return {"as_tensors": [{"name": name} for name in value]}
        return {"as_ints": value}
    kinds = {bool: "as_bool", int: "as_int", float: "as_float", str: "as_string"}
    return {kinds[type(value)]: value}


A, B, C, OUT = map(Name, ("a", "b", "c", "add"))
LONG, BOOL = {"as_scalar_type": 5}, {"as_scalar_type": 12}


def node(output, target, /, **inputs):
    prefix = "" if target.startswith("torch.") else "torch.ops.aten."
    if target in ("zeros", "ones", "full", "arange", "empty.memory_format", "empty_strided"):
        inputs.setdefault("device", {"as_device": {"type": "cpu"}})  # It stands for the model's.
    return {
        "target": prefix + target + ("" if "." in target else ".default"),
        "inputs": [{"name": name, "arg": argument(value)} for name, value in inputs.items()],
        "outputs": [argument(output)] if output else [],
    }


def subgraph(nodes, outputs, inputs=()):
    lists = {"inputs": list(map(argument, inputs)), "outputs": list(map(argument, outputs))}
    return {"as_graph": {"name": "inner", "graph": {"nodes": nodes, "tensor_values": {}, **lists}}}


@pytest.fixture(scope="module")
def plain(export):
    """x + w, both float32[4]. Another weight follows w in the file."""
    module = Function(lambda self, x: x + self.w, w=torch.ones(4), z=torch.full([64], SECRET))
    return export(module, torch.ones(4))


@pytest.fixture
def write(plain, tmp_path):
    """A model of these nodes, whose result is OUT."""

    def with_nodes(*nodes):
        def replace(program):
            program["graph_module"]["graph"]["nodes"] = nodes

        return rezip(plain, tmp_path / "m.pt2", in_json(GRAPH, replace))

    return with_nodes


@pytest.fixture(params=["cpu", "mock"])
def place(request, mock_device):
    return "cpu" if request.param == "cpu" else mock_device


def filled(count, value, device):
    return tenon.call("aten::full", [count], value, device=device)


# The world outside


FORBIDDEN = {
    "from_file": ("open files", {"shared": True, "size": 4}),
    "from_file.out": ("open files", {"shared": True, "size": 4, "out": X}),
    "_print": ("write to standard output", {"s": "text"}),
    "_backward": ("change its caller's gradients", {"self": X, "inputs": []}),
    "pin_memory": ("open other devices", {"self": X}),
    "_pin_memory.out": ("open other devices", {"self": X, "out": X}),
}


def routes(call):
    """The call by itself, and inside each kind of region."""
    inner = subgraph([call], [])
    higher = "torch.ops.higher_order."
    yield call
    yield call | {"target": "aten::" + call["target"].removeprefix("torch.ops.aten.")}
    yield node(None, higher + "cond", pred=True, a=inner, b=inner, operands=[])
    yield node(None, higher + "while_loop", a=inner, b=inner, carried=[], more=[])
    yield node(None, higher + "wrap_with_set_grad_enabled", on=False, body=inner)
    yield node(None, higher + "map_impl", body=subgraph([call], [], [X]), xs=[X], more=[])


@pytest.mark.parametrize("name", FORBIDDEN)
def test_what_reaches_outside_is_refused_by_every_route(write, tmp_path, name):
    deed, inputs = FORBIDDEN[name]
    victim = tmp_path / "victim"
    literals = {key: 1.0 if value == X else value for key, value in inputs.items()}
    call = node(None, name, **literals, **({"filename": str(victim)} if "file" in name else {}))
    for route in routes(call):
        with pytest.raises(OSError, match=f"a model may not {deed}"):
            tenon.load_model(write(route))
    assert not victim.exists()


def test_no_other_operator_takes_a_file():
    schemas = [op.schema for op in tenon.operators() if op.name.startswith("aten::")]
    named = {
        text.partition("(")[0] for text in schemas if re.search(r"str\S* \w*(file|path)", text)
    }
    assert named == {"aten::from_file", "aten::from_file.out"}


@pytest.mark.parametrize("target", ["builtins.open", "builtins.eval", "os.system", "torch.load"])
def test_a_python_function_is_never_called(write, target):
    with pytest.raises(NotImplementedError, match=f"doesn't have on cpu: {target}"):
        tenon.load_model(write(node(OUT, "neg", self=X) | {"target": target}))


@pytest.fixture
def run(cli, tmp_path):
    """`tenon run` on four ones, with its log."""
    save_file({X: torch.ones(4)}, tmp_path / "in.safetensors")

    def with_log(path, *args):
        options = ("--input", tmp_path / "in.safetensors", *args)
        return cli.start("run", path, *options, env={"TENON_LOG": "debug"})

    return with_log


def test_a_model_opens_no_plugin(write, run):
    path = write(
        node(A, "_to_copy", self=X, device="mock"),
        node(B, "to.device", self=A, device="../libtenon_mock.so", dtype={"as_scalar_type": 7}),
        node(C, "zeros", size=[4], device={"as_device": {"type": "mock"}}, pin_memory=True),
        node(OUT, "add.Tensor", self=B, other=C),
    )
    result = run(path)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"loaded (\w+) from", result.stderr) == ["cpu"]


def test_a_loop_cannot_carry_a_device(write):
    carried = {"as_sym_int": {"as_name": "d"}}
    body = subgraph([node(A, "zeros", size=[1], device=carried)], ["mock"], [carried])
    condition = subgraph([], [True], [carried])
    loop = node(None, "torch.ops.higher_order.while_loop", a=condition, b=body, carried=0, c=[])
    with pytest.raises(OSError, match="a model may not compute the device"):
        tenon.load_model(write(loop))


# Memory outside its tensors


def reaches(source):
    """Graphs that read the eight elements from the start of a tensor of four."""
    wide = {"size": [8], "stride": [1]}
    alias = node(A, "alias", self=source)
    keep = node(OUT, "clone", self=B)
    return {
        "as_strided": [node(B, "as_strided", self=source, **wide), keep],
        "as_strided_": [alias, node(B, "as_strided_", self=A, **wide), keep],
        "as_strided_copy": [node(OUT, "as_strided_copy", self=source, **wide)],
        "as_strided_scatter": [
            node(A, "as_strided_scatter", self=source, src=source, size=[4], stride=[1]),
            node(B, "as_strided", self=A, **wide),
            keep,
        ],
        "_reshape_alias": [node(B, "_reshape_alias", self=source, **wide), keep],
        "slice_inverse": [
            node(A, "zeros", size=[8]),
            node(B, "slice_inverse", self=source, src=A),
            keep,
        ],
        "_unsafe_view": [node(OUT, "_unsafe_view", self=source, size=[8])],
        "resize_": [alias, node(B, "resize_", self=A, size=[8]), keep],
        "set_": [
            node(A, "zeros", size=[0]),
            node(
                B,
                "set_.source_Tensor_storage_offset",
                self=A,
                source=source,
                storage_offset=0,
                **wide,
            ),
            keep,
        ],
        "set_storage": [
            node(A, "zeros", size=[0]),
            node(B, "set_.source_Storage", self=A, source=source),
            keep,
        ],
        "out": [
            node(A, "slice.Tensor", self=source, dim=0, start=0, end=0),
            node(OUT, "ones.out", size=[8], out=A),
        ],
        "addbmm_": [
            node(A, "slice.Tensor", self=source, dim=0, start=0, end=1),
            node(B, "ones", size=[1, 8, 1]),
            node(C, "zeros", size=[1, 1, 1]),
            node(Name("d"), "addbmm_", self=A, batch1=B, batch2=C),
            node(OUT, "flatten.using_ints", self=Name("d")),
        ],
        "_unsafe_index": [
            node(A, "arange", end=8),
            node(OUT, "_unsafe_index.Tensor", self=source, indices=[A]),
        ],
        "_unsafe_index_put": [
            node(A, "arange", end=8),
            node(B, "ones", size=[8]),
            node(OUT, "_unsafe_index_put", self=source, indices=[A], values=B),
        ],
        "_unsafe_masked_index": [
            node(A, "arange", end=8),
            node(B, "ones", size=[8], dtype=BOOL),
            node(OUT, "_unsafe_masked_index", self=source, mask=B, indices=[A], fill=0),
        ],
    }


def outcomes(instance, given, device):
    """The results of an eager call, a recording and replays; or the reasons that they fail."""
    for _ in range(CALLS):
        try:
            yield to_torch(instance(given()))
            tenon.synchronize(device)
        except (ValueError, IndexError) as error:
            yield str(error)


OUTSIDE = (
    "but its storage has|out of (range|bounds)|can't be viewed|can't grow|constant or read-only"
)


@pytest.mark.parametrize("way", reaches(X))
@pytest.mark.parametrize("source", [X, W], ids=["input", "weight"])
def test_a_view_has_no_neighbours(write, place, source, way):
    instance = tenon.load_model(write(*reaches(source)[way]), device=place)
    batch = filled(64, SECRET, place)

    def first_four():
        return tenon.call("aten::fill_.Scalar", tenon.call("aten::slice.Tensor", batch, 0, 0, 4), 1)

    for outcome in outcomes(instance, first_four, place):
        if isinstance(outcome, str):
            assert re.search(OUTSIDE, outcome)
        else:
            assert set(outcome.tolist()) <= {0, 1}
    assert set(to_torch(batch)[4:].tolist()) == {SECRET}


def test_a_temporary_cannot_reach_the_rest_of_the_workspace(write, place):
    path = write(
        node(A, "cumsum", self=X, dim=0),
        node(B, "as_strided", self=A, size=[128], stride=[1]),
        node(OUT, "clone", self=B),
    )
    instance = tenon.load_model(path, device=place)
    for outcome in outcomes(instance, lambda: filled(4, 1.0, place), place):
        assert "needs 512 bytes, but its storage has 16" in outcome


LAYOUTS = [
    ([5], [1], 0, "needs 20 bytes"),
    ([4], [1], 1, "needs 20 bytes"),
    ([4], [-1], 3, "stride can't be negative"),
    ([4], [1], -1, "offset can't be negative"),
    ([5], [2**62], 0, "overflow"),
    ([1], [1], 2**62, "overflow"),
    ([2**32, 2**32], [0, 0], 0, "overflow"),
]


@pytest.mark.parametrize(("sizes", "strides", "offset", "complaint"), LAYOUTS)
def test_a_layout_stays_in_its_storage(write, plain, tmp_path, sizes, strides, offset, complaint):
    view = node(OUT, "as_strided", self=W, size=sizes, stride=strides, storage_offset=offset)
    with pytest.raises(ValueError, match=complaint):
        tenon.load_model(write(view))(torch.ones(4))

    def declare(weights):
        weights["config"]["w"]["tensor_meta"].update(
            sizes=list(map(argument, sizes)),
            strides=list(map(argument, strides)),
            storage_offset=argument(offset),
        )

    with pytest.raises((ValueError, OSError), match=f"weight 'w'.*{complaint}"):
        tenon.load_model(rezip(plain, tmp_path / "w.pt2", in_json(WEIGHTS, declare)))


@pytest.mark.parametrize("index", [4, -9, 2**40])
@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_unchecked_sparse_indices_touch_nothing(write, place, layout, index):
    if layout == "coo":
        parts = [node(A, "full", size=[2, 4], fill_value=index, dtype=LONG)]
        parts.append(node(C, "_sparse_coo_tensor_unsafe", indices=A, values=X, size=[4, 4]))
    else:
        parts = [node(A, "full", size=[4], fill_value=index, dtype=LONG), node(B, "arange", end=5)]
        indices = {"crow_indices": B, "col_indices": A}
        parts.append(node(C, "_sparse_csr_tensor_unsafe", **indices, values=X, size=[4, 4]))
    for use in node(OUT, "to_dense", self=C), node(OUT, "mv", self=C, vec=W):
        instance = tenon.load_model(write(*parts, use), device=place)
        for outcome in outcomes(instance, lambda: filled(4, 1.0, place), place):
            # An element outside the matrix is an error, or is left out.
            assert (
                re.search("ind(ex|ices)", outcome)
                if isinstance(outcome, str)
                else not outcome.any()
            )


def unwritten(count):
    """Graphs whose result is memory that they never wrote."""
    nothing = node(A, "zeros", size=[0])
    return {
        "empty": [node(OUT, "empty.memory_format", size=[count])],
        "temporary": [
            node(A, "new_empty", self=X, size=[count]),
            node(OUT, "cumsum", self=A, dim=0),
        ],
        "gaps": [
            node(A, "empty_strided", size=[2], stride=[count - 1]),
            node(B, "zero_", self=A),
            node(OUT, "as_strided_copy", self=B, size=[count], stride=[1]),
        ],
        "odd_bytes": [node(OUT, "empty.memory_format", size=[4 * count - 1], dtype=BOOL)],
        "out": [nothing, node(OUT, "empty.out", size=[count], out=A)],
        "resize_": [nothing, node(OUT, "resize_", self=A, size=[count])],
        "resize": [nothing, node(OUT, "resize", self=A, size=[count])],
        "set_": [
            nothing,
            node(
                OUT,
                "set_.source_Tensor_storage_offset",
                self=A,
                source=A,
                storage_offset=0,
                size=[count],
            ),
        ],
    }


@pytest.mark.parametrize("way", unwritten(1))
@pytest.mark.parametrize("count", [16, 4096])
def test_new_memory_shows_no_earlier_data(write, place, count, way):
    instance = tenon.load_model(write(*unwritten(count)[way]), device=place)
    given = filled(4, 1.0, place)

    def after_another_caller():
        [filled(count, SECRET, place) for _ in range(8)]
        return given

    for outcome in outcomes(instance, after_another_caller, place):
        assert outcome.numel() >= count and not outcome.view(torch.uint8).any()


def test_memory_that_is_overwritten_is_not_cleared_in_replay(write, run):
    path = write(node(A, "empty_like", self=X), node(OUT, "copy_", self=A, src=X))
    assert "recorded 2 nodes, which became 1 " in run(path, "--repeat", 1).stderr


# Names


def assert_inert(text):
    assert SHOWN in text
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\nte(?!non)", text)


@pytest.mark.parametrize(
    "call",
    [
        node(OUT, "mm", self=X, mat2=X) | {"name": HOSTILE},
        node(OUT, "neg", self=X) | {"target": HOSTILE},
        node(OUT, "neg", self=Name(HOSTILE)),
        node(OUT, "neg", **{HOSTILE: X}),
        node(OUT, "gelu", self=X, approximate=HOSTILE),
        node(OUT, "_functional_assert_scalar", self=0, assert_msg=HOSTILE, dep_token=X),
        node(OUT, "_functional_assert_async.msg", self=0.0, assert_msg=HOSTILE, dep_token=X),
    ],
    ids=["node", "target", "value", "argument", "string", "assertion", "kernel's assertion"],
)
def test_names_stay_text_in_errors(write, run, call):
    path = write(call)
    result = run(path)
    assert result.returncode == 1
    assert_inert(result.stderr)
    with pytest.raises((ValueError, TypeError, OSError, NotImplementedError)) as raised:
        tenon.load_model(path)(torch.ones(4))
    assert_inert(str(raised.value))


def test_names_stay_text_in_results_and_reach_no_file(export, cli, tmp_path):
    def forward(self, feats):
        return {"KEY": feats["KEY"] + self.count.add_(1)}

    def rename(entries):
        def replaced(value):
            if isinstance(value, dict):
                return {key: replaced(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(replaced, value))
            if isinstance(value, str) and value.startswith("[") and "KEY" in value:
                return json.dumps(replaced(json.loads(value)))
            return HOSTILE if value == "KEY" else value

        entries[GRAPH] = json.dumps(replaced(json.loads(entries[GRAPH])) | {"guards_code": []})

    plain = export(Function(forward, count=torch.zeros(1)), {"KEY": torch.ones(4)})
    path = rezip(plain, tmp_path / "m.pt2", rename)
    assert list(tenon.load_model(path).outputs) == [HOSTILE]
    assert_inert(cli("run", path))
    save_file({HOSTILE: torch.ones(4)}, tmp_path / "in.safetensors")
    assert_inert(cli.error("run", path, "--input", tmp_path / "in.safetensors"))

    save_file({f"feats['{HOSTILE}']": torch.ones(4)}, tmp_path / "in.safetensors")
    before = set(os.listdir(tmp_path))
    options = ["--input=in.safetensors", "--output=out.safetensors", "--profile=trace.json"]
    assert_inert(cli("run", path, *options, cwd=tmp_path))
    assert set(os.listdir(tmp_path)) - before == {"out.safetensors", "trace.json"}
    assert list(load_file(tmp_path / "out.safetensors")) == ["output_0"]
    trace = (tmp_path / "trace.json").read_text()
    assert json.loads(trace)["traceEvents"] and "%s%n" not in trace


def test_bytes_that_are_not_utf8_are_escaped(plain, cli, tmp_path):
    def add_a_model(entries):
        entries["models/ABCD.json"] = "{}"

    path = rezip(plain, tmp_path / "m.pt2", add_a_model)
    path.write_bytes(path.read_bytes().replace(b"ABCD.json", b"\xff\x1b\xc0\x80.json"))
    assert r"\xff\x1b\xc0\x80" in cli.error("run", path)
    with pytest.raises(ValueError, match=r"\\xff\\x1b\\xc0\\x80"):
        tenon.load_model(path)


def test_names_reach_no_kernel_source(write, run, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    check = node(OUT, "_functional_assert_async.msg", self=A, assert_msg=HOSTILE, dep_token=X)
    path = write(node(A, "select.int", self=X, dim=0, index=0), check | {"name": HOSTILE})
    result = run(path, "--device=opencl")
    if "device 'opencl' is unavailable" in result.stderr:
        pytest.skip("there is no OpenCL device")
    assert result.returncode == 0, result.stderr
    # An entry of the cache starts with the whole of its source.
    kernels = [file.read_bytes() for file in (tmp_path / "cache/opencl").iterdir()]
    assert any(b"failed = " in kernel for kernel in kernels)
    assert not any(b"%s%n" in kernel for kernel in kernels)
