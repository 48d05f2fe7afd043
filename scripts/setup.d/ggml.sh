# shellcheck shell=bash
# ggml's libraries and public headers, from conda-forge's llama.cpp; a large download.
conda_packages ggml 'llama.cpp=9222=cpu*'
