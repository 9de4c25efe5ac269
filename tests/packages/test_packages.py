"""Each way to get Tenon, used from outside the checkout to build a program that runs a model.

Those that compile the library again need TENON_REBUILD=1, which `make test-packages` sets.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TENON_BUILD", "build")
MODEL = "examples/shapes/model"
rebuilds = pytest.mark.skipif(not os.environ.get("TENON_REBUILD"), reason="make test-packages")


def run(*words, cwd=None, **variables):
    """Without the variables by which a build or a loader could find the checkout's files."""
    hidden = ("LD_", "MAKE", "DESTDIR", "TENON_MPI", "CFLAGS", "CMAKE_BUILD_TYPE")
    env = {key: value for key, value in os.environ.items() if not key.startswith(hidden)}
    env |= {key: str(value) for key, value in variables.items()}
    result = subprocess.run([*map(str, words)], cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder, with a program, a model and a CMake project."""
    shutil.copytree(ROOT / "tests/packages/consumer", tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples/shapes", tmp_path / "examples/shapes")
    for name in ("run_model.c", "check.h"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run(ROOT / "tools/package.sh", BUILD, folder)
    return folder


@pytest.fixture(scope="module", params=["install", "tarball", "deb"])
def prefix(request, tmp_path_factory):
    root = tmp_path_factory.mktemp(request.param)
    if request.param == "install":
        run(
            "make",
            "-o",
            "all",
            "install",
            f"BUILD={BUILD}",
            "PREFIX=/p",
            f"DESTDIR={root}",
            cwd=ROOT,
        )
        return root / "p"
    packages = request.getfixturevalue("packages")
    if request.param == "tarball":
        run("tar", "-xzf", *packages.glob("*.tar.gz"), cwd=root)
        return root
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("this system has no dpkg")
    run("dpkg-deb", "--extract", *packages.glob("*.deb"), root)
    return root / "usr"


def assert_sees_a_square(program, **variables):
    assert re.search(r"class 1: (1\.000|0\.9)", run(program, **variables))


def needed(program):
    return re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", program))


def test_the_command_runs(prefix, project):
    words = "run", MODEL, "examples/shapes/picture.png", "--labels=examples/shapes/labels.txt"
    assert run(prefix / "bin/tenon", *words).split("\n")[1].endswith("star")
    assert list(prefix.glob("share/man/man1/tenon.1*"))
    assert "_tenon" in (prefix / "share/bash-completion/completions/tenon").read_text()


def test_no_file_leads_back_to_the_checkout(prefix):
    for path in [*prefix.glob("lib/pkgconfig/*"), *prefix.glob("lib/cmake/*/*")]:
        assert str(ROOT) not in path.read_text()
    for path in [prefix / "bin/tenon", *prefix.glob("lib/*.so*")]:
        assert str(BUILD) not in run("readelf", "-d", path)


def test_the_manuals_lines_for_pkg_config(prefix, project):
    lines = re.findall(r"^    (cc .*pkg-config.*)", (ROOT / "docs/install.md").read_text(), re.M)
    shared, static = (line.replace("program.c", "run_model.c") for line in lines)
    path = prefix / "lib/pkgconfig"
    assert run("pkg-config", "--modversion", "tensorflow", PKG_CONFIG_PATH=path) == "2.19.1\n"
    version = run("pkg-config", "--modversion", "tenon", PKG_CONFIG_PATH=path).strip()
    assert f"tenon {version} (TensorFlow C API 2.19.1" in run(prefix / "bin/tenon", "--version")
    run("sh", "-c", shared, PKG_CONFIG_PATH=path)
    assert "libtensorflow.so.2" in needed("a.out")
    assert_sees_a_square("./a.out", LD_LIBRARY_PATH=prefix / "lib")
    run("sh", "-c", static, PKG_CONFIG_PATH=path)
    assert "libtensorflow.so.2" not in needed("a.out")
    assert_sees_a_square("./a.out")


def build_and_run_consumer():
    run("cmake", "--build", "b")
    assert_sees_a_square("b/on_tensorflow")
    assert_sees_a_square("b/on_tensorflow_static")
    assert "libtensorflow.so.2" not in needed("b/on_tensorflow_static")


def test_the_cmake_package(prefix, project):
    run("cmake", "-G", "Ninja", "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    build_and_run_consumer()


def test_a_program_linked_to_both_of_tensorflows_libraries(prefix, project):
    both = "-Wl,--no-as-needed", "-ltensorflow_framework", "-ltensorflow"
    run("cc", "run_model.c", f"-I{prefix}/include", f"-L{prefix}/lib", *both)
    assert "libtensorflow_framework.so.2" in needed("a.out")
    assert_sees_a_square("./a.out", LD_LIBRARY_PATH=prefix / "lib")
    listed = run("/sbin/ldconfig", "-nXv", prefix / "lib")
    for name in ("libtensorflow.so.2", "libtensorflow_framework.so.2"):
        assert f"{name} -> {name}" in listed


@pytest.mark.skipif(not shutil.which("mpirun"), reason="MPI is not installed")
def test_the_mpi_module_is_found(prefix, project):
    launch = "mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"
    words = prefix / "bin/tenon", "run", MODEL, *["examples/shapes/picture.png"] * 2, "--json"
    assert run(*launch, "-n", 2, *words) == run(*words)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this system has no dpkg")
def test_the_deb_depends_on_what_is_loaded_at_once(packages):
    depends = run("dpkg-deb", "--field", *packages.glob("*.deb"), "Depends")
    assert "libc6" in depends and "libjson-c" in depends and "mpi" not in depends


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they are now, committed or not, under a git URL."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("cmake", "include", "src"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "CMakeLists.txt", folder)
    run("git", "init", "-q", "-b", "main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "Test", cwd=folder)
    return folder.as_uri()


@pytest.mark.parametrize("build_type", ["", "Debug"])
def test_a_parent_project_keeps_its_settings(repository, project, build_type):
    options = f"-DCMAKE_BUILD_TYPE={build_type}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    run("cmake", "-G", "Ninja", "-B", "b", f"-DTENON_URL={repository}", *options)
    assert f"CMAKE_BUILD_TYPE:STRING={build_type}\n" in Path("b/CMakeCache.txt").read_text()
    entries = json.loads(Path("b/compile_commands.json").read_text())
    flags = {Path(entry["file"]).name: set(entry["command"].split()) for entry in entries}
    own = {flag for flag in flags["run_model.c"] if flag[0] == "-" and flag[1] not in "Ico"}
    assert own == ({"-g"} if build_type else set())
    assert ("-O2" in flags["status.c"]) == (not build_type)
    assert "Total Tests: 0" in run("ctest", "-N", cwd="b")
    assert "Installing" not in run("cmake", "--install", "b", "--prefix", "p")


@rebuilds
def test_fetch_content(repository, project):
    run("cmake", "-G", "Ninja", "-B", "b", f"-DTENON_URL={repository}", "-DCMAKE_BUILD_TYPE=Debug")
    build_and_run_consumer()


def link_to(library):
    run("cc", "run_model.c", f"-I{ROOT}/include", library, f"-Wl,-rpath,{library.parent}", "-lm")


@rebuilds
def test_a_build_that_needs_only_libc(project):
    options = "-DTENON_WITH_LIBRARIES=OFF", "-DTENON_WERROR=ON", "-DCMAKE_BUILD_TYPE=None"
    run("cmake", "-G", "Ninja", "-S", ROOT, "-B", "b", *options)
    run("cmake", "--build", "b", "--target", "tensorflow", "tenon")
    for file in ("b/lib/libtensorflow.so.2", "b/bin/tenon"):
        assert all(name.startswith(("libc.", "libm.", "ld-")) for name in needed(file))
    link_to(project / "b/lib/libtensorflow.so")
    assert_sees_a_square("./a.out")
    words = "b/bin/tenon", "run", MODEL, "examples/shapes/picture.png"
    assert "TENON_WITH_PNG" in subprocess.run(words, capture_output=True, text=True).stderr


def test_a_selection_has_what_the_model_runs_and_what_those_kernels_call(project):
    said = run(sys.executable, ROOT / "tools/select_ops.py", BUILD, "out", MODEL, "--op=Einsum")
    kept = set(said.split())
    assert {"Conv2D", "RestoreV2", "Einsum", "Sum"} <= kept and not {"SaveV2", "Qr"} & kept
    signatures = Path("out/graph/signatures.inc").read_text()
    assert "SaveV2" in signatures and "Cholesky" not in signatures


@rebuilds
def test_a_small_build_runs_its_model_and_names_what_it_lacks(project):
    words = f"BUILD={BUILD}", f"SMALL={project}/small", f"MODELS={project / MODEL}"
    run("make", "-o", "all", "small", *words, cwd=ROOT)
    library = project / "small/lib/libtensorflow.so"
    assert library.stat().st_size < (BUILD / "lib/libtensorflow.so").stat().st_size / 2
    link_to(library)
    assert_sees_a_square("./a.out")
    shutil.rmtree(MODEL)
    Path(MODEL).mkdir()
    Path(MODEL, "saved_model.pbtxt").write_text(
        "meta_graphs { meta_info_def { tags: 'serve' } graph_def { node { name: 'n' op: 'Qr' } } }"
    )
    assert "make small" in subprocess.run("./a.out", capture_output=True, text=True).stderr


@rebuilds
def test_a_small_build_for_an_mlp_is_under_600_kb(tmp_path):
    run(sys.executable, ROOT / "tools/make_zoo.py", tmp_path, "mlp_tiny")
    words = f"BUILD={BUILD}", f"SMALL={tmp_path}/small", f"MODELS={tmp_path}/mlp_tiny/model"
    run("make", "-o", "all", "small", *words, cwd=ROOT)
    assert (tmp_path / "small/lib/libtensorflow.so").stat().st_size < 600_000
