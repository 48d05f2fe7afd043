# shellcheck shell=bash
# Cross-built with MinGW-w64 and run under Wine.
scripts/setup windows
# The manual's command for the library alone.
cmake --preset mingw && cmake --build build/mingw --target umf
build_preset mingw
# Most system calls are a round trip to the Wine server, so the long loops are cut.
export UMF_TEST_SLOW_MACHINE=1
# One Wine server for all the tests, since starting one takes seconds.
scripts/with-wine bash -c 'source scripts/lib.sh && run_ctest mingw "$@"' scripts/test "$@"
