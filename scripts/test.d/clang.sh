# shellcheck shell=bash
# The same, built with Clang.
scripts/setup clang
build_preset clang
run_ctest clang -LE package "$@"
