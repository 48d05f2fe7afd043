"""Programs with CUDA graphs, torch.compile and MemPool."""
import ctypes
import time
from typing import Any

import torch
from harness import (MIB, cap, filled, is_all, main, on_both, perceptron, reserved_after_emptying,
                     train)


def returns_all_memory() -> bool:
    """The driver tells of a graph's end a moment later. The generator's state stays."""
    for _ in range(100):
        if reserved_after_emptying() <= 2 * MIB:
            return True
        time.sleep(0.01)
    return False


@on_both
def whole_training_step() -> Any:
    model, batch = perceptron(), torch.randn(512, 256, device="cuda")
    optimizer = torch.optim.Adam(model.parameters(), capturable=True)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        train(model, optimizer, [512] * 3)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    optimizer.zero_grad()
    with torch.cuda.graph(graph):
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
    losses = []
    for step in range(5):
        bystanders = [filled(size, step) for size in (1000, MIB, 2 * MIB, 30 * MIB)]
        batch.normal_()
        graph.replay()
        losses.append(loss.item())
        assert all(is_all(bystander, step) for bystander in bystanders)
        torch.cuda.empty_cache()
    return losses


@on_both
def graphs_share_a_pool_and_fork_streams() -> Any:
    pool, side = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
    source, graphs, outputs = filled(32 * MIB, 1), [], []
    for factor in range(2, 10):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], pool=pool):
            scaled = source * factor
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                largest = (scaled + 1).max()
            scaled.record_stream(side)
            del scaled
            smallest = (source + 100).min()
            torch.cuda.current_stream().wait_stream(side)
            outputs.append(torch.stack([smallest, largest]))
    assert torch.cuda.memory_reserved() < 8 * 32 * MIB, torch.cuda.memory_reserved()
    results = []
    for index in range(len(graphs)):
        graphs[index].replay()
        results.append(outputs[index].tolist())
    del graphs, outputs, source, smallest, largest
    assert returns_all_memory()
    return results


@on_both
def graphed_callables() -> Any:
    modules = perceptron(), perceptron()
    samples = ((torch.randn(64, 256, device="cuda"),),
               (torch.randn(64, 256, device="cuda", requires_grad=True),))
    model = torch.nn.Sequential(*torch.cuda.make_graphed_callables(modules, samples))
    return train(model, torch.optim.SGD(model.parameters(), lr=0.1), [64] * 5)


@on_both
def out_of_memory_in_a_capture() -> Any:
    source, graph = filled(MIB, 1), torch.cuda.CUDAGraph()
    cap(256 * MIB)
    with torch.cuda.graph(graph):
        try:
            filled(300 * MIB)
            raise AssertionError("the cap was passed")
        except torch.OutOfMemoryError:
            output = source + 1
    graph.replay()
    return output.sum().item()


@on_both
def reduce_overhead_training() -> Any:
    torch._inductor.config.triton.slow_path_cudagraph_asserts = True
    model = perceptron()
    compiled = torch.compile(model, mode="reduce-overhead", dynamic=True)
    losses = train(compiled, torch.optim.SGD(model.parameters(), lr=0.1), [64, 4096, 64, 300] * 4)
    assert any(segment["segment_pool_id"] != (0, 0) for segment in torch.cuda.memory_snapshot())
    return [round(loss, 5) for loss in losses]


@on_both
def reduce_overhead_with_branches() -> Any:
    """Each new path through the tree of graphs starts from a checkpoint of the allocator."""
    from torch._inductor.cudagraph_trees import get_manager

    torch._inductor.config.triton.slow_path_cudagraph_asserts = True
    trunk = torch.compile(lambda x: (x + 1, x[:100] * 2), mode="reduce-overhead")
    left = torch.compile(lambda x, y: x * 3 + y[0], mode="reduce-overhead")
    right = torch.compile(lambda x: (x - 5, x[:7] + 1), mode="reduce-overhead")
    results = []
    for step, path in enumerate("llllrrrblrbblrb"):
        torch.compiler.cudagraph_mark_step_begin()
        large, small = trunk(torch.full((MIB,), float(step), device="cuda"))
        if path != "l":
            large = right(large)[0]
        if path != "r":
            large = left(large, small)
        results.append((large.min().item(), large.max().item(), small.max().item()))
        del large, small
    assert get_manager(0, create_if_none_exists=False).debug_checkpointing_counter > 1
    return results


@on_both
def mem_pool() -> Any:
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        counts = [pool.use_count()]
        inside = filled(40 * MIB, 1)
    counts.append(pool.use_count())
    outside = filled(40 * MIB, 2)

    def has(tensor: torch.Tensor) -> bool:
        return any(0 <= tensor.data_ptr() - segment["address"] < segment["total_size"]
                   for segment in pool.snapshot())

    assert has(inside) and not has(outside)
    address = inside.data_ptr()
    del inside
    assert not has(filled(40 * MIB))
    with torch.cuda.use_mem_pool(pool):
        outlives_its_pool = filled(40 * MIB, 3)
    assert outlives_its_pool.data_ptr() == address
    pool = torch.cuda.MemPool(use_on_oom=True)
    with torch.cuda.use_mem_pool(pool):
        filled(100 * MIB)
    cap(reserved_after_emptying() + 10 * MIB)
    assert has(filled(60 * MIB)) and is_all(outlives_its_pool, 3)
    pool = None
    del outside, outlives_its_pool
    return counts, reserved_after_emptying()


@on_both
def mem_pool_with_its_own_allocator() -> Any:
    driver, calls = ctypes.CDLL("libcuda.so.1"), []

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
    def allocate(size: int, _device: int, _stream: int) -> Any:
        block = ctypes.c_void_p()
        calls.append(("allocate", size, driver.cuMemAlloc_v2(ctypes.byref(block),
                                                             ctypes.c_size_t(size))))
        return block.value

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
    def free(block: int, size: int, _device: int, _stream: int) -> None:
        calls.append(("free", size, driver.cuMemFree_v2(ctypes.c_void_p(block))))

    outside = filled(MIB)
    allocator = torch._C._cuda_customAllocator(
        *(ctypes.cast(function, ctypes.c_void_p).value for function in (allocate, free)))
    pool = torch.cuda.MemPool(allocator)
    with torch.cuda.use_mem_pool(pool):
        inside = filled(40 * MIB, 1)
    figures = torch.cuda.memory_allocated(), len(pool.snapshot()), pool.use_count()
    del inside, outside, pool
    return figures, reserved_after_emptying(), calls


if __name__ == "__main__":
    main(globals())
