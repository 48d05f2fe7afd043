# shellcheck shell=bash
# Cross-built with MinGW-w64 and run under Wine.
scripts/setup windows
build_preset mingw
# One Wine server for all the tests, since starting one takes seconds.
scripts/with-wine bash -c 'source scripts/lib.sh && run_ctest mingw "$@"' scripts/test "$@"
