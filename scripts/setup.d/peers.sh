# shellcheck shell=bash
# The libraries that the benchmarks compare with. oneAPI UMF's scalable pool needs TBB.
conda_packages peers umf=1.0.3 tbb mimalloc=3.4
