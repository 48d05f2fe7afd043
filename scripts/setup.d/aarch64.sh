# shellcheck shell=bash
# A cross compiler and an emulator for 64-bit Arm.
debian_packages g++-aarch64-linux-gnu qemu-user googletest
