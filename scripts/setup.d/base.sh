# shellcheck shell=bash
# The compiler, the build tools and what the default tests need; always installed.
debian_packages g++ cmake ninja-build python3 libgtest-dev libhwloc-dev libze-dev
