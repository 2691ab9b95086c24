"""The zip archive and its weights: ordinary variations, and files that must be refused."""

import random
import shutil
import zipfile

import pytest
import tenon
import torch
from pt2_files import GRAPH, WEIGHTS, Function, assert_runs_like, assert_same, in_json, randn, rezip
from safetensors.torch import load_file
from torch._subclasses import FakeTensorMode
from torch.export.pt2_archive._package import package_pt2
from torch.nn import Parameter


@pytest.mark.parametrize("root", ["", "é/", "a/b/", "../"])
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_rezipped_archive(affine, tmp_path, device, compression, root):
    path = rezip(affine.path, tmp_path / "m.pt2", compression=compression, root=root)
    assert_runs_like(tenon.load_model(path, device=device), affine.module, **affine.inputs)


def test_sample_inputs_are_ignored(affine, tmp_path):
    def spoil(entries):
        entries["data/sample_inputs/model.pt"] = b"not a pickle"

    instance = tenon.load_model(rezip(affine.path, tmp_path / "m.pt2", spoil))
    assert_same(instance(**affine.inputs), affine.module(**affine.inputs))


@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_every_kind_of_weight(load):
    def forward(self, x):
        sums = x + self.tied_a + self.tied_b + self.part + self.cached + self.plain
        return sums, self.columns * 1, torch.cat([self.empty, x]), x + self.special

    whole = randn(20, seed=1)
    tied = Parameter(randn(4, seed=2))
    module = Function(
        forward,
        tied_a=tied,
        tied_b=tied,
        whole=whole,
        part=whole[7:15:2],
        columns=randn(3, 5, seed=3).t(),
        empty=torch.zeros(0),
        special=torch.tensor([torch.inf, -torch.inf, torch.nan, -0.0]),
    )
    module.register_buffer("cached", randn(4, seed=4), persistent=False)
    module.plain = randn(4, seed=5)
    assert_runs_like(load(module, randn(4)), module, randn(4, seed=6))


@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_weight_that_is_only_a_slice(load):
    module = Function(lambda self, x: x + self.part, part=Parameter(randn(6, 4)[2:5, 1:3]))
    assert_runs_like(load(module, randn(3, 2)), module, randn(3, 2, seed=1))


def test_weights_of_each_dtype(export, device):
    names = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float64 complex64 complex128"
    tensors = {f"w_{name}": (randn(3).abs() * 9).to(getattr(torch, name)) for name in names.split()}
    module = Function(lambda self: [getattr(self, name).clone() for name in tensors], **tensors)
    assert_runs_like(tenon.load_model(export(module), device=device), module)


def test_large_mapped_weights_survive_packing(export, device):
    module = torch.nn.Linear(256, 256)
    both = Function(lambda self, x: (self.layer(x), self.layer.weight + 1))
    both.layer = module
    x = randn(16, 256)
    assert_runs_like(tenon.load_model(export(both, x), device=device), both, x)


def test_file_changes_under_a_loaded_model(affine, tmp_path):
    replaced, overwritten = (shutil.copy2(affine.path, tmp_path / name) for name in "ab")
    kept, spoiled = tenon.load_model(replaced), tenon.load_model(overwritten)
    (tmp_path / "new").write_text("another model")
    (tmp_path / "new").rename(replaced)
    assert_runs_like(kept, affine.module, **affine.inputs)
    for size in affine.path.stat().st_size, 0:
        overwritten.write_bytes(bytes(size))
        with pytest.raises(Exception, match="overwritten since it was loaded"):
            spoiled(**affine.inputs)


def test_several_models(cli, tmp_path):
    x = randn(3)
    programs = {
        "twice": torch.export.export(Function(lambda self: self.w * 2, w=x), ()),
        "next": torch.export.export(Function(lambda self: self.w + 1, w=x + 5), ()),
    }
    path, out = tmp_path / "both.pt2", tmp_path / "out.safetensors"
    package_pt2(path, exported_programs=programs)
    assert "several models, so name one of them: next, twice" in cli.error("run", path)
    assert "no model 'other'" in cli.error("run", path, "--model", "other")
    for name, expected in ("twice", x * 2), ("next", x + 5 + 1):
        cli("run", path, "--model", name, "--output", out)
        assert torch.equal(load_file(out)["output_0"], expected)


@pytest.mark.parametrize("zipped", [True, False])
def test_checkpoint_is_told_how_to_export(cli, tmp_path, zipped):
    path = tmp_path / "checkpoint.pt"
    torch.save({"w": randn(3)}, path, _use_new_zipfile_serialization=zipped)
    message = cli.error("run", path)
    assert (
        "torch.save checkpoint" in message and "torch.export.save(torch.export.export(" in message
    )


