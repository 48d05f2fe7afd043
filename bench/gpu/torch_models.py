#!/usr/bin/env python3
"""One model on one allocator, for compare_torch.py. Each line of input asks for one pass, which is
the same work every time, and each line of output has its figures."""
# mypy: disable-error-code="import"
import gc
import json
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import programs
import torch
import torch.nn.functional as F
import train_gpt2  # programs has put its folder on the path

CAP = 12 << 30
Pass = Callable[[], float]


def train(model: Any, optimizer: Any, batch: int, lengths: list[int]) -> float:
    for length in lengths:
        tokens = torch.randint(train_gpt2.VOCABULARY, (batch, length + 1), device="cuda")
        with torch.autocast("cuda", torch.bfloat16):
            loss = F.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return float(loss.item())


def learner() -> tuple[Any, Any]:
    with torch.device("cuda"):
        model = train_gpt2.Gpt2()
    return model, torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)


def varying_lengths(count: int) -> list[int]:
    choose = random.Random(0)
    return [choose.randint(64, train_gpt2.CONTEXT) for _ in range(count)]


def training() -> Pass:
    model, optimizer = learner()
    return lambda: train(model, optimizer, 8, varying_lengths(16))


def generation() -> Pass:
    """Prompts of varying size, then a token at a time. The cache of keys and values grows by
    concatenation, as transformers' default one does."""
    with torch.device("cuda"):
        model = train_gpt2.Gpt2().bfloat16()

    def next_tokens(tokens: torch.Tensor, past: list[Any]) -> Any:
        start = 0 if past[0] is None else past[0].shape[3]
        x = model.tokens(tokens) + model.positions[start:start + tokens.shape[1]]
        for index, block in enumerate(model.blocks[:-1]):
            parts = block.attention_in(x).unflatten(2, (3, train_gpt2.HEADS, -1))
            query, pair = parts[:, :, 0].transpose(1, 2), parts[:, :, 1:].permute(2, 0, 3, 1, 4)
            past[index] = torch.cat([past[index], pair], 3) if start else pair.contiguous()
            mixed = F.scaled_dot_product_attention(query, *past[index], is_causal=not start)
            x = x + block.attention_out(mixed.transpose(1, 2).flatten(2))
            x = x + block.feed_forward(x)
        return F.linear(model.blocks[-1](x[:, -1:]), model.tokens.weight).argmax(2)

    @torch.no_grad()  # type: ignore[misc]
    def one_pass() -> float:
        choose = random.Random(0)
        for _ in range(3):
            shape = choose.randint(32, 128), choose.randint(64, 900)
            tokens = torch.randint(train_gpt2.VOCABULARY, shape, device="cuda")
            past = [None] * train_gpt2.LAYERS
            for _ in range(24):
                tokens = next_tokens(tokens, past)
        return float(tokens.sum().item())

    return one_pass  # type: ignore[no-any-return]


def serving() -> Pass:
    """As programs.serve, but all passes have the same four streams."""
    with torch.device("cuda"):
        model = train_gpt2.Gpt2().requires_grad_(False)
    streams = [torch.cuda.Stream() for _ in range(4)]

    def one_pass() -> float:
        choose, answers = random.Random(1), []
        for request, length in enumerate(varying_lengths(32)):
            with torch.cuda.stream(streams[request % len(streams)]):
                tokens = torch.randint(train_gpt2.VOCABULARY, (choose.randint(1, 16), length),
                                       device="cuda")
                answers.append(model(tokens).amax())
        torch.cuda.synchronize()
        return float(torch.stack(answers).sum().item())

    return one_pass


def largest_batch() -> Pass:
    model, optimizer = learner()
    torch.cuda.set_per_process_memory_fraction(CAP / torch.cuda.mem_get_info()[1])

    def fits(batch: int) -> bool:
        optimizer.zero_grad()
        gc.collect()
        torch.cuda.empty_cache()
        try:
            train(model, optimizer, batch, [*varying_lengths(4), train_gpt2.CONTEXT])
            return True
        except torch.OutOfMemoryError:
            return False

    def search() -> float:
        good, bad = 0, 32
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if fits(middle) else (good, middle)
        return good

    return search


MODELS: dict[str, Callable[[], Pass]] = {
    "training": training, "generation": generation, "largest_batch": largest_batch,
    "serving": serving, "convnet": lambda: lambda: programs.train_convnet(1)}


def main() -> None:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    # It builds a plan for each new length, which takes longer than a pass.
    torch.backends.cuda.enable_cudnn_sdp(False)
    one_pass = MODELS[sys.argv[1]]()
    for _ in sys.stdin:
        torch.cuda.synchronize()
        began = time.perf_counter()
        result = one_pass()
        torch.cuda.synchronize()
        print(json.dumps({"result": result, "seconds": time.perf_counter() - began,
                          "reserved": torch.cuda.max_memory_reserved(),
                          "allocated": torch.cuda.max_memory_allocated()}), flush=True)


if __name__ == "__main__":
    main()
