# shellcheck shell=bash
# What making and trying the packages needs.
debian_packages git pkg-config dpkg-dev file
