# shellcheck shell=bash
# What the shell scripts share. Sourcing this moves to the top of the checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"

# Where packages from conda-forge go, a folder for each environment.
# shellcheck disable=SC2034 # for the scripts that source this
cache_dir=${UMF_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/umf}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# list_parts FOLDER: the name of each file there, with the summary on its second line.
list_parts() {
    local file
    for file in "$1"/*.sh; do
        printf '  %-10s %s\n' "$(basename "$file" .sh)" "$(sed -n '2s/^# //p' "$file")"
    done
}

# build_preset PRESET [TARGET...]: configures and builds build/PRESET.
build_preset() {
    local preset=$1
    shift
    cmake --preset "$preset" --log-level=WARNING >/dev/null
    cmake --build "build/$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
        --target "${@:-all}"
}

# build_for_gpu COMPONENT TARGET...: builds in build/gpu, for the real CUDA driver. A machine with a
# GPU often has no network, so scripts/setup runs only if the build can't do without it.
build_for_gpu() {
    local component=$1
    shift
    nvidia-smi -L 2>/dev/null | grep '^GPU' || die "needs an NVIDIA GPU; nvidia-smi lists none"
    if ! { cmake --preset gpu && cmake --build build/gpu --target "$@" -- -n; } >/dev/null 2>&1; then
        scripts/setup "$component"
    fi
    build_preset gpu "$@"
}

# install_python_package: makes a wheel with the library of build/release, and installs it into a
# fresh environment in build/python. Sets `python` to its interpreter. UMF_BASE_PYTHON names another
# one to start from, which must have what scripts/setup.d/python.sh lists.
install_python_package() {
    [ -n "${UMF_BASE_PYTHON:-}" ] || scripts/setup python
    local base=${UMF_BASE_PYTHON:-$cache_dir/python/bin/python} folder=$root/build/python
    rm -rf "$folder/wheel" "$folder/environment"
    build_preset release umf_shipped
    cmake --install build/release --prefix "$folder/library" >/dev/null
    "$base" -m pip wheel --quiet --no-index --no-build-isolation --no-deps -w "$folder/wheel" \
        -C build-dir="$folder" -C cmake.define.UMFX_PREBUILT="$folder/library" \
        -C cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON .
    "$base" -m venv --without-pip "$folder/environment"
    python=$folder/environment/bin/python
    local packages='import sysconfig; print(sysconfig.get_path("purelib"))'
    "$base" -c "$packages" >"$("$python" -c "$packages")/base.pth"
    "$python" -m pip install --quiet --no-index --root-user-action=ignore "$folder"/wheel/*.whl
}

# run_ctest PRESET [CTEST_ARGUMENT...]: runs the tests of build/PRESET. A GoogleTest program is one
# test to CTest, so the cases that skipped inside programs are listed afterwards.
run_ctest() {
    local folder=build/$1 status=0
    shift
    ctest --test-dir "$folder" --parallel "${CTEST_PARALLEL_LEVEL:-$(nproc)}" \
        --output-on-failure --no-tests=error "$@" || status=$?
    sed -n 's/^\[  SKIPPED \] \([^ .]*\)\..* ms)\r\?$/\1/p' \
        "$folder/Testing/Temporary/LastTest.log" | sort | uniq -c |
        sed '1i Cases that skipped, by suite (Testing/Temporary/LastTest.log has the reasons):'
    return "$status"
}

# Tests start many short processes, each of which ThreadSanitizer would keep for a second at exit.
export TSAN_OPTIONS=atexit_sleep_ms=0${TSAN_OPTIONS:+:$TSAN_OPTIONS}
