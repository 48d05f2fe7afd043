# shellcheck shell=bash
# The ggml example; -V shows the memory that it saves. A large download.
scripts/setup ggml
# shellcheck disable=SC2154 # from scripts/lib.sh
UMF_GGML_PREFIX=$cache_dir/ggml build_preset ggml ggml_worker
run_ctest ggml -L ggml "$@"
