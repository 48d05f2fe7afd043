"""Programs that read, limit and record their memory, and use streams."""
import pickle
import random
import tempfile
import threading
from typing import Any

import torch
from harness import (BUSY_CYCLES, MIB, cap, filled, is_all, is_ours, main, on_both, on_ours,
                     perceptron, reserved_after_emptying, train)
from torch import nn


@on_both
def statistics() -> Any:
    assert torch.cuda.memory_allocated() == torch.cuda.memory_reserved() == 0
    tensors = [filled(size) for size in (0, 1, 513, 70_000, MIB, 4 * MIB, 64 * MIB)]
    seen = [torch.cuda.memory_stats()]
    assert torch.cuda.memory_reserved() >= torch.cuda.memory_allocated()
    del tensors[-1]
    seen.append(torch.cuda.memory_stats())
    peak = torch.cuda.max_memory_reserved()
    assert reserved_after_emptying() <= peak - 64 * MIB
    assert torch.cuda.max_memory_reserved() == peak
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.max_memory_reserved() == torch.cuda.memory_reserved()
    torch.cuda.reset_accumulated_memory_stats()
    raw = torch.cuda.caching_allocator_alloc(4096)
    tensors[1].untyped_storage().resize_(2048)
    seen.append(torch.cuda.memory_stats())
    torch.cuda.caching_allocator_delete(raw)
    assert torch.accelerator.memory_allocated() == torch.cuda.memory_allocated()
    assert "GPU reserved memory" in torch.cuda.memory_summary()
    tensors.clear()
    assert reserved_after_emptying() == 0
    torch.cuda.caching_allocator_enable(False)
    assert is_all(filled(MIB, 3), 3) and torch.cuda.memory_reserved() == 0
    exact = "allocation.", "allocated_bytes.", "requested_bytes.", "active_bytes.", "active."
    return list(seen[0]), [{key: value for key, value in stats.items() if key.startswith(exact)}
                           for stats in seen]


def refusal(size: int) -> str:
    try:
        filled(size)
    except torch.OutOfMemoryError as error:
        return str(error)
    raise AssertionError(f"{size} bytes were granted")


@on_both
def out_of_memory() -> Any:
    kept, observed = filled(64 * MIB, 7), []
    torch._C._cuda_attach_out_of_memory_observer(
        lambda _device, size, *_: observed.append((size, bool(torch.cuda.memory_snapshot()))))
    text = refusal(1 << 40)
    assert text.startswith("CUDA out of memory. Tried to allocate 1024.00 GiB."), text
    assert "64.00 MiB is allocated by PyTorch" in text, text
    cap(512 * MIB)
    assert "allowed" in refusal(500 * MIB)
    size = 4096 * MIB
    while True:
        try:
            assert is_all(filled(size, 1), 1)
            break
        except torch.OutOfMemoryError:
            size //= 2
    assert torch.cuda.max_memory_reserved() <= 512 * MIB
    # A cap below what is in use stops growth, and takes nothing away.
    cap(16 * MIB)
    torch.cuda.empty_cache()
    refusal(32 * MIB)
    torch.cuda.set_per_process_memory_fraction(1.0)
    assert is_all(filled(1024 * MIB, 2), 2) and is_all(kept, 7)
    return (size, observed, torch.cuda.memory_stats()["num_ooms"],
            torch.cuda.get_per_process_memory_fraction())


@on_ours
def holes_serve_a_larger_tensor() -> None:
    cap(1100 * MIB)
    tensors = [filled(64 * MIB, number) for number in range(16)]
    del tensors[::2]
    assert is_all(filled(500 * MIB, 99), 99)
    assert all(is_all(tensor, 2 * index + 1) for index, tensor in enumerate(tensors))


