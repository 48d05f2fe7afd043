"""What users do around their models, beyond any call of the allocator."""
import copy
import datetime
import io
import multiprocessing
import os
import tempfile
from typing import Any

import torch
import torch.distributed as dist
import torch.multiprocessing
from harness import BUSY_CYCLES, MIB, filled, is_all, is_ours, main, on_both, perceptron, train


@on_both
def offloading_and_prefetching() -> Any:
    """Layers come from pinned memory on a side stream, and their storages shrink to nothing."""
    side, total = torch.cuda.Stream(), torch.zeros((), device="cuda")
    on_host = [torch.full((MIB * size,), float(size)).pin_memory() for size in range(1, 9)]
    layers = [torch.empty_like(layer, device="cuda") for layer in on_host]
    for layer in layers:
        layer.untyped_storage().resize_(0)
    for source, layer in [*zip(on_host, layers)] * 3:
        with torch.cuda.stream(side):
            layer.untyped_storage().resize_(source.nbytes)
            layer.copy_(source, non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        layer.record_stream(torch.cuda.current_stream())
        torch.cuda._sleep(BUSY_CYCLES // 50)
        total += layer.min() + layer.max()
        layer.untyped_storage().resize_(0)
    model = perceptron()
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        return total.item(), train(model, torch.optim.SGD(model.parameters(), 0.1), [512, 64])


@on_both
def libraries_with_workspaces() -> Any:
    square = torch.randn(300, 300, device="cuda", dtype=torch.float64)
    recurrent = torch.nn.LSTM(64, 128, 2).cuda()
    states, _ = recurrent(torch.randn(20, 8, 64, device="cuda"))
    states.sum().backward()
    results = [torch.linalg.svdvals(square), torch.linalg.eigvalsh(square + square.T),
               torch.fft.rfft2(square).abs(), square.relu().to_sparse_csr() @ square, states,
               torch.randint(999, (MIB,), device="cuda").unique(), square.flatten().sort()[0][:99],
               torch.vmap(torch.func.grad(lambda row: row.sin().sum()))(square)]
    return [f"{result.sum().item():.5g}" for result in results]


@on_both
def saving_copying_and_tracing() -> Any:
    model, batch, file = perceptron(), torch.randn(8, 256, device="cuda"), io.BytesIO()
    torch.save(model.state_dict(), file)
    file.seek(0)
    twin = copy.deepcopy(model).cpu().half().cuda().float()
    twin.load_state_dict(torch.load(file, map_location="cuda"))
    forms = twin, torch.jit.trace(model, batch), torch.export.export(model, (batch,)).module()
    return [torch.equal(form(batch), model(batch)) for form in forms]


@on_both
def housekeeping_calls() -> Any:
    kept = filled(64 * MIB, 3)
    filled(256 * MIB)
    torch.cuda.ipc_collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.memory._set_allocator_settings("expandable_segments:False")
    torch.accelerator.empty_cache()
    torch.accelerator.reset_peak_memory_stats()
    torch.cuda.host_memory_stats()
    child = multiprocessing.get_context("fork").Process(target=[kept].clear)
    child.start()
    child.join(60)
    figures = torch.cuda.memory_stats_as_nested_dict()
    return (child.exitcode, is_all(kept, 3), figures["allocated_bytes"]["all"]["current"],
            figures["reserved_bytes"]["all"]["peak"] < 128 * MIB, sorted(figures))


def train_as_rank(rank: int, folder: str, ours: bool) -> None:
    assert is_ours() == ours
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", f"file://{folder}/store", datetime.timedelta(minutes=2),
                            world_size=2, rank=rank)
    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(perceptron())
    losses = train(model, torch.optim.AdamW(model.parameters()), [64 + rank, 999, 8, 4096])
    torch.save(losses, f"{folder}/{rank}")
    dist.destroy_process_group()


@on_both
def two_ranks_on_one_gpu() -> Any:
    """Gloo takes each bucket of gradients to the host on streams and threads of its own."""
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(train_as_rank, (folder, is_ours()), 2)
        return [torch.load(f"{folder}/{rank}") for rank in range(2)]


if __name__ == "__main__":
    main(globals())
