# shellcheck shell=bash
# gcovr, which reads the line counts.
debian_packages gcovr
