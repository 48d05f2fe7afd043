# shellcheck shell=bash
# Installs the library, and uses it through CMake, pkg-config and a Debian package.
scripts/setup packages
build_preset release umf_shipped
run_ctest release -L package "$@"
