# shellcheck shell=bash
# Intel's SYCL runtime and a recent Level Zero loader, from conda-forge; a large download.
conda_packages sycl intel-sycl-rt=2025.3.2 level-zero=1.33
