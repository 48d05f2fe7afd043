# shellcheck shell=bash
# The core tests and the IPC example, built for 64-bit Arm and run under qemu-user.
scripts/setup aarch64
tests=(api_test provider_test pool_test pool_suite_test ipc_test cpp_test)
build_preset aarch64 "${tests[@]}" ipc_producer ipc_consumer

# What QEMU 7.2 can't run or measure.
left_out=(
    # It aborts when a child of several threads starts one.
    '*.AChildOfThreadsThatExportAndOpen*' 'Daemon.*'
    'Runs.NeedNoDescriptor*' 'Runs.GoOnWhenOurDescriptors*'
    # It ignores a limit on addresses.
    '*.ALimitOnAddresses*' 'Runs.AreNotMappedAhead*'
    '*.AChildOfBusyThreads*' # it takes minutes to fork while threads map memory
    '*_DeviceLike'           # it takes seconds for each reservation of 64 GiB
    'SharedBuffer.*'         # it accepts MADV_FREE on shared pages, as no kernel does
    # Its own memory counts.
    '*/Footprint.*' '*/Bookkeeping.*' '*.ShortThreadsLeaveNothingBehind*' 'Init.SurplusTeardowns*'
)
GTEST_FILTER=-$(IFS=: && echo "${left_out[*]}")
export GTEST_FILTER UMF_TEST_SLOW_MACHINE=1
echo "Left out under the emulator: ${GTEST_FILTER#-}"
run_ctest aarch64 -R "^($(IFS='|' && echo "${tests[*]}")|example_ipc)\$" "$@"
