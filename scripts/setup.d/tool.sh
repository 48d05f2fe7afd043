# shellcheck shell=bash
# What the umf program is built with.
debian_packages libcli11-dev nlohmann-json3-dev libncurses-dev
