# shellcheck shell=bash
# conda-forge's cross compiler for Windows, which targets the Universal C Runtime.
conda_packages ucrt gxx_impl_win-64
