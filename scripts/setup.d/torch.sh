# shellcheck shell=bash
# The headers of the oldest and the newest PyTorch that umfx.torch knows, and one's core library.
conda_packages torch-oldest --no-deps 'libtorch=2.10=cpu*' libstdcxx libgcc \
    cuda-crt-dev_linux-64=12.9
conda_packages torch-newest --no-deps 'libtorch=2.14=cpu*'
