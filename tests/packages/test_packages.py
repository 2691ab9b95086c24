"""The main job, from each way of installing the last commit, once its build folder is gone."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest
import tenon

BUILD = Path(tenon.__file__).parents[3]
HERE = Path(__file__).parent
ROOT = HERE.parents[1]
ACCENTS = "un été ici"
JOBS = str(len(os.sched_getaffinity(0)))

# Builds have the compilers and libraries, but nothing of the checkout's build. Runs have nothing.
BUILDING = {
    name: ":".join(part for part in value.split(":") if not part.startswith(str(BUILD)))
    for name, value in os.environ.items()
}
BARE = {"PATH": "/usr/bin:/bin", "OMP_NUM_THREADS": "1"}

FROM_PYTHON = """
import importlib.metadata, json, pathlib, tenon
(backend,) = importlib.metadata.entry_points(group="torch_dynamo_backends", name="tenon")
assert backend.value == "tenon.torch_backend:backend"
assert "_Op_softmax" in pathlib.Path(tenon.__file__).with_name("ops.pyi").read_text()
drawing = "..######" "......#." ".....##." "..#####." "...###.." "...##..." "...#...." "..##...."
image = tenon.tensor([16.0 * (mark == "#") for mark in drawing]).view(1, 8, 8)
assert tenon.load_model("digits/digits.pt2")(image).argmax().item() == 7
try:
    image @ image[:, :3]
except ValueError:
    maps = pathlib.Path("/proc/self/maps").read_text().splitlines()
    print(json.dumps([line.split(maxsplit=5)[-1] for line in maps if ".so" in line]))
"""


def run(*command, cwd=None, env=BUILDING):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Where a user keeps the model."""
    folder = tmp_path_factory.mktemp("home")
    shutil.copytree(ROOT / "examples/digits", folder / "digits")
    return folder


@pytest.fixture(scope="module")
def commit():
    return run("git", "rev-parse", "HEAD", cwd=ROOT).strip()


@pytest.fixture
def consumer(tmp_path):
    folder = shutil.copytree(HERE / "consumer", tmp_path / "consumer")
    for source in ("cpp/classify.cpp", "c/digits.c", "plugins/plain.c"):
        shutil.copy(ROOT / "examples" / source, folder)
    return folder


def check_command(program, tree, home):
    plugins = json.loads(run(program, "backends", "--json", env=BARE))
    assert plugins and all(Path(plugin["path"]).is_relative_to(tree) for plugin in plugins)
    data = ["--input", "digits/images.npy", "--labels", "digits/labels.npy"]
    report = run(program, "run", "digits/digits.pt2", *data, cwd=home, env=BARE)
    assert float(re.search(r"([\d.]+)%", report)[1]) > 95, report


def check_python(python, tree, home, **variables):
    """Gives the shared libraries that it loaded."""
    loaded = json.loads(run(python, "-s", "-c", FROM_PYTHON, cwd=home, env=BARE | variables))
    ours = [Path(path) for path in loaded if Path(path).name.startswith("libtenon")]
    assert ours and all(path.is_relative_to(tree) for path in ours)
    return set(map(Path, loaded))


def check_consumer(programs, plugin, home):
    assert run(programs / "classify", "digits/digits.pt2", cwd=home, env=BARE) == "It is a 7.\n"
    assert "plain:0" in run(programs / "digits", "digits", plugin, cwd=home, env=BARE)


@pytest.fixture(scope="module")
def moved_tree(tmp_path_factory):
    """Built from `meson dist`'s tarball and installed. Then all else is deleted, and it moves."""
    folder = tmp_path_factory.mktemp("dist")
    run("meson", "dist", "-C", BUILD, "--no-tests", "--allow-dirty", "--formats=gztar")
    with tarfile.open(max(BUILD.glob("meson-dist/*.tar.gz"), key=os.path.getmtime)) as tarball:
        tarball.extractall(folder, filter="data")
    (source,) = folder.iterdir()
    run("meson", "setup", "build", f"--prefix={folder}/first", "-Dtests=disabled", cwd=source)
    run("ninja", "-C", "build", "-j", JOBS, "install", cwd=source)
    shutil.rmtree(source)
    return (folder / "first").rename(folder / ACCENTS)


def test_the_tarballs_tree_after_a_move(moved_tree, home):
    check_command(moved_tree / "bin/tenon", moved_tree, home)
    site = next(moved_tree.rglob("tenon/__init__.py")).parents[1]
    check_python(sys.executable, moved_tree, home, PYTHONPATH=str(site))


