#!/usr/bin/env bash
# check.sh MODEL: the model must hold as it stands, and must fail with each of its planted bugs.
set -euo pipefail
command -v spin >/dev/null || {
    echo "skipped: spin is not installed"
    exit 77
}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$1" "$work/model.pml"
cd "$work"

# Bug 0 is the protocol as the library has it.
for bug in 0 1 2 3; do
    spin -DBUG="$bug" -a model.pml
    cc -w -DSAFETY -o verifier pan.c
    report=$(./verifier)
    if ((bug == 0)); then expected='errors: 0'; else expected='assertion violated'; fi
    if [[ $report != *"$expected"* || $report == *'max search depth too small'* ]]; then
        echo "with BUG=$bug the verifier did not report '$expected':"
        echo "$report"
        exit 1
    fi
    echo "BUG=$bug: $expected"
done
