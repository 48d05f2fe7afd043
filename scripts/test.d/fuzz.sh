# shellcheck shell=bash
# [SECONDS] for each libFuzzer target; by default a short run with a fixed seed.
seconds=8 seed=1
if [[ ${1:--} != -* ]]; then
    [[ $1 =~ ^[1-9][0-9]{0,5}$ ]] || die "the time must be from 1 to 999999 seconds, not '$1'"
    seconds=$1 seed=0
    shift
fi
scripts/setup clang
cmake --preset fuzz --log-level=WARNING -DUMF_FUZZ_SECONDS="$seconds" -DUMF_FUZZ_SEED="$seed" >/dev/null
build_preset fuzz fuzzers
run_ctest fuzz -L fuzz "$@"
