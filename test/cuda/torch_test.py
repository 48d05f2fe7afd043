"""libumf_torch.so under real PyTorch. Usage: torch_test.py LIBRARY. Exits with 77 without it."""
import ctypes
import sys
import unittest

try:
    import torch
except ImportError:
    print("skipped: PyTorch is not installed")
    sys.exit(77)

LIBRARY = sys.argv.pop(1)
MIB = 1 << 20
HALF_A_SECOND = 1_000_000_000


class TorchAllocator(unittest.TestCase):
    def tearDown(self):
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def read_on_a_late_stream(self, record):
        """What a side stream sees in a tensor that is dropped while that stream is held up."""
        side = torch.cuda.Stream()
        result = torch.zeros(MIB, device="cuda")
        source = torch.ones(MIB, device="cuda")
        torch.cuda._sleep(1)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(HALF_A_SECOND)
            result.copy_(source)
        if record:
            source.record_stream(side)
        del source
        successor = torch.empty(MIB, device="cuda").fill_(2)
        torch.cuda.synchronize()
        del successor
        return result.cpu().unique().tolist()

    def test_record_stream_keeps_a_tensor_from_reuse(self):
        self.assertEqual(self.read_on_a_late_stream(record=True), [1])

    def test_without_record_stream_the_same_program_reads_its_successor(self):
        self.assertEqual(self.read_on_a_late_stream(record=False), [2])

    def test_a_tensor_dropped_on_another_stream_goes_to_no_third_too_soon(self):
        side, third = torch.cuda.Stream(), torch.cuda.Stream()
        result = torch.zeros(10 * MIB, device="cuda")
        with torch.cuda.stream(side):
            source = torch.ones(10 * MIB, device="cuda")
        torch.cuda.synchronize()
        torch.cuda._sleep(HALF_A_SECOND)
        result.copy_(source)
        del source
        with torch.cuda.stream(third):
            torch.empty(10 * MIB, device="cuda").fill_(2)
        torch.cuda.synchronize()
        self.assertEqual(result.cpu().unique().tolist(), [1])

    def test_empty_cache_gives_memory_back(self):
        torch.empty(1024 * MIB, dtype=torch.uint8, device="cuda")
        before = torch.cuda.mem_get_info()[0]
        torch.cuda.empty_cache()
        self.assertGreaterEqual(torch.cuda.mem_get_info()[0] - before, 960 * MIB)
        peak = ctypes.CDLL(LIBRARY).umf_torch_peak_reserved
        peak.restype = ctypes.c_size_t
        self.assertGreaterEqual(peak(0), 1024 * MIB)

    def test_out_of_memory_raises_and_the_allocator_goes_on(self):
        with self.assertRaisesRegex(RuntimeError, "CUDA out of memory"):
            torch.empty(1 << 45, dtype=torch.uint8, device="cuda")
        self.assertEqual(torch.ones(3, device="cuda").sum().item(), 3)

    def test_an_empty_tensor_works(self):
        self.assertEqual(torch.empty(0, device="cuda").numel(), 0)

    def test_a_graph_keeps_its_temporaries(self):
        x = torch.ones(MIB, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = (x + 1) * 3
        torch.cuda.empty_cache()
        others = [torch.full((MIB,), 7.0, device="cuda") for _ in range(8)]
        x.fill_(2)
        graph.replay()
        self.assertEqual(y.cpu().unique().tolist(), [9])
        self.assertEqual(torch.cat(others).cpu().unique().tolist(), [7])


if __name__ == "__main__":
    torch.cuda.memory.change_current_allocator(torch.cuda.memory.CUDAPluggableAllocator(
        LIBRARY, "umf_torch_malloc", "umf_torch_free"))
    unittest.main(verbosity=2)
