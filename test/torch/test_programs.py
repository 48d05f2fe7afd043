"""Runs each program of *_programs.py on a GPU, in a process of its own: through umfx.torch, and
on PyTorch's allocator."""
import concurrent.futures
import contextlib
import json
import os
import pathlib
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import pytest

SECONDS = int(os.environ.get("UMF_TEST_SECONDS", "300"))


class Program(NamedTuple):
    file: pathlib.Path
    name: str
    on_both: bool


PROGRAMS = [Program(file, name, mark == "on_both")
            for file in sorted(pathlib.Path(__file__).parent.glob("*_programs.py"))
            for mark, name in re.findall(r"^@(on_\w+)\ndef (\w+)", file.read_text(), re.M)]


def run(program: Program, ours: bool) -> Any:
    command = [sys.executable, "-X", "faulthandler", *(["-m", "umfx.torch"] if ours else []),
               str(program.file), program.name]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=out, stderr=errors, start_new_session=True,
                              env={**os.environ, "TORCHINDUCTOR_COMPILE_THREADS": "1"}) as process:
            try:
                process.wait(SECONDS)
            except subprocess.TimeoutExpired:
                # Each process then says where it was.
                os.killpg(process.pid, signal.SIGABRT)
        out.seek(0)
        errors.seek(0)
        printed, complaints = out.read(), errors.read()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    if missing := re.search(r"No module named '(cupy|transformers)'", complaints):
        pytest.skip(f"needs {missing[1]}")
    if process.returncode != 0 or "umfx.torch can't free" in complaints:
        pytest.fail(f"on {'our' if ours else 'the default'} allocator, status {process.returncode}:"
                    f"\n{printed[-2000:]}{complaints[-6000:]}", pytrace=False)
    outcome = json.loads(re.findall(r'^\{"ours".*', printed, re.M)[-1])
    assert outcome["ours"] == ours
    return outcome["result"]


@pytest.fixture(scope="module")
def runs(request: pytest.FixtureRequest) -> Iterator[dict[tuple[Program, bool], Any]]:
    """Starts all that were selected, since each spends most of its time on starting."""
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs PyTorch with CUDA, and a GPU")
    selected = [item.callspec.params["program"] for item in request.session.items
                if item.originalname == "test_program"]
    with concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as workers:
        yield {(program, ours): workers.submit(run, program, ours) for program in selected
               for ours in (True, False) if ours or program.on_both}


@pytest.mark.timeout(4 * SECONDS)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_program(program: Program, runs: dict[tuple[Program, bool], Any]) -> None:
    result = runs[program, True].result()
    if program.on_both:
        assert result == runs[program, False].result()
