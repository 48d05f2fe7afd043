# shellcheck shell=bash
# The peer of `scripts/bench channel`.
debian_packages iceoryx libiceoryx-binding-c-dev
