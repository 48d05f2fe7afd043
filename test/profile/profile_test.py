"""Runs `umf profile`. The arguments are the umf program, the two subjects and the proxy."""

import contextlib
import gzip
import json
import os
import pathlib
import random
import re
import subprocess
import sys
import tempfile
import unittest
from typing import Any, Callable, Iterator

UMF, SUBJECT, CONTAINERS, PROXY = sys.argv[1:5]
SOURCE = pathlib.Path(__file__).with_name("subject.c")
# What each `serve` leaks, on average.
LEAKED = 40000 * 520
Stack = dict[str, Any]


def run(*command: Any, **environment: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True,
                          encoding="utf-8", timeout=100, check=False)


def stacks_of(*arguments: Any, **environment: str) -> list[Stack]:
    result = run(UMF, "profile", "--json", *arguments, **environment)
    assert result.stdout, result.stderr
    document = json.loads(result.stdout)
    for stack in document["stacks"]:
        stack["frames"] = [document["frames"][place] for place in stack["frames"]]
        stack["names"] = [frame["function"] for frame in stack["frames"]]
    return document["stacks"]


def exactly(*steps: str, **environment: str) -> list[Stack]:
    """With every block sampled."""
    return stacks_of("--interval=1", "--", SUBJECT, *steps, **environment)


def totals(stacks: list[Stack], function: str) -> tuple[int, int]:
    chosen = [stack for stack in stacks if stack["names"][:1] == [function]]
    return sum(stack["blocks"] for stack in chosen), sum(stack["bytes"] for stack in chosen)


def line_with(comment: str) -> int:
    return [line.endswith(comment) for line in SOURCE.read_text().splitlines()].index(True) + 1


@contextlib.contextmanager
def subject(*steps: str, **environment: str) -> Iterator[tuple[str, Callable[[], None]]]:
    """Gives its id at its first `wait`, and what takes it to the next."""
    with subprocess.Popen([SUBJECT, *steps], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "LD_PRELOAD": PROXY, **environment},
                          bufsize=0) as child:
        def proceed() -> None:
            child.stdin.write(b"\n")
            child.stdout.readline()
        child.stdout.readline()
        yield str(child.pid), proceed


