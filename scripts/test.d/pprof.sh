# shellcheck shell=bash
# The heap profiler's test, with pprof itself reading the output; installs Go.
scripts/setup pprof
# shellcheck disable=SC2154 # from scripts/lib.sh
cmake --preset release --log-level=WARNING "-DUMF_PPROF=$cache_dir/pprof/pprof" >/dev/null
build_preset release umf_tool profile_subject
run_ctest release -R '^profile_test$' "$@"
