# shellcheck shell=bash
# Installs the library, uses it by CMake, pkg-config and a Debian package, and as the manual says.
scripts/setup packages heaps
build_preset release umf_shipped ipc_producer ipc_consumer
run_ctest release -L package "$@"
