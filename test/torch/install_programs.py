"""Programs that install the allocator, or fail to."""
import os
import pathlib
import shlex
import subprocess
import sys
import tempfile
from unittest import mock

import torch
from harness import MIB, filled, is_all, is_ours, main, on_ours


def refusal() -> str:
    import umfx.torch

    try:
        umfx.torch.install()
    except RuntimeError as error:
        assert not umfx.torch.is_installed() and not is_ours()
        return str(error)
    raise AssertionError("it was installed")


def meet_refusals() -> None:
    with tempfile.TemporaryDirectory() as cache:
        with mock.patch.dict(os.environ, UMF_CACHE_DIR=cache, CXX="no-such-compiler"):
            assert "install g++" in refusal()
        with mock.patch.dict(os.environ, UMF_CACHE_DIR=cache, CXX="false"):
            assert "can't compile" in refusal()
        assert not list(pathlib.Path(cache).rglob("*.so"))
    with mock.patch.object(torch, "__version__", "9.1.0"):
        assert "not 9.1.0" in refusal()
    assert is_all(filled(MIB, 1), 1)
    assert "CUDA has started" in refusal()
    assert torch.cuda.memory_reserved() > 0


@on_ours
def a_refusal_leaves_pytorch_as_it_was() -> None:
    subprocess.run([sys.executable, __file__, "meet_refusals"], check=True)


@on_ours
def ranks_compile_once() -> None:
    with tempfile.TemporaryDirectory(" with a space") as folder:
        log, module = pathlib.Path(folder, "log"), pathlib.Path(folder, "rank.py")
        module.write_text("import sys, torch\n"
                          "assert __name__ == '__main__' and sys.argv[1:] == ['-m', 'a b']\n"
                          "assert torch.cuda.get_allocator_backend() == 'umfx'\n"
                          "assert not torch.cuda.is_initialized()\n"
                          "sys.exit(7)\n")
        counting = shlex.join(["sh", "-c", 'echo >>"$0"; exec c++ "$@"', str(log)])
        ranks = [subprocess.Popen([sys.executable, "-m", "umfx.torch", *form, "-m", "a b"],
                                  cwd=folder,
                                  env={**os.environ, "UMF_CACHE_DIR": folder, "CXX": counting})
                 for form in (["rank.py"], ["-m", "rank"], [str(module)])]
        assert [rank.wait() for rank in ranks] == [7] * 3
        assert log.read_text() == "\n"


if __name__ == "__main__":
    main(globals())
