"""Tests of the goals of scripts/bench heap, and of its proof of who serves malloc."""

import pathlib
import sys
import unittest

if sys.version_info < (3, 11):
    print("skipped: scripts/bench needs Python 3.11")
    sys.exit(77)
sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[2] / "bench"))
import compare  # noqa: E402
import compare_heaps  # noqa: E402


def missed(threads: int, peak: float, **peers: tuple[float, float]) -> list[str]:
    return compare_heaps.missed_goals({
        "api": "malloc", "threads": threads, "peak": peak,
        "peers": [{"name": name, "goal": 0.9, "ratio": ratio, "peak": their_peak}
                  for name, (ratio, their_peak) in peers.items()]})


class HeapBenchTest(unittest.TestCase):
    def test_no_row_counts_for_more_than_twice(self) -> None:
        self.assertAlmostEqual(compare_heaps.capped_mean([50, 0.5]), 1)

    def test_a_row_must_keep_up_with_its_fastest_peer(self) -> None:
        self.assertEqual(missed(1, 10, mimalloc=(2, 10), tcmalloc=(0.8, 10), extra=(0.1, 1)),
                         ["speed<0.9x tcmalloc"])

    def test_the_peak_is_judged_by_mimalloc_with_threads_and_else_by_the_best_peer(self) -> None:
        peers = {"mimalloc": (1.0, 100.0), "glibc": (1.0, 50.0)}
        self.assertEqual(missed(2, 75, **peers), [])
        self.assertEqual(missed(2, 76, **peers), ["peak>0.75x mimalloc"])
        self.assertEqual(missed(1, 55, **peers), [])
        self.assertEqual(missed(1, 56, **peers), ["peak>1.1x glibc"])

    def test_a_peer_counts_only_if_it_serves_malloc(self) -> None:
        library = pathlib.Path(__file__)
        heap, inode = compare_heaps.Heap("peer", "", "", library=library), library.stat().st_ino
        compare_heaps.check_server(heap, {"malloc": inode, "from_glibc": 0})
        for report in ({"malloc": inode + 1, "from_glibc": 0}, {"malloc": inode, "from_glibc": 1}):
            with self.assertRaises(compare.NoFigure):
                compare_heaps.check_server(heap, report)

    def test_a_program_runs_only_with_thread_counts_that_it_can_have(self) -> None:
        names = {row.name for row in compare_heaps.all_rows([1, 8])}
        self.assertLessEqual({"malloc/small/8", "pool/handoff/8", "malloc/python/1"}, names)
        self.assertFalse({"malloc/handoff/1", "malloc/python/8", "pool/python/1"} & names)


if __name__ == "__main__":
    unittest.main()
