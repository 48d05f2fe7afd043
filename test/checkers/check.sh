#!/usr/bin/env bash
# check.sh REPORT COMMAND...: the client that COMMAND runs must print REPORT for each of its bugs,
# and end well without one.
set -euo pipefail
report=$1
shift

expect_report() {
    local output
    if output=$("$@" 2>&1) || [[ $output != *"$report"* ]]; then
        echo "no '$report' from $*: $output"
        exit 1
    fi
}

for pool_and_size in "disjoint 100" "scalable 100" "scalable 300000"; do
    read -r pool size <<<"$pool_and_size"
    "$@" "$pool" none "$size"
    expect_report "$@" "$pool" use-after-free "$size"
    expect_report "$@" "$pool" overflow "$size"
done
"$@" disjoint device 16384
"$@" scalable device 1048576
