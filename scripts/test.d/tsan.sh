# shellcheck shell=bash
# Under ThreadSanitizer.
scripts/setup
build_preset tsan
run_ctest tsan "$@"
