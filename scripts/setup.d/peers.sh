# shellcheck shell=bash
# The libraries that the benchmarks compare with. oneAPI UMF's scalable pool needs TBB.
# shellcheck source=scripts/setup.d/heaps.sh
source scripts/setup.d/heaps.sh
conda_packages peers umf=1.0.3 tbb
