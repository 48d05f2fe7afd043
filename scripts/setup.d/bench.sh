# shellcheck shell=bash
# Google Benchmark.
debian_packages libbenchmark-dev zlib1g-dev
