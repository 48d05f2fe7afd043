# shellcheck shell=bash
# NUMA, HMAT, huge pages, devdax, fsdax and Yama, in one boot of an emulated machine.
scripts/setup guest
build_preset release topology_test storage_test failure_test ipc_pairs provider_examples
scripts/guest test/guest/run "$@"
