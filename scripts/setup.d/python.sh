# shellcheck shell=bash
# What builds and tests the Python package. Debian has no nanobind.
conda_packages python python=3.12 pip numpy 'nanobind>=2.4' scikit-build-core pytest pytest-timeout \
    mypy
