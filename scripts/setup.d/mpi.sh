# shellcheck shell=bash
# Open MPI, and what joins two network namespaces.
debian_packages libopenmpi-dev openmpi-bin iproute2
