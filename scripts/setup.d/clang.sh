# shellcheck shell=bash
# Clang, with its sanitizer and fuzzer runtimes.
debian_packages clang libclang-rt-dev
