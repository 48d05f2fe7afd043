"""Compiles the adapter for the PyTorch at hand, once."""
import contextlib
import ctypes
import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

KNOWN_RELEASES = ("2.10", "2.11", "2.12", "2.13", "2.14")

PACKAGE = Path(__file__).parent.parent
LIBRARY = PACKAGE / "lib" / "libumf.so.1"
SOURCES = PACKAGE / "torch" / "adapter"
TORCH = Path(torch.__file__).parent


def load_adapter() -> ctypes.CDLL:
    if ".".join(torch.__version__.split(".")[:2]) not in KNOWN_RELEASES:
        raise RuntimeError(f"umfx.torch knows PyTorch {KNOWN_RELEASES[0]} to {KNOWN_RELEASES[-1]}, "
                           f"not {torch.__version__}; libumf_torch.so works with others too")
    if torch.version.cuda is None:
        raise RuntimeError(f"PyTorch {torch.__version__} has no CUDA; install one that has")
    # The adapter names no folders: it finds its libraries because they are loaded.
    try:
        adapter = _cache_folder() / f"{torch.__version__}-{_fingerprint()}.so"
        if adapter.is_file() or _may_write_to(adapter.parent):
            return ctypes.CDLL(str(_provide(adapter)))
        with tempfile.TemporaryDirectory() as folder:
            return ctypes.CDLL(str(_provide(Path(folder, adapter.name))))
    except OSError as error:
        raise RuntimeError(f"umfx.torch can't make or load its adapter: {error}") from None


def _cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("UMF_CACHE_DIR") or Path(caches, "umf"), "torch-adapters").absolute()


def _may_write_to(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


# Machines of several kinds may share a home folder.
def _fingerprint() -> str:
    digest = hashlib.sha256(repr((torch.version.git_version, torch.version.cuda, _abi(),
                                  platform.machine(), os.confstr("CS_GNU_LIBC_VERSION"))).encode())
    for file in sorted([Path(__file__), *SOURCES.glob("*.?pp"),
                        *(PACKAGE / "include").rglob("*.h")]):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _abi() -> str:
    return f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"


# The rename makes it safe, and the lock saves the other ranks the work. It ends with its holder.
def _provide(adapter: Path) -> Path:
    if not adapter.is_file():
        with open(adapter.with_suffix(".lock"), "a") as lock:
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not adapter.is_file():
                with tempfile.TemporaryDirectory(dir=adapter.parent) as folder:
                    _compile(Path(folder, "adapter.so"))
                    os.replace(Path(folder, "adapter.so"), adapter)
    return adapter


def _compile(output: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not compiler or shutil.which(compiler[0]) is None:
        raise RuntimeError("umfx.torch needs a C++20 compiler, once for each release of PyTorch; "
                           "install g++, or name another in CXX")
    # A conda environment has PyTorch's headers beside those of its other libraries.
    headers = (TORCH / "lib" / "libc10.so").resolve().parent.parent / "include"
    command = [*compiler, "-std=c++20", "-O2", "-DNDEBUG", "-shared", "-fPIC", _abi(),
               "-fvisibility=hidden", f"-I{SOURCES}", f"-I{PACKAGE / 'include'}",
               f"-I{TORCH / 'include'}", f"-I{_cuda_headers()}", f"-idirafter{headers}",
               "-xc++", "-", "-xnone",
               str(LIBRARY), f"-L{TORCH / 'lib'}", "-lc10_cuda", "-lc10", "-o", str(output)]
    # As one unit, PyTorch's headers are read once.
    unit = "".join(f"#include <{file.name}>\n" for file in sorted(SOURCES.glob("*.cpp")))
    done = subprocess.run(command, input=unit, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise RuntimeError(f"umfx.torch can't compile its adapter for PyTorch {torch.__version__}; "
                           f"it needs g++ 11 or later.\n{shlex.join(command)}\n"
                           f"{done.stderr[-4000:]}")


# The few calls of the adapter are the same in every CUDA that these releases support. NVIDIA's
# wheels may lack the folder crt; Triton, which comes with PyTorch, has it.
def _cuda_headers() -> Path:
    toolkits = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"),
                TORCH.parent / "triton" / "backends" / "nvidia", *TORCH.parent.glob("nvidia/cu1*"),
                *Path(sys.prefix).glob("targets/*"), "/usr/local/cuda", "/opt/cuda", "/usr"]
    for toolkit in filter(None, toolkits):
        headers = Path(str(toolkit), "include")
        if all((headers / name).is_file() for name in ("cuda_runtime.h", "crt/host_config.h")):
            return headers
    raise RuntimeError("umfx.torch needs CUDA's headers, once for each release of PyTorch; "
                       "install triton, or name a CUDA toolkit in CUDA_HOME")
