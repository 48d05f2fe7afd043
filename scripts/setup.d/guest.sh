# shellcheck shell=bash
# The emulated machine with NUMA nodes and persistent memory (scripts/guest).
debian_packages qemu-system-x86 busybox-static cpio ndctl e2fsprogs
# The first boot downloads a kernel, which takes a current list of packages.
# shellcheck disable=SC2154 # scripts/lib.sh sets cache_dir
[ -d "$cache_dir/guest/kernel" ] || apt-cache show linux-image-amd64 >/dev/null 2>&1 ||
    as_root apt-get update -qq
