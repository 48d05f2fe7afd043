import importlib.metadata
import json
import pathlib
import subprocess
import sys

import pytest
import umfx
from support import LONG, finish, start

ROOT = pathlib.Path(__file__).parents[2]
PACKAGE = pathlib.Path(umfx.__file__).parent


def test_the_package_is_typed_and_needs_only_numpy() -> None:
    assert (PACKAGE / "py.typed").exists() and (PACKAGE / "_native.pyi").exists()
    assert importlib.metadata.version("umfx") == umfx.__version__
    assert importlib.metadata.requires("umfx") == ["numpy>=1.24"]


def test_a_process_has_one_library_and_it_is_ours(tmp_path: pathlib.Path) -> None:
    (tmp_path / "libumf.so.1").write_text("another vendor's")
    mapped = finish(start("""
        import ctypes
        ctypes.CDLL("libumf.so.1").umfxIPCOpen
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libumf" in line})""",
                          LD_LIBRARY_PATH=str(tmp_path)))
    assert mapped == str((PACKAGE / "lib" / "libumf.so.1").resolve())


def test_the_umf_program_runs() -> None:
    program = pathlib.Path(sys.executable).with_name("umf")
    output = subprocess.check_output([program, "--version"], cwd="/", text=True, timeout=LONG)
    assert umfx.__version__ in output


def test_the_umf_program_profiles_malloc() -> None:
    program = pathlib.Path(sys.executable).with_name("umf")
    leak = "import os; kept = bytes(64 << 20); os._exit(0)"
    output = subprocess.check_output([program, "profile", "--json", "--", sys.executable, "-c",
                                      leak], cwd="/", timeout=LONG)
    assert json.loads(output)["stacks"][0]["bytes"] >> 20 == 64


@pytest.mark.parametrize("example, last_line", [
    ("pipeline.py", "100 frames arrived intact"),
    ("shared_weights.py", "8 answers from one copy of the weights")])
def test_examples_run(example: str, last_line: str) -> None:
    output = subprocess.check_output([sys.executable, ROOT / "examples" / "python" / example],
                                     cwd="/", text=True, timeout=3 * LONG)
    assert output.splitlines()[-1] == last_line
