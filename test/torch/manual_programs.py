"""The examples of docs/pytorch.md and gpu.md; scripts/check-docs keeps the pages equal to them."""
import contextlib
import os
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import torch
from harness import MIB, filled, is_all, is_ours, main, on_ours

HERE = pathlib.Path(__file__).resolve().parent

TRAIN = """
import os, sys, torch
assert torch.cuda.get_allocator_backend() == "umfx"
assert torch.ones(1000, device="cuda").sum() == 1000
open("ran " + os.environ.get("LOCAL_RANK", " ".join(sys.argv[1:])), "x").close()
"""


class Model(torch.nn.Linear):
    def __init__(self) -> None:
        super().__init__(4096, 4096)


@contextlib.contextmanager
def in_a_new_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        yield
        os.chdir(HERE)


@on_ours
def manual_launchers() -> None:
    with in_a_new_folder():
        pathlib.Path("train.py").write_text(TRAIN)
        subprocess.run(["bash", HERE / "manual_launchers.sh", sys.executable], check=True)
        assert set(os.listdir()) >= {"ran --epochs 3", *(f"ran {rank}" for rank in range(8))}


def install_by_hand() -> None:
    assert not is_ours()
    import umfx.torch
    umfx.torch.install()
    assert is_ours() and is_all(filled(MIB, 1), 1)


@on_ours
def manual_install() -> None:
    subprocess.run([sys.executable, __file__, "install_by_hand"], check=True)


@on_ours
def manual_named_model() -> None:
    import umfx

    saved = Model()
    with in_a_new_folder():
        torch.save(saved.state_dict(), "model.pt")
        state = umfx.named("my-model", lambda: torch.load("model.pt", map_location="cuda"))
        with torch.device("meta"):
            model = Model()
        model.load_state_dict(state, assign=True)
        torch.cuda.empty_cache()
    assert torch.cuda.memory_allocated() == 0
    assert model.weight.is_cuda and torch.equal(model.weight.cpu(), saved.weight)


@on_ours
def manual_plug_in() -> None:
    root = HERE.parents[1]
    subprocess.run([sys.executable, root / "examples/torch/train_gpt2.py",
                    root / "build/release/lib/libumf_torch.so", "--steps=12", "--batch=1"],
                   check=True)


if __name__ == "__main__":
    main(globals())
