# shellcheck shell=bash
# The common suites and the pairs, under ASan with UBSan and under TSan; quicker than both modes.
scripts/setup
tests='^(pool_suite_test|ipc_suite_test|lifecycle_test|ipc_pair_.*)$'
status=0
for preset in asan tsan; do
    build_preset "$preset" pool_suite_test ipc_suite_test lifecycle_test ipc_pairs ipc_cycles
    run_ctest "$preset" -R "$tests" "$@" || status=$?
done
exit "$status"
