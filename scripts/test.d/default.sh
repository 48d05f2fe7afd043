# shellcheck shell=bash
# The optimised build. Tests that lack their hardware skip.
scripts/setup
build_preset release
run_ctest release -LE package "$@"