def test_other_foreign_files(cli, affine, tmp_path):
    (tmp_path / "text").write_text("hello, this is no model")
    (tmp_path / "empty").touch()
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr("notes.txt", "hello")
    for path, cause in [
        (tmp_path / "text", "not an exported program"),
        (tmp_path / "empty", "the file is empty"),
        (tmp_path / "pointer", "Git LFS pointer"),
        (tmp_path / "zip", "a zip archive of something else"),
        (tmp_path / "absent", "No such file"),
        (tmp_path, "a folder"),
        (affine.input_file, "a safetensors file"),
    ]:
        message = cli.error("run", path)
        assert str(path) in message and cause in message


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_truncated_archive(cli, affine, tmp_path, share):
    data = affine.path.read_bytes()
    (tmp_path / "m.pt2").write_bytes(data[: int(len(data) * share)])
    assert "truncated" in cli.error("run", tmp_path / "m.pt2")


def weight_with(**fields):
    return in_json(WEIGHTS, lambda index: index["config"]["weight"].update(fields))


def layout_with(**fields):
    def boxed(value):
        return [boxed(item) for item in value] if isinstance(value, list) else {"as_int": value}

    def change(index):
        index["config"]["weight"]["tensor_meta"].update({k: boxed(v) for k, v in fields.items()})

    return in_json(WEIGHTS, change)


def replaced(name, data):
    return lambda entries: entries.update({name: data})


def first_node_with(**fields):
    return in_json(GRAPH, lambda it: it["graph_module"]["graph"]["nodes"][0].update(fields))


def first_spec(field, kind):
    def change(program):
        specs = program["graph_module"]["signature"][field]
        specs[0] = {kind: {"arg": {"name": "x"}}}

    return in_json(GRAPH, change)


DAMAGE = {
    "newer than the 8.x": in_json(GRAPH, lambda it: it["schema_version"].update(major=9)),
    "needs 48 bytes, but its storage has 44": replaced("data/weights/weight_0", bytes(44)),
    "at offset 1 needs 52 bytes": layout_with(storage_offset=1),
    "offset can't be negative": layout_with(storage_offset=-1),
    "stride can't be negative": layout_with(strides=[-3, 1]),
    "1099511627776] overflows": layout_with(sizes=[2**40, 2**40]),
    "a size overflows": layout_with(strides=[2**62, 1]),
    "use_pickle": weight_with(use_pickle=True),
    "no entry 'data/weights/../weight_0'": weight_with(path_name="../weight_0"),
    "weight 'weight' is not listed": in_json(WEIGHTS, lambda it: it["config"].clear()),
    "big-endian": replaced("byteorder", "big"),
    "archive version 1": replaced("archive_version", "1"),
    "models/model.json: invalid JSON": replaced(GRAPH, '{"graph_module": '),
    "nesting is over the limit": replaced(GRAPH, "[" * 100_000 + "]" * 100_000),
    "'graph_module' is missing": in_json(GRAPH, lambda it: it.pop("graph_module")),
    "a token input is not supported": first_spec("input_specs", "token"),
    "a loss_output output is not supported": first_spec("output_specs", "loss_output"),
    "the layout sparse_coo": in_json(
        WEIGHTS, lambda it: it["config"]["weight"]["tensor_meta"].update(layout=1)
    ),
    "'self' is missing": first_node_with(inputs=[]),
    "it has 0 outputs": first_node_with(outputs=[]),
    "holds no exported program": lambda entries: entries.pop(GRAPH),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_named(cli, affine, tmp_path, cause):
    assert cause in cli.error("run", rezip(affine.path, tmp_path / "m.pt2", DAMAGE[cause]))


def test_newer_minor_schema_loads(affine, tmp_path):
    def upgrade(program):
        program["schema_version"]["minor"] += 5
        program["new_field"] = [1]

    instance = tenon.load_model(rezip(affine.path, tmp_path / "m.pt2", in_json(GRAPH, upgrade)))
    assert_same(instance(**affine.inputs), affine.module(**affine.inputs))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("context", [FakeTensorMode, lambda: torch.device("meta")])
def test_export_without_weights(cli, export, context):
    with context():
        module, x = torch.nn.Linear(4, 3), torch.zeros(2, 4)
    assert "fake or meta tensors" in cli.error("run", export(module, x))


def test_changed_bytes_never_crash(cli, affine, tmp_path):
    data = affine.path.read_bytes()
    chance = random.Random(0)
    codes = set()
    for _ in range(60):
        changed = bytearray(data)
        for _ in range(3):
            changed[chance.randrange(len(data))] = chance.choice(b'0129-"[]{}\xff')
        (tmp_path / "m.pt2").write_bytes(changed)
        codes.add(
            cli.start(
                "run", tmp_path / "m.pt2", "--input", affine.input_file, errors="replace"
            ).returncode
        )
    assert codes == {0, 1}
