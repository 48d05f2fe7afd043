# shellcheck shell=bash
# The formatter, the linters and Doxygen.
debian_packages git clang clang-format clang-tidy shellcheck flake8 mypy doxygen libbenchmark-dev
