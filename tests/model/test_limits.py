"""Files past the limits in docs/models.md are refused in little memory, and those at them load."""

import json
import resource
import struct
import zipfile

import pytest
import tenon
from pt2_files import GRAPH, WEIGHTS, assert_same, in_json, rezip

MIB = 2**20
GRAD_MODE = "torch.ops.higher_order.wrap_with_set_grad_enabled"


@pytest.fixture
def refusal(cli):
    """The error of `tenon run`, which gets 256 MiB. OpenBLAS reserves half of that."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (256 * MIB, 256 * MIB))

    return lambda *args: cli.error("run", *args, preexec_fn=limit, env={"OMP_NUM_THREADS": "1"})


def declare_sizes(path, size, *names):
    """Changes what the archive's directory says that these entries inflate to."""
    data = bytearray(path.read_bytes())
    for name in names:
        struct.pack_into("<I", data, data.rindex(b"PK\1\2", 0, data.rindex(name)) + 24, size)
    path.write_bytes(data)
    return path


def deflated(affine, tmp_path, edit=None):
    return rezip(affine.path, tmp_path / "m.pt2", edit, zipfile.ZIP_DEFLATED)


def test_entries_that_expand_hugely(refusal, affine, tmp_path):
    def enlarge(entries):
        entries["data/weights/weight_0"] = bytes(4 * MIB)

    assert tenon.load_model(deflated(affine, tmp_path, enlarge))  # A thousand to one, but small.
    for size, names in (2**31, [b"weight_0"]), (200 * MIB, [b"weight_0", b"model.json"]):
        path = declare_sizes(deflated(affine, tmp_path), size, *names)
        assert "expand to more than the limit of" in refusal(path)
    path = declare_sizes(deflated(affine, tmp_path, enlarge), 48, b"weight_0")
    assert "weight_0: the archive is damaged" in refusal(path)


def test_huge_json(refusal, affine, tmp_path):
    path = deflated(affine, tmp_path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("padding", bytes(9 * MIB))
    message = refusal(declare_sizes(path, 1024 * MIB + 1, b"model.json"))
    assert "model.json: its size in bytes is 1073741825, over the limit" in message


def sparse_file(path, start, size):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def test_huge_headers(refusal, affine, tmp_path):
    for start, limit in (
        (struct.pack("<Q", 101 * MIB) + b"{", 100 * MIB),
        (b"\x93NUMPY\2\0" + struct.pack("<I", 65537), 65536),
    ):
        path = sparse_file(tmp_path / "x", start, 102 * MIB)
        assert f"over the limit of {limit}" in refusal(affine.path, "--input", path)


def test_too_many_json_values(refusal, affine, tmp_path):
    (tmp_path / "x").write_bytes(struct.pack("<Q", 2**26) + b"{".ljust(2**26, b","))
    message = refusal(affine.path, "--input", tmp_path / "x")
    assert "the number of JSON values is 67108865, over the limit" in message


def graph_of(program):
    return program["graph_module"]["graph"]


def nested_json(depth):
    return lambda program: program.update(
        extra=json.loads("[" * (depth - 1) + "0" + "]" * (depth - 1))
    )


def nested_subgraphs(depth):
    def change(program):
        nodes = []
        for _ in range(depth):
            inner = {"as_graph": {"graph": {"inputs": [], "outputs": [], "nodes": nodes}}}
            inputs = [{"arg": {"as_bool": False}}, {"arg": inner}]
            nodes = [{"target": GRAD_MODE, "inputs": inputs, "outputs": []}]
        graph_of(program)["nodes"] += nodes

    return change


def nested_brackets(depth):
    return lambda program: program.update(guards_code=["(" * depth + "1" + ")" * depth])


def long_sum(terms):
    return lambda program: program.update(guards_code=["1" + "+1" * terms])


def long_name(length):
    def change(program):
        signature = program["graph_module"]["module_call_graph"][0]["signature"]
        signature["forward_arg_names"][0] = "x" * length

    return change


@pytest.mark.parametrize(
    ("change", "most", "cause"),
    [
        (nested_json, 256, "the JSON's nesting is over the limit of 256"),
        (nested_subgraphs, 32, "the nesting of subgraphs and vmaps is over the limit of 32"),
        (nested_brackets, 500, "its nesting is over the limit of 500"),
        (long_sum, 500, "its nesting is over the limit of 500"),
        (long_name, 1024, "name is 1025, over the limit of 1024"),
    ],
    ids=lambda it: getattr(it, "__name__", ""),
)
def test_at_and_past_a_limit(refusal, affine, tmp_path, change, most, cause):
    path = rezip(affine.path, tmp_path / "m.pt2", in_json(GRAPH, change(most)))
    assert_same(tenon.load_model(path)(*affine.inputs.values()), affine.module(**affine.inputs))
    path = rezip(affine.path, tmp_path / "n.pt2", in_json(GRAPH, change(most + 1)))
    assert cause in refusal(path)


def test_one_size_read_many_times(refusal, affine, tmp_path):
    def change(program):
        graph = graph_of(program)
        scores = graph["outputs"][0]
        sizes = graph["tensor_values"][scores["as_tensor"]["name"]]["sizes"]
        sizes[0]["as_expr"]["expr_str"] += " " * MIB
        module = program["graph_module"]
        call = module["module_call_graph"][0]["signature"]
        leaves = [{"type": None}] * 16
        call["out_spec"] = json.dumps([1, {"type": "builtins.list", "children_spec": leaves}])
        graph["outputs"] = [scores] * 16
        module["signature"]["output_specs"] = [{"user_output": {}}] * 16

    message = refusal(rezip(affine.path, tmp_path / "m.pt2", in_json(GRAPH, change)))
    assert "all the sizes and guards is over the limit of 16777216" in message


def test_huge_ranks(refusal, affine, tmp_path):
    rising = [{"as_int": i} for i in range(65)]

    def of_input(program):
        graph_of(program)["tensor_values"]["x"].update(sizes=rising, strides=rising)

    def of_weight(index):
        index["config"]["weight"]["tensor_meta"].update(sizes=rising, strides=rising)

    for edit in in_json(GRAPH, of_input), in_json(WEIGHTS, of_weight):
        path = rezip(affine.path, tmp_path / "m.pt2", edit)
        assert "rank is over the limit of 64" in refusal(path)


def test_values_that_each_use_would_copy(refusal, affine, tmp_path):
    def lists_of_lists(program):
        graph_of(program)["nodes"][0]["inputs"][0]["arg"] = {"as_intss": [[1]]}

    def named_string(program):
        nested_subgraphs(1)(program)
        inputs = graph_of(program)["nodes"][-1]["inputs"]
        inputs[1]["arg"]["as_graph"]["graph"]["inputs"] = [{"as_tensor": {"name": "text"}}]
        inputs.append({"arg": {"as_string": "long"}})

    for change, cause in (lists_of_lists, "a list of lists"), (named_string, "can't be a string"):
        assert cause in refusal(rezip(affine.path, tmp_path / "m.pt2", in_json(GRAPH, change)))
