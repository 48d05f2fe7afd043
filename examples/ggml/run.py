"""Runs four workers with a copy of the weights each, then four with one between them, and compares
their output and memory. Then it kills and restarts each. Its argument is ggml_worker."""

import contextlib
import os
import pathlib
import subprocess
import sys
import tempfile

WORKERS = 4


class Worker:
    def __init__(self, owner: contextlib.ExitStack, *arguments: str) -> None:
        self.process = owner.enter_context(subprocess.Popen(
            [sys.argv[1], *arguments], text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    def line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def answer(self, seed: int) -> str:
        print(seed, file=self.process.stdin, flush=True)
        return self.line()

    def mebibytes(self) -> float:
        """Each page counts for its share among the processes that map it."""
        words = pathlib.Path(f"/proc/{self.process.pid}/smaps_rollup").read_text().split()
        return int(words[words.index("Pss:") + 1]) / 1024

    def milliseconds(self) -> float:
        """Of processor time, so far."""
        return int(pathlib.Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e6


def compare(model: str) -> None:
    with contextlib.ExitStack() as owner:
        workers = [Worker(owner, "private", model) for _ in range(WORKERS)]
        assert [worker.line() for worker in workers] == ["loaded"] * WORKERS
        loading = workers[0].milliseconds()
        expected = [worker.answer(seed + 1) for seed, worker in enumerate(workers)]
        assert len(set(expected)) == WORKERS and "nan" not in "".join(expected)
        private = sum(worker.mebibytes() for worker in workers)

    with contextlib.ExitStack() as owner:
        arguments = "shared", model, f"ggml-example-{os.getpid()}"
        workers = [Worker(owner, *arguments) for _ in range(WORKERS)]
        assert sorted(worker.line() for worker in workers) == ["loaded"] + ["opened"] * 3
        assert [worker.answer(seed + 1) for seed, worker in enumerate(workers)] == expected
        shared = sum(worker.mebibytes() for worker in workers)
        print(f"{WORKERS} workers: {private:.0f} MiB with a copy each, {shared:.0f} MiB with one")
        assert shared < private / 2

        # With no file there is nothing to load. The worker that loaded is killed too.
        os.remove(model)
        for index in range(WORKERS):
            workers[index].process.kill()
            workers[index].process.wait()
            workers[index] = Worker(owner, *arguments)
            assert workers[index].line() == "opened"
            opening = workers[index].milliseconds()
            assert workers[index].answer(index + 1) == expected[index]
        print(f"processor time to start: {loading:.0f} ms loading, {opening:.0f} ms restarting")


with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.argv[1], "make", f"{folder}/model.gguf"], check=True)
    compare(f"{folder}/model.gguf")
