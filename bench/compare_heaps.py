"""Runs the programs of bench/heap/programs.toml on this library's heap and on its peers.

A row is named API/PROGRAM/THREADS. In a `malloc` row, each heap is preloaded into the same program.
In a `pool` row, a pattern calls umfPoolMalloc on a scalable pool, or mimalloc's own functions.
Every measurement is a new process, and counts only if the intended library served it. A round
measures a row's heaps back to back, starting with another one each time. A speed is the median of
the rounds' own ratios, and favours this library above 1. Memory is resident MiB, peak/final.
The exit status is 1 if a measurement fails.
"""

import argparse
import dataclasses
import json
import os
import pathlib
import re
import shutil
import signal
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import tomllib
from typing import Any

import compare
from compare import UNAVAILABLE, NoFigure

HERE = pathlib.Path(__file__).resolve().parent / "heap"
SETTINGS = tomllib.loads((HERE / "programs.toml").read_text(encoding="utf-8"))
GOALS = SETTINGS["goals"]
PEERS = {"mimalloc": "libmimalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
         "jemalloc": "libjemalloc.so.2", "glibc": None}
SKIP_STATUS = 77


@dataclasses.dataclass
class Row:
    api: str
    program: dict[str, Any]
    threads: int

    @property
    def name(self) -> str:
        return f"{self.api}/{self.program['name']}/{self.threads}"


@dataclasses.dataclass
class Heap(compare.Subject):
    """A subject of one row, with the library to preload and its function that must be in use."""
    library: pathlib.Path | None = None
    function: str = "malloc"
    memory: list[tuple[float, float]] = dataclasses.field(default_factory=list)


def all_rows(thread_counts: list[int] | None) -> list[Row]:
    def counts(program: dict[str, Any]) -> list[int]:
        usual = program.get("threads", [1, 2, 16])
        return [count for count in thread_counts or usual if min(usual) <= count
                and (max(usual) > 1 or count == 1)]

    return [Row(api, program, threads) for api in ("malloc", "pool")
            for program in SETTINGS["program"] if api == "malloc" or "command" not in program
            for threads in counts(program)]


def heaps_of(row: Row, options: argparse.Namespace) -> list[Heap]:
    def own(name: str, proxy: pathlib.Path) -> Heap:
        if row.api == "pool":
            return Heap(name, "bench_heap_pool", "", library=proxy.parent / "libumf.so.1",
                        function="umfPoolMalloc")
        return Heap(name, "bench_heap_malloc", "", library=proxy)

    def peer(name: str, file: str | None) -> Heap:
        program, goal = ("mimalloc", "pool_row") if row.api == "pool" else ("malloc", "row")
        return Heap(name, f"bench_heap_{program}", "", GOALS[goal],
                    library=options.peers / file if file else None)

    return [own("ours", options.build / "lib" / "libumf_proxy.so"),
            *(peer(name, file) for name, file in PEERS.items()
              if name in options.allocators and (row.api == "malloc" or name == "mimalloc")),
            *([own("extra", options.extra)] if options.extra else [])]


def check_server(heap: Heap, report: dict[str, Any]) -> None:
    if heap.library and report[heap.function] != heap.library.stat().st_ino:
        raise NoFigure(f"{heap.function} is not that of {heap.library}")
    if heap.function == "malloc" and report["from_glibc"] != (heap.library is None):
        raise NoFigure(f"the blocks do not come from {heap.name}")


def run(command: list[str], environment: dict[str, str], time_limit: float) -> None:
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, text=True,
                          stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            errors = process.communicate(timeout=time_limit)[1].strip()
        except subprocess.TimeoutExpired as error:
            raise NoFigure(f"no result within {time_limit:g} s") from error
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode == SKIP_STATUS:
        raise NoFigure(f"{UNAVAILABLE}: {errors}")
    if process.returncode != 0:
        raise NoFigure(f"exit status {process.returncode}: {errors}")


