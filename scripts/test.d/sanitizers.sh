# shellcheck shell=bash
# The common suites, the pairs and the control tests, under ASan with UBSan and under TSan.
scripts/setup
tests=(pool_suite_test ipc_suite_test lifecycle_test 'ipc_pair_.*' file_suite_test jemalloc_test
    ctl_test cuda_test 'cuda_ipc_.*' example_cuda_ipc level_zero_test 'example_level_zero_ipc.*')
host_targets=(pool_suite_test ipc_suite_test lifecycle_test ipc_pairs ipc_cycles storage_test
    jemalloc_test ctl_test)
gpu_targets=(cuda_test cuda_{producer,consumer} level_zero_test
    example_level_zero_{producer,consumer})

status=0
for preset in asan tsan; do
    cmake --preset "$preset" --log-level=WARNING >/dev/null
    offered=$(cmake --build "build/$preset" --target help)
    targets=("${host_targets[@]}")
    for target in "${gpu_targets[@]}"; do
        if grep -q "^$target:" <<<"$offered"; then
            targets+=("$target")
        else
            echo "Left out, since this build lacks its GPU's headers or loader: $target"
        fi
    done
    build_preset "$preset" "${targets[@]}"
    run_ctest "$preset" -R "^($(IFS='|' && echo "${tests[*]}"))\$" "$@" || status=$?
done
exit "$status"
