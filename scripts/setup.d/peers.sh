# shellcheck shell=bash
# The libraries that the benchmarks compare with. oneAPI UMF's scalable pool needs TBB.
# shellcheck source=scripts/setup.d/heaps.sh
source scripts/setup.d/heaps.sh
debian_packages libmemkind0
conda_packages peers umf=1.0.3 tbb
