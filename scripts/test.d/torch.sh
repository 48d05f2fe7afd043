# shellcheck shell=bash
# Compiles umfx.torch's adapter for two releases of PyTorch, and tests it on the CUDA test driver.
scripts/setup torch
# shellcheck disable=SC2154 # from scripts/lib.sh
cmake --preset release --log-level=WARNING -DUMF_OLDEST_TORCH="$cache_dir/torch-oldest" \
    -DUMF_NEWEST_TORCH="$cache_dir/torch-newest" >/dev/null
build_preset release torch_adapter_test torch_adapter_newest torch_adapter_oldest
run_ctest release -R torch_adapter "$@"
