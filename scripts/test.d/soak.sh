# shellcheck shell=bash
# [SECONDS] of threads, processes and kills, checking every byte (60 by default).
seconds=${1:-60}
[[ $seconds =~ ^[1-9][0-9]{0,5}$ ]] || die "the time must be from 1 to 999999 seconds, not '$seconds'"
scripts/setup
build_preset release soak_test
export UMF_SOAK_SECONDS=$seconds UMF_SOAK_SEED=${UMF_SOAK_SEED:-$RANDOM}
echo "UMF_SOAK_SEED=$UMF_SOAK_SEED"
build/release/bin/soak_test
