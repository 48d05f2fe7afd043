"""The manual's examples; scripts/check-docs keeps the pages equal to them."""

import pathlib
import subprocess
import sys

import pytest
import umfx
from support import LONG, start

HERE = pathlib.Path(__file__).parent


def test_host_arrays() -> None:
    isolate = HERE.parents[1] / "scripts" / "isolate"
    status = subprocess.call([isolate, sys.executable, HERE / "manual.py"], timeout=3 * LONG)
    if status == 77:
        pytest.skip("this system allows no private namespaces")
    assert status == 0


def test_device_arrays(name: str) -> None:
    torch = pytest.importorskip("torch")
    pytest.importorskip("cupy")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    # use_for_cupy lasts as long as its process.
    sender = start("""
        import cupy, torch
        with umfx.Sender(sys.argv[1]) as out:
            array = umfx.Pool(device="cuda:0").zeros((1024, 1024), "f2")
            torch.from_dlpack(array).add_(1)
            out.send(array)

            umfx.use_for_cupy()
            print(cupy.ones(1000).sum(), cupy.get_default_memory_pool().total_bytes())""", name)
    with umfx.Receiver(name) as receiver:
        assert (receiver.receive(2 * LONG).to_numpy() == 1).all()
    output, errors = sender.communicate(timeout=2 * LONG)
    assert (sender.returncode, output) == (0, "1000.0 0\n"), errors
