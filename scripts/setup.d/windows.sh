# shellcheck shell=bash
# The MinGW-w64 cross compiler, and Wine to run what it builds.
# Without the preloader, about one Wine process in 6,000 fails to start: Linux has put its heap at
# an address that Windows fixes.
debian_packages g++-mingw-w64-x86-64-posix wine wine64 wine64-preloader googletest
