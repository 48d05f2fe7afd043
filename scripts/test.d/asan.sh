# shellcheck shell=bash
# Under AddressSanitizer and UndefinedBehaviorSanitizer.
scripts/setup
build_preset asan
run_ctest asan "$@"