def measure(row: Row, heap: Heap, options: argparse.Namespace) -> None:
    words = row.program.get("command", ["{pattern}", row.program["name"], "{threads}", "{scale}"])
    command = [word.format(pattern=options.build / "bin" / heap.program, python=sys.executable,
                           here=HERE, threads=row.threads, scale=options.scale) for word in words]
    if "command" in row.program and not shutil.which(command[0]):
        raise NoFigure(f"{UNAVAILABLE}: {command[0]}")
    if heap.library and not heap.library.exists():
        raise NoFigure(f"{UNAVAILABLE}: {heap.library}")
    preloads = [options.build / "lib" / "libbench_heap_probe.so", heap.library]
    with tempfile.NamedTemporaryFile("r") as file:
        environment = dict(os.environ, LD_PRELOAD=":".join(str(path) for path in preloads if path),
                           UMF_BENCH_REPORT=file.name, UMF_BENCH_LINGER=str(options.linger),
                           PYTHONMALLOC="malloc", PYTHONHASHSEED="0")
        # Each malloc replacement runs on the libumf beside it, wherever it was built.
        if heap.library and heap.name not in PEERS:
            environment["LD_PRELOAD"] += f":{heap.library.parent / 'libumf.so.1'}"
        start = time.monotonic()
        run(command, environment, options.time_limit + 2 * options.linger)
        reports = [json.loads(line) for line in file]
    if not reports:
        raise NoFigure("the probe was not loaded")
    # A compiler's driver starts the process that does the work.
    report = max(reports, key=lambda one: int(one["peak"]))
    check_server(heap, report)
    heap.samples.append((report["end"] - start) * 1e9)
    heap.memory.append((report["peak"] / 1024, report["final"] / 1024))


def run_row(row: Row, options: argparse.Namespace) -> dict[str, Any]:
    heaps = heaps_of(row, options)
    ours, *peers = heaps
    if row.threads > (processors := len(os.sched_getaffinity(0))):
        ours.problem = f"{UNAVAILABLE}: {row.threads} threads on {processors} processors"
    for number in range(options.rounds):
        first = number % len(heaps)
        for heap in heaps[first:] + heaps[:first]:
            try:
                if not heap.problem and not ours.problem:
                    measure(row, heap, options)
            except NoFigure as error:
                heap.problem = str(error)
    for peer in peers:
        peer.problem = peer.problem or ours.problem
    work = f"{row.program['work']}, {row.threads} thread{'s' * (row.threads > 1)}"
    result = compare.summarise(compare.Row(row.name, work, ours, list(peers)))
    for figures, heap in zip([result, *result["peers"]], heaps):
        if not heap.problem:
            figures["peak"], figures["final"] = map(statistics.median, zip(*heap.memory))
    return result | {"api": row.api, "threads": row.threads,
                     "held_out": row.program.get("held_out", False)}


