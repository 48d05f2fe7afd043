#!/usr/bin/env bash
# Usage: manual_launchers.sh PYTHON
# The commands of docs/pytorch.md, in a folder that has a train.py.
set -euo pipefail

interpreter=$1
python() { "$interpreter" "$@"; }
# The torchrun program may belong to an environment without our package.
torchrun() { python -m torch.distributed.run "$@"; }

python -m umfx.torch train.py --epochs 3
torchrun --nproc-per-node 8 -m umfx.torch train.py
