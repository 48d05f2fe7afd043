# shellcheck shell=bash
# The heaps that the benchmarks compare with.
# They are Debian's: conda-forge's mimalloc is much slower than the one that users run.
debian_packages libmimalloc2.0 libtcmalloc-minimal4 libjemalloc2
