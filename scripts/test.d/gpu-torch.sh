# shellcheck shell=bash
# PyTorch programs on umfx.torch and on PyTorch's allocator, on a real GPU; takes pytest's arguments.
UMF_BASE_PYTHON=${UMF_BASE_PYTHON:-python3} install_python_package
"${python:?}" -m pytest -o cache_dir=build/python/pytest test/torch "$@"
