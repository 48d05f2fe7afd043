#!/usr/bin/env python3
"""PyTorch programs for comparing allocators, and for recording the traces of bench/traces."""
# mypy: disable-error-code="import"
import argparse
import gzip
import json
import pathlib
import random
import sys
import time

import torch
from torch import nn

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[2] / "examples" / "torch"))
import train_gpt2  # noqa: E402


def serve(stream_count: int) -> float:
    """GPT-2 answers requests of varying size, on some streams in turn, and never waits for one."""
    choose = random.Random(0)
    with torch.device("cuda"), torch.no_grad():
        model = train_gpt2.Gpt2()
        streams = [torch.cuda.Stream() for _ in range(stream_count)]
        torch.cuda.synchronize()
        answers = []
        for request in range(48):
            with torch.cuda.stream(streams[request % stream_count]):
                shape = (choose.randint(1, 16), choose.randint(64, train_gpt2.CONTEXT))
                answers.append(model(torch.randint(train_gpt2.VOCABULARY, shape)).amax())
        torch.cuda.synchronize()
        return float(torch.stack(answers).sum())


def train_convnet(_stream_count: int) -> float:
    """A convolutional net learns from images of varying size."""
    choose = random.Random(0)
    with torch.device("cuda"):
        widths = [3, 64, 64, 128, 128, 256, 256, 512, 512]
        layers = [nn.Sequential(nn.Conv2d(a, b, 3, 1 if a == b else 2, 1), nn.BatchNorm2d(b),
                                nn.ReLU()) for a, b in zip(widths, widths[1:])]
        model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        for _ in range(30):
            side = 32 * choose.randint(4, 12)
            loss = nn.functional.cross_entropy(model(torch.randn(96, 3, side, side)),
                                               torch.randint(1000, (96,)))
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    return float(loss.item())


def write_trace(path: str) -> None:
    ids: dict[int, int] = {}
    streams: dict[int, int] = {}
    with gzip.open(path, "wt") as out:
        for number, event in enumerate(torch.cuda.memory._snapshot()["device_traces"][0]):
            if event["action"] == "alloc":
                ids[event["addr"]] = number
                stream = streams.setdefault(event["stream"], len(streams))
                print("a", number, event["size"], stream, file=out)
            elif event["action"] == "free_requested":
                print("f", ids.pop(event["addr"]), file=out)


def main() -> None:
    programs = {"serve": serve, "convnet": train_convnet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=programs)
    parser.add_argument("--streams", type=int, default=1)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--library", default="", help="the path of libumf_torch.so")
    choice.add_argument("--record", help="the .txt.gz file to write a trace to")
    options = parser.parse_args()
    if options.library:
        train_gpt2.use_umf(options.library)
    if options.record:
        torch.cuda.memory._record_memory_history(context=None)
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    began = time.perf_counter()
    result = programs[options.program](options.streams)
    free, total = torch.cuda.mem_get_info()
    print(json.dumps({"result": result, "seconds": time.perf_counter() - began,
                      "peak_reserved": train_gpt2.peak_reserved(options.library),
                      "on_device": total - free}))
    if options.record:
        write_trace(options.record)


if __name__ == "__main__":
    main()
