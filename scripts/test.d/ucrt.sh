# shellcheck shell=bash
# The DLL and the IPC example, built against the Universal C Runtime and run under Wine.
# shellcheck disable=SC2154 # scripts/lib.sh sets cache_dir
scripts/setup windows ucrt
export UMF_UCRT_TOOLS=$cache_dir/ucrt/bin
build_preset ucrt umf ipc_producer ipc_consumer
imports=$(x86_64-w64-mingw32-objdump -p build/ucrt/bin/umf.dll | sed -n 's/.*DLL Name: //p')
if grep -viE '^(kernel32|ucrtbase|api-ms-win-crt-.*)\.dll$' <<<"$imports"; then
    die "umf.dll imports those, and should need only kernel32.dll and the UCRT"
fi
scripts/with-wine scripts/run-pair --verbose --timeout 120 --prefix=wine \
    --producer build/ucrt/bin/ipc_producer.exe 32 --consumer build/ucrt/bin/ipc_consumer.exe
