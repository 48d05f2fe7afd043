# shellcheck shell=bash
# Intel's SYCL runtime on this library and the Level Zero test driver; a large download.
scripts/setup sycl
# shellcheck disable=SC2154 # from scripts/lib.sh
UMF_SYCL_RUNTIME=$cache_dir/sycl build_preset sycl sycl_usm_client level_zero_test
run_ctest sycl -L sycl "$@"
