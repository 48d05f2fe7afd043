"""Programs that give tensors to other processes."""
import contextlib
import os
import pickle
import resource
import signal
import time
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
import torch.multiprocessing
from harness import (BUSY_CYCLES, MIB, filled, is_all, is_ours, main, on_both, on_ours, perceptron,
                     reserved_after_emptying)

PATIENCE = 120
SPAWN = torch.multiprocessing.get_context("spawn")


def start(target: Any, *arguments: Any) -> tuple[Any, Any]:
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=target, args=(theirs, *arguments), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def answer_with_sums(parent: Any, model: Any, queue: Any) -> None:
    parent.send(is_ours())
    with torch.no_grad():
        model[0].bias.fill_(3)
    while (tensor := queue.get(timeout=PATIENCE)) is not None:
        parent.send((tensor.to_dense().float().sum().item(), list(tensor.shape), str(tensor.dtype)))
        del tensor
    torch.cuda.synchronize()


@on_both
def queue_of_tensors() -> Any:
    model, queue = perceptron().share_memory(), SPAWN.Queue()
    process, child = start(answer_with_sums, model, queue)
    assert child.recv() == is_ours()
    grid = torch.arange(24, device="cuda").reshape(4, 6)
    for tensor in grid, grid.T[1:], grid[:0], grid.bfloat16(), grid.to_sparse():
        queue.put(tensor)
    for number in range(20):
        torch.cuda._sleep(BUSY_CYCLES // 50)
        queue.put(filled(MIB + number * 100_000, number % 2))
    answers = [child.recv() for _ in range(25)]
    queue.put(None)
    process.join(PATIENCE)
    return answers, process.exitcode, is_all(model[0].bias, 3)


def answer_with_ends(parent: Any, tensors: list[torch.Tensor]) -> None:
    parent.send([(int(tensor[0]), int(tensor[-1])) for tensor in tensors])


@on_both
def a_large_model_with_few_descriptors() -> Any:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    tensors = [filled(30 * MIB + number, number) for number in range(120)]
    process, child = start(answer_with_ends, tensors)
    ends = child.recv()
    process.join(PATIENCE)
    return ends, process.exitcode


def hold_and_check(parent: Any) -> None:
    tensor = parent.recv()
    with contextlib.suppress(EOFError):
        while True:
            parent.send(is_all(tensor, 7))
            parent.recv()


@on_ours
def a_killed_consumer_leaks_nothing() -> None:
    process, child = start(hold_and_check)
    child.send(filled(256 * MIB, 7))
    assert child.recv()
    filled(256 * MIB, 9)
    assert reserved_after_emptying() >= 256 * MIB
    child.send(None)
    assert child.recv()
    process.kill()
    process.join(PATIENCE)
    assert reserved_after_emptying() == 0


def produce(parent: Any) -> None:
    torch.cuda._sleep(BUSY_CYCLES)
    tensor = filled(64 * MIB, 7)
    parent.send_bytes(ForkingPickler.dumps(tensor))
    time.sleep(PATIENCE)


@on_ours
def a_killed_producer_spoils_nothing() -> None:
    process, producer = start(produce)
    _, consumer = start(hold_and_check)
    message = producer.recv_bytes()
    tensor = pickle.loads(message)
    del tensor
    # The same bytes serve again, as when they are broadcast.
    tensor = pickle.loads(message)
    os.kill(process.pid, signal.SIGKILL)
    process.join(PATIENCE)
    filled(256 * MIB, 9)
    assert is_all(tensor, 7)
    consumer.send(tensor)
    assert consumer.recv()


def tied_model() -> torch.nn.Module:
    model = torch.nn.Sequential(torch.nn.Embedding(8192, 1024), torch.nn.Linear(1024, 8192))
    model[1].weight = model[0].weight
    return model.bfloat16().cuda()


def serve_named(parent: Any, name: str) -> None:
    import umfx

    with torch.device("meta"):
        model = torch.nn.Sequential(torch.nn.Embedding(8192, 1024), torch.nn.Linear(1024, 8192))
    model.load_state_dict(umfx.named(name, timeout=PATIENCE), assign=True)
    assert torch.cuda.memory_allocated() == 0
    assert model[0].weight.data_ptr() == model[1].weight.data_ptr()
    parent.send(model(torch.arange(4, device="cuda")).float().sum().item())
    with umfx.Receiver(name) as receiver:
        parent.send([{key: (str(tensor.dtype), str(tensor.device), tensor.float().tolist())
                      for key, tensor in value.items()} for value in receiver])


@on_ours
def names_and_channels() -> None:
    import umfx

    name, model = f"torch-test-{os.getpid()}", tied_model()
    _, child = start(serve_named, name)
    state = umfx.named(name, model.state_dict)
    assert all(torch.equal(state[key], tensor) for key, tensor in model.state_dict().items())
    assert child.recv() == model(torch.arange(4, device="cuda")).float().sum().item()
    grid = torch.arange(6.0).reshape(2, 3)
    values = [{"host": grid.T, "gpu": grid.cuda().T, "flags": grid.cuda() > 2},
              {"byte": grid.cuda().to(torch.float8_e4m3fn), "scalar": grid.cuda().sum()}]
    with umfx.Sender(name) as sender:
        for value in values:
            sender.send(value, PATIENCE)
    assert child.recv() == [{key: (str(tensor.dtype), str(tensor.device), tensor.float().tolist())
                             for key, tensor in value.items()} for value in values]


@on_both
def data_loader() -> Any:
    model = perceptron()
    rows = torch.utils.data.TensorDataset(torch.randn(512, 256))
    loader = torch.utils.data.DataLoader(rows, batch_size=64, num_workers=2, pin_memory=True,
                                         multiprocessing_context="fork", timeout=PATIENCE)
    return [model(batch.cuda(non_blocking=True)).sum().item()
            for _ in range(2) for batch, in loader]


if __name__ == "__main__":
    main(globals())
