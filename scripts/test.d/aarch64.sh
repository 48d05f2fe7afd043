# shellcheck shell=bash
# The core tests and the IPC example, built for 64-bit Arm and run under qemu-user.
scripts/setup aarch64
tests=(api_test provider_test pool_test pool_suite_test ipc_test cpp_test)
build_preset aarch64 "${tests[@]}" ipc_producer ipc_consumer

# Limits of QEMU 7.2: it aborts when the forked child of a threaded program starts a thread, takes
# minutes to fork while other threads map memory, and takes seconds for each reservation of 64 GiB
# by the device-like provider.
export GTEST_FILTER='-*.AChildOfThreadsThatExportAndOpen*:*.AChildOfBusyThreads*:*_DeviceLike'
export UMF_TEST_SLOW_MACHINE=1
echo "Left out under the emulator: ${GTEST_FILTER#-}"
run_ctest aarch64 -R "^($(IFS='|' && echo "${tests[*]}")|example_ipc)\$" "$@"
