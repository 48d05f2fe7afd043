# shellcheck shell=bash
# The formatter and the linters.
debian_packages git clang clang-format clang-tidy shellcheck flake8 mypy libbenchmark-dev zlib1g-dev
