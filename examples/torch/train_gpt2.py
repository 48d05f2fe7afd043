#!/usr/bin/env python3
"""Trains GPT-2 (124 million parameters) on batches of varying length, with libumf_torch.so as
PyTorch's allocator. The text is Python's own library, read as bytes, so nothing is downloaded."""
# mypy: disable-error-code="import", allow-subclassing-any
import argparse
import ctypes
import json
import os
import pathlib
import random
import sys
import time

import torch
import torch.nn.functional as F
from torch import nn

VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 50257, 1024, 768, 12, 12


def use_umf(library: str) -> None:
    """Must run before the first CUDA tensor is made."""
    allocator = torch.cuda.memory.CUDAPluggableAllocator(
        library, "umf_torch_malloc", "umf_torch_free")
    torch.cuda.memory.change_current_allocator(allocator)


def peak_reserved(library: str) -> int:
    if not library:
        return int(torch.cuda.max_memory_reserved())
    query = ctypes.CDLL(library).umf_torch_peak_reserved
    query.restype = ctypes.c_size_t
    return int(query(torch.cuda.current_device()))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_in = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.attention_out = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH),
                                          nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        query, key, value = self.attention_in(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attention_out(mixed.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class Gpt2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(0.01 * torch.randn(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        nn.init.normal_(self.tokens.weight, std=0.02)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.blocks(self.tokens(tokens) + self.positions[:tokens.shape[1]])
        return F.linear(x, self.tokens.weight)


def read_text() -> torch.Tensor:
    sources = sorted(pathlib.Path(os.__file__).parent.glob("*.py"))
    text = bytearray(b"".join(source.read_bytes() for source in sources))
    return torch.frombuffer(text, dtype=torch.uint8).long()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", default="",
                        help="the path of libumf_torch.so; without it, PyTorch's own allocator")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.library:
        use_umf(options.library)

    # Two runs with one seed then give the same losses to the last bit.
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.set_float32_matmul_precision("high")
    torch.manual_seed(options.seed)
    choose = random.Random(options.seed)

    text = read_text()
    with torch.device("cuda"):
        model = Gpt2()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    losses, seconds, least_free = [], [], torch.cuda.mem_get_info()[0]
    for step in range(options.steps):
        length = choose.randint(64, CONTEXT)
        starts = [choose.randrange(len(text) - length) for _ in range(options.batch)]
        batch = torch.stack([text[start:start + length + 1] for start in starts])
        began = time.perf_counter()
        batch = batch.cuda()
        loss = F.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - began)
        least_free = min(least_free, torch.cuda.mem_get_info()[0])
        if step % 10 == 0:
            print(f"step {step}: {length} tokens, loss {losses[-1]:.3f}", file=sys.stderr)

    print(json.dumps({"losses": losses, "seconds": seconds,
                      "peak_reserved": peak_reserved(options.library),
                      "peak_on_device": torch.cuda.mem_get_info()[1] - least_free}))
    return 0 if losses[-1] < losses[0] else 1


if __name__ == "__main__":
    sys.exit(main())
