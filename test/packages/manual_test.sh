#!/usr/bin/env bash
# The manual's commands, as they are typed at the top of a checkout that has built its examples.
# scripts/check-docs keeps the pages equal to these lines.
# shellcheck disable=SC2046 # pkg-config prints several words
set -euxo pipefail

checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
PREFIX=$work/prefix
cd "$checkout"

cmake --preset release && cmake --build build/release --target umf_shipped
cmake --install build/release --prefix "$PREFIX"
cpack --config build/release/CPackConfig.cmake -B build/deb

scripts/run-pair --verbose --producer build/release/bin/ipc_producer 64 \
                           --consumer build/release/bin/ipc_consumer

scripts/bench heap --threads 1 --allocators mimalloc --rounds 1 --json build/heap.json ^malloc/small
scripts/bench-chart build/heap.json build/speed.svg --peer mimalloc ^malloc/
grep -q mimalloc build/speed.svg

cd "$work"
cp "$checkout/test/packages/client/server.c" main.c
PATH=$PREFIX/bin:$work:$PATH
export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig

cc main.c $(pkg-config --cflags libumf) -Wl,-Bstatic $(pkg-config --static --libs libumf) -Wl,-Bdynamic
[[ $(ldd a.out) != *libumf* ]]
./a.out </dev/null
export LD_LIBRARY_PATH=$PREFIX/lib
cc main.c $(pkg-config --cflags --libs libumf)
[[ $(ldd a.out) == *"$PREFIX"/lib/libumf.so.1* ]]
cp a.out server
cp a.out program

echo 'assert "libumf_proxy" in open("/proc/self/maps").read()' >script.py
LD_PRELOAD=$PREFIX/lib/libumf_proxy.so.1 python3 script.py

# Each line of input has the server keep 1 MiB more.
{
    UMF_PROXY='tier=memory:512MiB;tier=/var/tmp' LD_PRELOAD=libumf_proxy.so.1 program
} < <(seq 600) >answers.txt
[ "$(wc -l <answers.txt)" = 600 ]

{
    umf profile -- ./server --port 8080
} < <(seq 50) >/dev/null 2>report.txt
grep -A1 '^#1 ' report.txt | grep remember

coproc UMF_PROFILE=1 LD_PRELOAD=libumf_proxy.so.1 exec ./server
PID=$COPROC_PID
ask_server() {
    seq 50 >&"${COPROC[1]}"
    for _ in {1..50}; do read -r -u "${COPROC[0]}"; done
}
ask_server
{
    umf profile "$PID"
    umf profile "$PID" --over 5
    umf profile "$PID" --save monday.json
    ask_server
    umf profile "$PID" --since monday.json
} >report.txt
grep 'grew by +0 B' report.txt
grep -A1 '^#1  +' report.txt | grep remember
