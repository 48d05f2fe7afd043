"""What the programs share. `python FILE NAME` runs one, and prints its result as the last line."""
import gc
import json
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

MIB = 1 << 20
# Of the GPU's clock: long enough for the host to get ahead of a stream.
BUSY_CYCLES = 200_000_000

Program = Callable[[], Any]


def on_both(program: Program) -> Program:
    """It must give the same result on PyTorch's allocator and on ours."""
    return program


def on_ours(program: Program) -> Program:
    """It does what PyTorch's allocator can't."""
    return program


def is_ours() -> bool:
    return bool(torch.cuda.get_allocator_backend() == "umfx")


def filled(size: int, value: int = 0) -> torch.Tensor:
    return torch.full((size,), value, dtype=torch.uint8, device="cuda")


def is_all(tensor: torch.Tensor, value: float) -> bool:
    return bool(tensor.min() == value and tensor.max() == value)


def reserved_after_emptying() -> int:
    gc.collect()
    torch.cuda.empty_cache()
    return int(torch.cuda.memory_reserved())


def cap(size: int) -> None:
    torch.cuda.set_per_process_memory_fraction(size / torch.cuda.mem_get_info()[1])


def perceptron(width: int = 256) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)).cuda()


def train(model: Any, optimizer: Any, batches: list[int], width: int = 256) -> list[float]:
    losses = []
    for size in batches:
        optimizer.zero_grad()
        loss = model(torch.randn(size, width, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main(programs: dict[str, Any]) -> None:
    torch.manual_seed(0)
    result = programs[sys.argv[1]]()
    print("\n" + json.dumps({"ours": is_ours(), "result": result}))
