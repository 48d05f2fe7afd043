#!/usr/bin/env bash
# Usage: package_test.sh CASE BUILD_FOLDER
# Adopts the library as a user would, in a folder outside the checkout.
set -euo pipefail

source_folder=$(cd "$(dirname "$0")/../.." && pwd)
build_folder=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$source_folder"/examples/ipc/*.[ch] "$source_folder/test/packages/client/CMakeLists.txt" .

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

needs() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null || { echo "skipped: no $program" && exit 77; }
    done
}

# Leaves the installed tree in ./moved, where it was never installed.
install_and_move() {
    cmake --install "$build_folder" --prefix "$work/installed" >/dev/null
    mv installed moved
    libdir=$work/$(dirname "$(find moved -name libumf.so.1)")
}

run_pair() {
    "$source_folder/scripts/run-pair" --verbose --producer "$1/producer" 16 --consumer "$1/consumer"
}

build_client() {
    cmake -S . -B build -G Ninja "$@"
    cmake --build build --parallel "$(nproc)"
    run_pair build
}

case_headers() {
    install_and_move
    diff -r moved/include "$source_folder/include"
    local header flags=(-Imoved/include -Wall -Wextra -Wpedantic -Wshadow -Werror -fsyntax-only)
    while read -r header; do
        echo "$header"
        # The second inclusion tests the guard.
        printf '#include <%s>\n#include <%s>\nint main(void) { return 0; }\n' \
            "$header" "$header" >alone.txt
        [[ $header == *.hpp ]] || "$CC" -std=c11 -Wstrict-prototypes "${flags[@]}" -x c alone.txt
        "$CXX" -std=c++17 "${flags[@]}" -x c++ alone.txt
    done < <(find moved/include -type f -printf '%P\n')
}

# Clang in MSVC mode: that compiler's macros, types and extensions. MSVC's own library can't be had,
# so C gets Clang's freestanding headers, and C++ gets MinGW's.
case_msvc_headers() {
    local mingw=x86_64-w64-mingw32-g++-posix header library
    needs clang $mingw
    library=$($mingw -print-file-name=include)/c++
    local flags=(--driver-mode=cl --target=x86_64-pc-windows-msvc /Zs /W4 /WX
        "/I$source_folder/include")
    printf '%s\n' '#include <_mingw.h>' '#define __MINGW_IMPORT extern' >all.cpp
    while read -r header; do
        echo "#include <$header>" | tee alone.c >>all.cpp
        [[ $header == *.hpp || $header == *new_delete.h ]] || clang "${flags[@]}" /std:c11 alone.c
    done < <(find "$source_folder/include" -type f -printf '%P\n')
    clang "${flags[@]}" /std:c++17 /EHsc /permissive- /clang:-fgnuc-version=12 \
        /D__STRICT_ANSI__ /imsvc "$library" /imsvc "$library/x86_64-w64-mingw32" \
        /clang:-idirafter/usr/x86_64-w64-mingw32/include all.cpp
}

case_dependencies() {
    install_and_move
    [ "$(readlink "$libdir/libumf.so")" = libumf.so.1 ] || fail "libumf.so is not a link"
    readelf -d "$libdir/libumf.so.1.2.0" >dynamic.txt
    grep 'SONAME.*\[libumf.so.1\]' dynamic.txt
    grep NODELETE dynamic.txt
    ldd "$libdir/libumf.so.1" | tee needed.txt
    grep -q libc.so.6 needed.txt
    if grep -vE '^\s*(linux-vdso|libc\.so|/.*/ld-linux)' needed.txt; then
        fail "libumf needs more than the C library"
    fi
}

case_find_package() {
    install_and_move
    if grep -rIlF -e "$source_folder" -e "$work/installed" moved; then
        fail "those installed files hold an absolute path"
    fi
    build_client -DCMAKE_PREFIX_PATH="$work/moved"
    grep -F "umf_DIR:PATH=$libdir/cmake/umf" build/CMakeCache.txt
}

case_pkg_config() {
    needs pkg-config
    install_and_move
    export PKG_CONFIG_LIBDIR=$libdir/pkgconfig
    pkg-config --exact-version=1.2.0 libumf
    local program shared static
    read -ra shared < <(pkg-config --cflags --libs libumf)
    read -ra static < <(pkg-config --cflags --libs --static libumf)
    mkdir shared static mixed
    for program in producer consumer; do
        "$CC" $program.c "${shared[@]}" -o shared/$program
        "$CC" -static $program.c "${static[@]}" -o static/$program
        "$CC" $program.c -Wl,-Bstatic "${static[@]}" -Wl,-Bdynamic -o mixed/$program
    done
    LD_LIBRARY_PATH=$libdir run_pair shared
    rm -r moved
    run_pair static
    run_pair mixed
}

case_jemalloc() {
    install_and_move
    "$CC" -Imoved/include "$source_folder/test/jemalloc/late_load.c" -ldl -o late_load
    ./late_load "$libdir/libumf.so.1"
    rm -r "$libdir/umf"
    ./late_load "$libdir/libumf.so.1" 2>errors.txt && fail "it worked with no jemalloc"
    grep "cannot load libjemalloclocal" errors.txt
}

case_proxy() {
    install_and_move
    readelf -d "$libdir/libumf_proxy.so" >dynamic.txt
    grep 'SONAME.*\[libumf_proxy.so.1\]' dynamic.txt
    LD_PRELOAD=$libdir/libumf_proxy.so.1 cat /proc/self/maps >maps.txt
    grep -F "$libdir/libumf.so.1" maps.txt
    cp "$source_folder/test/proxy/new_delete.cpp" .
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(client CXX)' \
        'find_package(umf REQUIRED)' 'add_executable(client new_delete.cpp)' \
        'target_link_libraries(client umf::umf_proxy)' >CMakeLists.txt
    cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH="$work/moved" -DCMAKE_CXX_STANDARD=17
    cmake --build build
    build/client
}

case_fetch_content() {
    needs git
    # A repository of the working tree, so that uncommitted changes are tested too.
    mkdir repository
    tar -C "$source_folder" --exclude=./build --exclude=./.git -c . | tar -C repository -x
    git -C repository init -q -b main
    git -C repository add -A
    git -C repository -c user.name=test -c user.email=test@example.org commit -qm snapshot
    build_client -DUMF_GIT_URL="file://$work/repository"

    if find build/_deps/umf-build -mindepth 1 -maxdepth 1 | grep -E '/(test|tools|examples|bench)$' ||
        grep -E '^(GTest_DIR|_?Python3_EXECUTABLE|CMAKE_BUILD_TYPE:STRING=.)' build/CMakeCache.txt; then
        fail "the library brought more than itself into the client's build"
    fi
}

case_deb() {
    needs dpkg-deb dpkg-shlibdeps file
    cpack --config "$build_folder/CPackConfig.cmake" -B .
    local package=(umf_1.2.0_*.deb)
    dpkg-deb --field "${package[0]}" Depends | grep libc6
    dpkg-deb --extract "${package[0]}" root
    build_client -DCMAKE_PREFIX_PATH="$work/root/usr"
}

"case_$1"