def measured_peers(row: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {peer["name"]: peer for peer in row["peers"] if peer["ratio"]}


def missed_goals(row: dict[str, Any]) -> list[str]:
    """Judges by the peers that ran."""
    peers = {name: peer for name, peer in measured_peers(row).items() if name in PEERS}
    missed = [f"speed<{peer['goal']:g}x {name}" for name, peer in peers.items()
              if peer["ratio"] < peer["goal"]]
    threaded = row["threads"] > 1
    limit = GOALS["threaded_peak" if threaded else "peak"]
    peaks = [(peer["peak"], name) for name, peer in peers.items()
             if row["api"] == "malloc" and (name == "mimalloc" or not threaded)]
    if peaks and row["peak"] > limit * min(peaks)[0]:
        missed.append(f"peak>{limit:g}x {min(peaks)[1]}")
    return missed


def capped_mean(ratios: list[float]) -> float:
    return statistics.geometric_mean(min(ratio, GOALS["cap"]) for ratio in ratios)


def has_failed(subject: dict[str, Any]) -> bool:
    return compare.show_value(subject, "ns") == "FAILED"


def print_row(row: dict[str, Any]) -> None:
    def cell(figure: str, subject: dict[str, Any]) -> str:
        return f"{figure} {subject['peak']:4.0f}/{subject['final']:<4.0f}"

    name = f"{row['name']}{' (held out)' * row['held_out']}"
    if row["problem"]:
        print(f"{name:31} {'FAILED' if has_failed(row) else 'skipped'}: {row['problem']}")
        return
    cells = [cell(f"{row['value'] / 1e6:5.0f} ms", row)]
    cells += [cell(f"{peer['name']} {peer['ratio']:5.2f}x", peer) if peer["ratio"] else
              f"{peer['name']} {'FAILED' if has_failed(peer) else 'skipped'}: {peer['problem']}"
              for peer in row["peers"]]
    missed = missed_goals(row)
    print(f"{name:31}", " | ".join(cells + ["MISSED " + ", ".join(missed)] * bool(missed)))


def print_means(rows: list[dict[str, Any]]) -> None:
    print(f"Geometric means of the speeds, with each row capped at {GOALS['cap']:g}x:")
    for api, held_out in (("malloc", False), ("malloc", True), ("pool", False), ("pool", True)):
        group = [row for row in rows if (row["api"], row["held_out"]) == (api, held_out)]
        for name in [*PEERS, "extra"]:
            ratios = [peers[name]["ratio"] for peers in map(measured_peers, group) if name in peers]
            if not ratios:
                continue
            mean, verdict = capped_mean(ratios), ""
            if (api, name) == ("malloc", "mimalloc"):
                goal = GOALS["mean"]
                verdict = f"; goal {goal:g}x {'met' if mean >= goal else 'MISSED'}"
            print(f"  {api:6} {'held out' if held_out else 'tuned':8} {name:8} {mean:.2f}x over "
                  f"{len(ratios)} of {len(group)} rows, least {min(ratios):.2f}x{verdict}")


def parse_options() -> tuple[argparse.Namespace, list[Row]]:
    def path(text: str) -> pathlib.Path:
        return pathlib.Path(text).absolute()

    def numbers(text: str) -> list[int]:
        return [int(word) for word in text.split(",")]

    parser = argparse.ArgumentParser(prog="scripts/bench heap", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER",
        help="run the rows whose names contain this regular expression")
    add("--list", action="store_true", help="name the rows, and run nothing")
    add("--set", choices=("tuned", "held-out", "all"), default="all", help="default: %(default)s")
    add("--threads", type=numbers, metavar="N,...", help="default: 1,2,16")
    add("--allocators", type=lambda text: text.split(","), default=list(PEERS), metavar="NAME,...",
        help=f"the peers to run, of {','.join(PEERS)}; or none")
    add("--extra", type=path, metavar="LIBRARY",
        help="another libumf_proxy.so to compare with, which has its libumf.so.1 beside it")
    add("--rounds", type=int, default=5, help="default: %(default)s")
    add("--scale", type=float, default=1, help="multiplies the work, except the compiler's")
    add("--linger", type=float, default=0, metavar="SECONDS",
        help="go on with light work for so long before reading the final memory")
    add("--time-limit", type=float, default=60, metavar="SECONDS", help="for one measurement")
    add("--json", type=path, metavar="FILE", help="save every figure, after each row")
    add("--merge", type=path, action="append", metavar="FILE",
        help="report the rows of these saved runs, and run nothing")
    add("--peers", type=path, metavar="FOLDER", help="the peers' libraries; Debian's by default",
        default=f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}")
    add("--build", type=path, metavar="FOLDER", default=HERE.parents[1] / "build" / "release",
        help="the CMake build to use; build/release by default")
    add("--no-build", action="store_true", help="use the target bench_heap as it was last built")
    options = parser.parse_intermixed_args()
    if unknown := set(options.allocators) - {*PEERS, "none"}:
        parser.error(f"no peer is called {unknown.pop()}; they are {', '.join(PEERS)}")
    if min(options.rounds, options.scale, options.time_limit) <= 0:
        parser.error("--rounds, --scale and --time-limit must be above 0")
    try:
        rows = [row for row in all_rows(options.threads)
                if any(re.search(text, row.name) for text in options.filters or [""])
                and options.set != ("tuned" if row.program.get("held_out") else "held-out")]
    except re.error as error:
        parser.error(f"bad FILTER: {error}")
    if not rows:
        parser.error("no row matches; --list names them")
    return options, rows


def main() -> int:
    options, rows = parse_options()
    if options.list:
        for row in rows:
            print(f"{row.name:26} {row.program['work']}"
                  f"{' (held out)' * row.program.get('held_out', False)}")
        return 0

    saved = [json.loads(path.read_text(encoding="utf-8")) for path in options.merge or []]
    if saved:
        report = saved[0] | {"rounds": min(one["rounds"] for one in saved)}
        latest = {row["name"]: row for one in saved for row in one["rows"]}
        results = (latest[row.name] for row in rows if row.name in latest)
    else:
        target = compare.Subject("ours", "bench_heap", "")
        compare.build([] if options.no_build else [target], options.build)
        if target.problem:
            sys.exit(f"bench: {target.problem}")
        report = {"machine": compare.describe_machine(), "rounds": options.rounds}
        results = (run_row(row, options) for row in rows)

    print(f"{report['machine']}; {report['rounds']} rounds; our time, then our speed over each "
          "peer's; memory in MiB, peak/final")
    report["rows"] = []
    # A run that is cut short keeps the rows that it finished.
    for result in results:
        report["rows"].append(result)
        print_row(result)
        sys.stdout.flush()
        if options.json:
            options.json.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    print_means(report["rows"])
    return int(any(has_failed(one) for row in report["rows"] for one in [row, *row["peers"]]))


if __name__ == "__main__":
    sys.exit(main())
