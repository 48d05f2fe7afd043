# shellcheck shell=bash
# Builds the Python package into an environment of its own, and runs mypy and pytest there.
install_python_package
python=${python:?}
"$python" -m mypy --strict --cache-dir build/python/mypy python/umfx bench/python examples/python

# Without a GPU, device arrays run on the stand-in for NVIDIA's driver.
if ! nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then
    if build_preset release cuda_test_driver; then
        export LD_LIBRARY_PATH=$PWD/build/release/test-drivers/cuda${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    fi
fi
"$python" -m pytest -o cache_dir=build/python/pytest "$@"
