# shellcheck shell=bash
# The Open MPI example on two pretended nodes; -V shows its measurements.
scripts/setup mpi
build_preset mpi mpi_exchange mpi_measure
run_ctest mpi -L mpi -j 1 "$@"
