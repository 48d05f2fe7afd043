# shellcheck shell=bash
# The MinGW-w64 cross compiler, and Wine to run what it builds.
debian_packages g++-mingw-w64-x86-64-posix wine wine64 googletest