def test_a_cmake_project(moved_tree, consumer, home):
    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={moved_tree}", cwd=consumer)
    run("cmake", "--build", "build", cwd=consumer)
    check_consumer(consumer / "build", consumer / "build/libtenon_plain.so", home)


def test_pkg_config(moved_tree, consumer, tmp_path, home):
    link = tmp_path / "no accents"  # pkg-config 0.29 splits their bytes with backslashes.
    link.symlink_to(moved_tree)
    env = BUILDING | {"PKG_CONFIG_PATH": f"{link}/share/pkgconfig:{BUILDING['PKG_CONFIG_PATH']}"}
    run("meson", "setup", "build", cwd=consumer, env=env)
    run("ninja", "-C", "build", cwd=consumer, env=env)
    check_consumer(consumer / "build", consumer / "build/libtenon_plain.so", home)


def test_a_meson_wrap(commit, consumer, tmp_path, home):
    (consumer / "subprojects").mkdir()
    (consumer / "subprojects/tenon.wrap").write_text(
        f"[wrap-git]\nurl = {ROOT.as_uri()}\nrevision = {commit}\n"
        "[provide]\ndependency_names = tenon, tenon-c, tenon-plugin\n"
    )
    run("meson", "subprojects", "download", cwd=consumer)
    for folder in ("subprojects/tenon/build", "build/subprojects"):
        (consumer / folder).mkdir(parents=True)
    (consumer / "build/subprojects/tenon").symlink_to(consumer / "subprojects/tenon/build")
    launcher = shlex.quote(str(HERE / "compile_as_top_level.sh"))
    env = BUILDING | {name: f"{launcher} {BUILDING[name]}" for name in ("CC", "CXX")}
    tree = tmp_path / "installed"
    run("meson", "setup", "build", f"--prefix={tree}", "--libdir=lib", cwd=consumer, env=env)
    # At setup, a subproject's buildtype overrides its optimisation level, which the cache needs.
    run("meson", "setup", "--reconfigure", "build", "-Dtenon:optimization=2", cwd=consumer, env=env)
    assert " -O3 " not in (consumer / "build/compile_commands.json").read_text()
    run("ninja", "-C", "build", "-j", JOBS, "install", cwd=consumer, env=env)
    shutil.rmtree(consumer)
    check_consumer(tree / "bin", tree / "lib/libtenon_plain.so", home)
    check_command(tree / "bin/tenon", tree, home)


def test_pip_install_of_a_git_url(commit, tmp_path, home):
    venv = tmp_path / ACCENTS
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # The environment lends pip and the build's requirements, which pip would otherwise download.
    lent = BUILDING | {"PYTHONPATH": sysconfig.get_path("purelib")}
    options = ["--no-build-isolation", "--no-index", "--no-cache-dir"]
    url = f"git+{ROOT.as_uri()}@{commit}"
    run(venv / "bin/python", "-m", "pip", "install", *options, url, env=lent)
    check_command(venv / "bin/tenon", venv, home)
    check_python(venv / "bin/python", venv, home)


def test_the_wheel_needs_no_conda_environment(commit, tmp_path, home):
    source = f"git+{ROOT.as_uri()}@{commit}"
    run(sys.executable, ROOT / "tools/build_wheel.py", tmp_path, "--source", source)
    (wheel,) = tmp_path.glob("tenon-*-cp312-abi3-manylinux_*.whl")
    assert any("licenses/bundled/fmt/" in name for name in zipfile.ZipFile(wheel).namelist())
    venv = tmp_path / ACCENTS
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(
        sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-index", wheel
    )
    check_command(venv / "bin/tenon", venv, home)
    loaded = check_python(venv / "bin/python", venv, home)

    # The interpreter is conda's, and may bring some of its own. The wheel's binaries ask for none.
    binaries = [*venv.rglob("*.so*"), *venv.rglob(".tenon.mesonpy.libs/tenon")]
    assert sys.prefix not in run("ldd", *binaries, env=BARE)
    assert any(path.name.startswith("libstdc++-tenon") for path in loaded)

    # Beside PyTorch, which has its own C++ library and OpenMP, whichever is loaded first.
    beside = BARE | {"PYTHONPATH": sysconfig.get_path("purelib"), "OMP_NUM_THREADS": "2"}
    for modules in ("tenon; tenon.ops.ones(1 << 20).sum(); import torch", "torch, tenon"):
        program = f"import {modules}; x = torch.ones(300, 300)\n"
        program += "assert tenon.ops.mm(x, x).sum().item() == (x @ x).sum().item()\n"
        run(venv / "bin/python", "-c", program + FROM_PYTHON, cwd=home, env=beside)
