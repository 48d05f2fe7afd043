# shellcheck shell=bash
# The compiler, the build tools and what the default tests need; always installed.
debian_packages g++ cmake ninja-build python3 libgtest-dev libhwloc-dev valgrind spin libze-dev

# For the umf program.
debian_packages libcli11-dev nlohmann-json3-dev libncurses-dev libdw-dev libprotozero-dev zlib1g-dev

# Programs that are tried under the malloc replacement.
debian_packages perl sqlite3 file man-db openssh-client

# For the example of allocator hooks.
debian_packages libsqlite3-dev

# Of CUDA only the driver's header is needed. An installed toolkit has it.
has_cuda_header() {
    local folder
    for folder in "${CUDA_PATH:-}" "${CUDA_HOME:-}" /usr/local/cuda /opt/cuda /usr; do
        [ ! -f "$folder/include/cuda.h" ] || return 0
    done
    return 1
}
has_cuda_header || conda_packages cuda --no-deps cuda-cudart-dev_linux-64=12.9 ||
    echo "setup: the CUDA provider is left out, since cuda.h could not be installed" >&2

# shellcheck source=scripts/setup.d/jemalloc.sh
source scripts/setup.d/jemalloc.sh ||
    echo "setup: the jemalloc pool is left out, since jemalloc could not be installed" >&2
