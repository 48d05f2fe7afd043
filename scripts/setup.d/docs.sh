# shellcheck shell=bash
# Doxygen, for the API reference.
debian_packages doxygen
