"""Runs a Python program, unchanged, with umfx.torch as PyTorch's CUDA allocator."""
import builtins
import os
import runpy
import sys
import types

from . import install

USAGE = "usage: python -m umfx.torch (PROGRAM.py | -m MODULE) [ARGUMENT...]"


def main() -> None:
    as_module = sys.argv[1:2] == ["-m"]
    command = sys.argv[2 if as_module else 1:]
    if command[:1] in (["-h"], ["--help"]):
        print(USAGE, __doc__, sep="\n")
        return
    if not command or command[0].startswith("-"):
        sys.exit(USAGE)
    if not as_module and not os.path.isfile(command[0]):
        sys.exit(f"umfx.torch: there is no file {command[0]!r}")
    try:
        install()
    except RuntimeError as error:
        sys.exit(f"umfx.torch: {error}")
    sys.argv[:] = command
    # With runpy's public functions it would stop being __main__ while its threads still ran.
    program = sys.modules["__main__"] = types.ModuleType("__main__")
    if as_module:
        runpy._run_module_as_main(command[0])  # type: ignore[attr-defined]
        return
    # Python has put the present folder first, where the program expects its own.
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
    program.__file__ = os.path.abspath(command[0])
    vars(program)["__builtins__"] = builtins
    with open(program.__file__, "rb") as source:
        code = compile(source.read(), program.__file__, "exec")
    exec(code, vars(program))


if __name__ == "__main__":
    main()