@on_both
def record_stream() -> Any:
    side, copies = torch.cuda.Stream(), []
    for number, size in enumerate([1000, 300_000, 8 * MIB, 40 * MIB] * 2):
        source = filled(size, number)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(BUSY_CYCLES // 4)
            copies.append(source.clone())
        source[10:].record_stream(side)
        del source
        filled(size, 255)
    torch.cuda.synchronize()
    assert all(is_all(copy, number) for number, copy in enumerate(copies))
    return len(copies)


@on_both
def a_side_streams_tensor_without_record_stream() -> Any:
    """As FSDP does with gradients: the side stream waits only before its next allocation."""
    side, third, copies = torch.cuda.Stream(), torch.cuda.Stream(), []
    for number in range(4):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            source = filled(40 * MIB, number)
        side.synchronize()
        torch.cuda._sleep(BUSY_CYCLES // 2)
        copies.append(source.clone())
        del source
        with torch.cuda.stream(third):
            filled((number + 1) * 40 * MIB, 255)
    assert all(is_all(copy, number) for number, copy in enumerate(copies))
    return len(copies)


@on_both
def threads_with_streams() -> Any:
    wrong = {}

    def work(number: int) -> None:
        choose = random.Random(number)
        with torch.cuda.stream(torch.cuda.Stream()):
            count, live = torch.zeros((), dtype=torch.long, device="cuda"), []
            for step in range(400):
                live.append(filled(int(2 ** choose.uniform(4, 25)), number))
                if len(live) > 6:
                    count += (live.pop(choose.randrange(7)) != number).any()
                if step == 50 * number:
                    torch.cuda.empty_cache()
            wrong[number] = count.item()

    threads = [threading.Thread(target=work, args=(number,)) for number in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert list(wrong.values()) == [0] * 4
    return reserved_after_emptying()


@on_both
def cupy_and_its_streams() -> Any:
    import cupy

    tensor = torch.arange(1000.0, device="cuda")
    array = cupy.from_dlpack(tensor)
    array *= 2
    assert array.data.ptr == tensor.data_ptr() == cupy.asarray(tensor).data.ptr
    foreign = torch.from_dlpack(cupy.ones(1000))
    foreign.record_stream(torch.cuda.Stream())
    stream = cupy.cuda.Stream(non_blocking=True)
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        outlives_its_stream = filled(8 * MIB, 5)
    stream.synchronize()
    del stream
    assert is_all(outlives_its_stream, 5)
    del outlives_its_stream, tensor
    total = float(array.sum())
    del array
    return total, reserved_after_emptying()


@on_both
def cudnn_benchmark() -> Any:
    torch.backends.cudnn.benchmark = True
    cap(1024 * MIB)
    model = nn.Sequential(nn.Conv2d(3, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3)).cuda()
    images = torch.randn(16, 3, 96, 96, device="cuda")
    output = model(images)
    output.square().mean().backward()
    assert torch.allclose(output[:1].cpu(), model.cpu()(images[:1].cpu()), atol=1e-2)
    return list(output.shape)


def live_blocks(snapshot: Any) -> list[Any]:
    return [block for segment in snapshot["segments"] for block in segment["blocks"]
            if block["state"] == "active_allocated"]


@on_both
def history() -> Any:
    from torch.cuda import _memory_viz as viewer

    earlier = filled(2 * MIB)
    torch.cuda.memory._record_memory_history(stacks="python")
    kept = filled(12345)
    filled(40 * MIB)
    torch.cuda.empty_cache()
    refusal(1 << 40)
    with tempfile.NamedTemporaryFile() as file:
        torch.cuda.memory._dump_snapshot(file.name)
        snapshot = pickle.load(file)
    assert "<html" in viewer.trace_plot(snapshot) and "<html" in viewer.segment_plot(snapshot)
    assert viewer.segsum(snapshot) and viewer.trace(snapshot)
    for segment in snapshot["segments"]:
        assert sum(block["size"] for block in segment["blocks"]) == segment["total_size"]
    assert sum(s["total_size"] for s in snapshot["segments"]) == torch.cuda.memory_reserved()
    assert sum(block["size"] for block in live_blocks(snapshot)) == torch.cuda.memory_allocated()
    blocks = {block["address"]: block for block in live_blocks(snapshot)}
    assert blocks.keys() == {earlier.data_ptr(), kept.data_ptr()}
    trace = snapshot["device_traces"][0]
    growth = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}
    assert sum(growth.get(event["action"], 0) * event["size"] for event in trace) == 2 * MIB
    events = [(event["action"], event["size"], event["frames"][0]["name"]) for event in trace
              if event["action"] in ("alloc", "oom")]
    torch.cuda.memory._record_memory_history(max_entries=4, clear_history=True, context=None)
    for _ in range(10):
        filled(100)
    assert len(torch.cuda.memory._snapshot()["device_traces"][0]) <= 5
    torch.cuda.memory._record_memory_history(None)
    assert not torch.cuda.memory._snapshot()["device_traces"][0]
    return (events, [event["action"] for event in trace if event["action"].startswith("free")],
            blocks[kept.data_ptr()]["frames"][0]["name"])


@on_both
def profiler() -> Any:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU],
                                profile_memory=True) as profile:
        kept = torch.empty(4 * MIB, dtype=torch.uint8, device="cuda")
        torch.empty(1000, device="cuda")
    del kept
    columns = {row.key: row.device_memory_usage for row in profile.key_averages()}
    assert columns["aten::empty"] == 4 * MIB + 4096
    return {key: size for key, size in columns.items() if size}


@on_both
def mixed_precision_and_checkpoints() -> Any:
    from torch.utils.checkpoint import checkpoint

    model = perceptron()

    def forward(batch: torch.Tensor) -> Any:
        with torch.autocast("cuda", torch.bfloat16):
            return checkpoint(model, batch, use_reentrant=False)

    losses = train(forward, torch.optim.AdamW(model.parameters(), fused=True), [64, 4000, 7, 900])
    with tempfile.TemporaryFile() as file:
        torch.save(model.state_dict(), file)
        file.seek(0)
        model.load_state_dict(torch.load(file))
    matrix = torch.randn(64, 64, device="cuda")
    others = [torch.fft.fft2(matrix).abs().max(), torch.linalg.inv(matrix)[0, 0],
              matrix.flatten().sort().values[9], (matrix.to_sparse_csr() @ matrix)[0, 0].round()]
    return losses, [other.item() for other in others]


@on_ours
def sleep_and_wake() -> None:
    import umfx.torch

    assert is_ours()
    kept, dropped = filled(256 * MIB, 7), filled(MIB)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = kept * 2
    umfx.torch.sleep()
    assert torch.cuda.memory_reserved() == 0
    del dropped
    try:
        filled(1)
        raise AssertionError("a sleeping pool allocated")
    except RuntimeError as error:
        assert "wake" in str(error), error
    umfx.torch.wake()
    graph.replay()
    assert is_all(doubled, 14) and torch.cuda.memory_reserved() >= 512 * MIB
    umfx.torch.sleep(discard=True)
    umfx.torch.wake()
    kept.fill_(4)
    graph.replay()
    assert is_all(doubled, 8)


if __name__ == "__main__":
    main(globals())
