# shellcheck shell=bash
# The CUDA tests and examples on a real GPU, and both PyTorch allocators if python3 has PyTorch.
build_for_gpu base cuda_test cuda_channel_test cuda_{pool,producer,consumer,streams} umf_torch
run_ctest gpu --label-regex gpu "$@"
if [ $# -eq 0 ] && python3 -c 'import torch' 2>/dev/null; then
    scripts/test gpu-torch
fi
