# shellcheck shell=bash
# jemalloc as a DLL, built from Debian's source; the Windows build then has the jemalloc pool.
# shellcheck disable=SC2154 # scripts/lib.sh sets cache_dir
# shellcheck source=scripts/setup.d/windows.sh
source scripts/setup.d/windows.sh

# shellcheck disable=SC2154 # from scripts/lib.sh
[ -f "$cache_dir/jemalloc-windows/lib/jemalloclocal.dll" ] ||
    build_jemalloc_from_debian_source jemalloc-windows --host=x86_64-w64-mingw32 \
        CC=x86_64-w64-mingw32-gcc-posix LDFLAGS=-static-libgcc EXTRA_CFLAGS='-O1 -g0'
