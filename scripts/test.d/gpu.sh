# shellcheck shell=bash
# The CUDA tests and examples on a real GPU, and libumf_torch.so if python3 has PyTorch.
build_for_gpu base cuda_test cuda_channel_test cuda_{pool,producer,consumer,streams} umf_torch
run_ctest gpu --label-regex gpu "$@"