class Profile(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def test_a_planted_leak_of_a_hundredth_comes_first(self) -> None:
        saved = self.folder / "before.json"
        # Four times, so that a fifth is five standard deviations.
        with subject("doors", "serve", "wait", *["serve"] * 4, "wait",
                     UMF_PROFILE="1") as (process, proceed):
            before = stacks_of(process, "--save", saved)
            proceed()
            first = stacks_of(process, "--since", saved)[0]
            self.assertEqual(stacks_of(process, "--over=0.01"), [])
        self.assertEqual(before[0]["names"][0], "by_large_block")
        self.assertEqual(first["names"][:4], ["forget", "planted_leak", "serve", "main"])
        self.assertEqual([frame["line"] for frame in first["frames"][:2]],
                         [line_with("the leak"), line_with("the inlined call")])
        self.assertRegex(first["frames"][0]["file"], "test/profile/subject.c$")
        self.assertAlmostEqual(first["bytes"] / (4 * LEAKED), 1, delta=0.2)

    def test_each_way_to_allocate_counts_once(self) -> None:
        sizes = {"by_malloc": 1000, "by_calloc": 2000, "by_realloc": 3000, "by_alignment": 4096,
                 "by_large_block": 1 << 20, "by_failed_realloc": 5000}
        for settings in "", "page.disposition=shared-fd":
            stacks = exactly("doors", UMF_PROXY=settings)
            for function, size in sizes.items():
                self.assertEqual(totals(stacks, function), (100, 100 * size), function)
            self.assertEqual(totals(stacks, "all_freed"), (0, 0))

    def test_estimates_have_no_bias_where_sizes_are_near_the_interval(self) -> None:
        stacks = stacks_of("--interval=2KiB", "--", SUBJECT, *["doors"] * 20)
        for function in "by_malloc", "by_calloc", "by_realloc", "by_alignment":
            self.assertAlmostEqual(totals(stacks, function)[0] / 2000, 1, delta=0.15)

    def test_pools_count_apart_and_a_destroyed_one_has_nothing(self) -> None:
        stacks = stacks_of("--interval=1", "--keep-malloc", "--", SUBJECT, "pools")
        self.assertCountEqual([(stack["pool"], stack["bytes"]) for stack in stacks],
                              [("disjoint", 70000), ("proxy", 70000), ("clients", 70000)])

    @unittest.skipUnless("CUDA_STAND_IN" in os.environ, "this build has no CUDA provider")
    def test_a_stream_pool(self) -> None:
        stacks = exactly("gpu", LD_LIBRARY_PATH=os.environ["CUDA_STAND_IN"])
        self.assertEqual(totals([stack for stack in stacks if stack["pool"] == "cuda_stream"],
                                "on_gpu"), (100, 100000))

    def test_a_tiered_heap(self) -> None:
        stacks = exactly("doors", UMF_PROXY="tier=memory:8MiB;tier=memory")
        self.assertEqual(totals(stacks, "by_realloc"), (100, 300000))
        self.assertEqual(totals(stacks, "all_freed"), (0, 0))

    def test_stacks_pass_alloca_and_signals_and_deep_ones_are_cut(self) -> None:
        stacks = {stack["names"][0]: stack["names"] for stack in exactly("frames")}
        self.assertEqual(stacks["by_malloc"][1:4], ["with_alloca", "odd_frames", "main"])
        self.assertIn("raises with_alloca odd_frames main", " ".join(stacks["on_signal"]))
        self.assertEqual(stacks["by_calloc"][1:101], ["recurse"] * 100)

    def test_a_container_shows_as_the_call_that_the_program_made(self) -> None:
        stack = stacks_of("--interval=1", "--", CONTAINERS)[0]
        self.assertEqual(stack["bytes"], 1 << 20)
        self.assertRegex(stack["names"][0], r"^std::vector<.*>::resize")
        self.assertEqual(stack["names"][1], "main")

    def test_threads_and_forked_children(self) -> None:
        stacks = exactly("threads")
        self.assertEqual(totals(stacks, "exchange_blocks"), (1, 64))
        self.assertEqual(totals(stacks, "fork_child"), (4, 28000))
        self.assertEqual(totals(stacks, "by_malloc"), (4, 4000))

    def test_a_program_that_closes_descriptors(self) -> None:
        with subject("doors", "close", "doors", "wait", UMF_PROFILE="1",
                     UMF_PROFILE_INTERVAL="1") as (process, _):
            self.assertEqual(totals(stacks_of(process), "by_malloc"), (200, 200000))
        self.assertEqual(totals(exactly("doors", "close", "doors"), "by_malloc"), (200, 200000))

    def test_a_crash_is_reported_with_its_status(self) -> None:
        result = run(UMF, "profile", "--top=1", "--interval=1", "--", SUBJECT, "doors", "abort")
        self.assertEqual((result.returncode, result.stdout), (134, ""))
        self.assertRegex(result.stderr,
                         r"#1  100(\.0)? MiB in 100 blocks.*\n +by_large_block at .*subject.c:\d+")

    def test_files_outlast_the_process_and_damage_loses_only_samples(self) -> None:
        run(SUBJECT, "doors", LD_PRELOAD=PROXY, UMF_PROFILE_DIR=str(self.folder),
            UMF_PROFILE_INTERVAL="1")
        self.assertEqual(totals(stacks_of(self.folder), "by_large_block")[0], 100)
        (file,) = self.folder.iterdir()
        contents = bytearray(file.read_bytes())
        for place in random.Random(1).sample(range(1024, len(contents)), 2000):
            contents[place] ^= 0xff
        file.write_bytes(contents[:-77])
        self.assertIn(sum(stack["bytes"] >> 20 for stack in stacks_of(file)), range(1, 100))

    def test_folded_stacks(self) -> None:
        stacks_of("--interval=1", "--folded", self.folder / "out", "--", SUBJECT, "doors")
        self.assertRegex((self.folder / "out").read_text(),
                         r"(?m)^pool \w+;_start;.*;main;every_door;by_large_block 104857600$")

    def test_pprof_reads_it(self) -> None:
        output = self.folder / "heap.pb.gz"
        stacks_of("--interval=1", "--pprof", output, "--", SUBJECT, "doors", "pools")
        self.assertIn(b"inuse_space", gzip.decompress(output.read_bytes()))
        if not (pprof := os.environ.get("PPROF")):
            self.skipTest("`scripts/test pprof` builds pprof")
        top = run(pprof, "-top", "-unit=B", "-nodefraction=0", "-lines", output)
        self.assertEqual((top.returncode, top.stderr), (0, ""))
        self.assertIn("File: profile_subject\n", top.stdout)
        self.assertRegex(top.stdout, r" 300000B .* by_realloc .*subject.c:\d+")
        blocks = run(pprof, "-top", "-inuse_objects", "-tagfocus=pool=clients", output).stdout
        self.assertEqual(re.search(r"(\d+) .* in_pool", blocks)[1], "100")

    def test_mistakes_name_the_remedy(self) -> None:
        with subject("wait") as (process, _):
            for arguments, status, text in [
                ([process], 1, "UMF_PROFILE=1"), (["999999"], 1, "no process"),
                ([SOURCE], 1, "neither"), ([SUBJECT], 1, "put -- before it"),
                (["--save", self.folder / "none.json", "999999"], 1, "no process"),
                ([self.folder], 1, "no profile"),
                (["--", "/no/such"], 1, "cannot run"), ([], 2, "either"), (["--"], 2, "either"),
                (["--interval=soon", "--", "true"], 1, "takes a size"),
                (["--keep-malloc", "--", "true"], 1, "never loaded"),
                (["--pprof=/no/such", "--", "true"], 1, "cannot write"),
            ]:
                result = run(UMF, "profile", *arguments)
                self.assertEqual(result.returncode, status, arguments)
                self.assertIn(text, result.stderr)
        result = run(SUBJECT, "pools", UMF_PROFILE_DIR="/no/such")
        self.assertEqual(result.returncode, 0)
        self.assertIn("UMF_PROFILE_DIR", result.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
