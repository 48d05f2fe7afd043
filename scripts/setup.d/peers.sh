# shellcheck shell=bash
# The libraries that the benchmarks compare with. oneAPI UMF's scalable pool needs TBB.
# The heaps are Debian's: conda-forge's mimalloc is much slower than the one that users run.
debian_packages libmimalloc2.0 libtcmalloc-minimal4 libjemalloc2
conda_packages peers umf=1.0.3 tbb
