"""Runs the rows of bench/*/rows.toml on this library and on its peers, and prints their ratios.

Every measurement is a new process. A round measures each row's subjects back to back, starting
with another one each time, and a ratio is the median of the rounds' own ratios. A ratio above 1
favours this library. The exit status is 1 if a measurement of this library fails.
`scripts/bench heap` compares whole heaps on real programs, and has its own --help.

A rows.toml holds [[row]] tables, and at its top any keys that they all share:
  name       what FILTER is matched against
  work       what is measured, in a few words
  program    the CMake target of a Google Benchmark program
  benchmark  its name there; the row's name by default
  counter    report this counter, whose name is its unit, from one round, instead of the time
  limit      the most that this library's figure should be
  optional   true to run the row only when a FILTER matches the start of its name
  peers      a list of { name, goal, program, benchmark }, all but the name optional. The goal is
             the least ratio wanted. The peer named "umf" runs with oneAPI UMF as its libumf.
"""

import argparse
import dataclasses
import json
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tomllib
from typing import Any

NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
TIME_LIMIT_SECONDS = 300
UNAVAILABLE = "unavailable"


class NoFigure(Exception):
    """Why a measurement gave no figure."""


@dataclasses.dataclass
class Subject:
    """This library or a peer, in one row."""
    name: str
    program: str
    benchmark: str
    goal: float | None = None
    samples: list[float] = dataclasses.field(default_factory=list)
    problem: str | None = None


@dataclasses.dataclass
class Row:
    name: str
    work: str
    ours: Subject
    peers: list[Subject]
    counter: str | None = None
    limit: float | None = None
    optional: bool = False


def read_rows() -> list[Row]:
    rows = []
    for path in sorted(pathlib.Path(__file__).parent.glob("*/rows.toml")):
        shared = tomllib.loads(path.read_text(encoding="utf-8"))
        for own in shared.pop("row"):
            keys = shared | own
            target = {"program": keys.pop("program"),
                      "benchmark": keys.pop("benchmark", keys["name"])}
            peers = [Subject(**(target | peer)) for peer in keys.pop("peers", [])]
            rows.append(Row(ours=Subject("ours", **target), peers=peers, **keys))
    return rows


def is_selected(row: Row, filters: list[re.Pattern[str]]) -> bool:
    if row.optional:
        return any(pattern.match(row.name) for pattern in filters)
    return not filters or any(pattern.search(row.name) for pattern in filters)


def build(subjects: list[Subject], folder: pathlib.Path) -> None:
    for program in sorted({subject.program for subject in subjects}):
        print(f"bench: building {program}", file=sys.stderr)
        result = subprocess.run(["cmake", "--build", folder, "--target", program, "--parallel",
                                 str(os.cpu_count())], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout + result.stderr, file=sys.stderr)
            for subject in subjects:
                if subject.program == program:
                    subject.problem = f"{program} did not build"


def measure(subject: Subject, counter: str | None, options: argparse.Namespace) -> float:
    environment = dict(os.environ, UMF_BENCH_PEERS=str(options.peers))
    library = options.build / "lib" / "libumf.so.1"
    if subject.name == "umf":
        library = options.peers / "libumf.so.1"
        if not library.exists():
            raise NoFigure(f"{UNAVAILABLE}: {library}")
        # Left alone, oneAPI UMF shares memfd_secret memory, which is slower and scarce.
        environment.update(LD_PRELOAD=str(library), UMF_MEM_FD_FUNC="memfd_create")

    # Google Benchmark appends words such as /real_time and /iterations:1 to a name.
    pattern = f"^{subject.benchmark}(/[a-z]+_time|/[a-z_]+:[0-9.]+)*$"
    try:
        result = subprocess.run(
            [options.build / "bin" / subject.program, f"--benchmark_filter={pattern}",
             f"--benchmark_min_time={options.min_time}", "--benchmark_format=json"],
            env=environment, capture_output=True, text=True, check=False,
            timeout=TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise NoFigure(f"no result within {TIME_LIMIT_SECONDS} s") from error
    if result.returncode != 0:
        raise NoFigure(f"exit status {result.returncode}: {result.stderr.strip()}")

    report = json.loads(result.stdout)
    loaded = report["context"].get("libumf", library)
    if not library.samefile(loaded):
        raise NoFigure(f"{loaded} was loaded instead of {library}")
    run = report["benchmarks"][0]
    if run.get("error_occurred"):
        raise NoFigure(run["error_message"])
    if counter:
        return float(run[counter])
    clock = "real_time" if re.search("/(real|manual)_time", run["name"]) else "cpu_time"
    return float(run[clock] * NANOSECONDS[run["time_unit"]])


def run_rounds(rows: list[Row], options: argparse.Namespace) -> None:
    for number in range(options.rounds):
        print(f"bench: round {number + 1} of {options.rounds}", file=sys.stderr)
        for row in rows:
            if row.counter and number > 0:
                continue
            subjects = [row.ours, *row.peers]
            first = number % len(subjects)
            for subject in subjects[first:] + subjects[:first]:
                try:
                    if not subject.problem:
                        subject.samples.append(measure(subject, row.counter, options))
                except NoFigure as error:
                    subject.problem = str(error)


def summarise(row: Row) -> dict[str, Any]:
    def figures(subject: Subject) -> dict[str, Any]:
        return {"value": None if subject.problem else statistics.median(subject.samples),
                "samples": subject.samples, "problem": subject.problem}

    peers = []
    for peer in row.peers:
        ratios = [] if row.ours.problem or peer.problem else [
            theirs / ours for theirs, ours in zip(peer.samples, row.ours.samples) if ours > 0]
        peers.append({"name": peer.name, **figures(peer), "goal": peer.goal, "ratios": ratios,
                      "ratio": statistics.median(ratios) if ratios else None})
    return {"name": row.name, "work": row.work, "unit": row.counter or "ns", "limit": row.limit,
            **figures(row.ours), "peers": peers}


def show_value(subject: dict[str, Any], unit: str) -> str:
    value = subject["value"]
    if value is None:
        return UNAVAILABLE if subject["problem"].startswith(UNAVAILABLE) else "FAILED"
    if unit == "ns":
        unit = next((name for name in ("s", "ms", "us") if value >= NANOSECONDS[name]), "ns")
        value /= NANOSECONDS[unit]
    return f"{value:.{4 if unit == 'times' or value >= 999 else 3}g} {unit}"


def table_lines(row: dict[str, Any]) -> list[list[str]]:
    lines = []
    for index, peer in enumerate(row["peers"] or [None]):
        goals, verdicts, comparison = [], [], ["", "", "", ""]
        if index == 0 and row["limit"] is not None:
            goals.append(f"<= {row['limit']:g}")
            verdicts += [] if row["problem"] else [row["value"] <= row["limit"]]
        if peer:
            comparison[:2] = peer["name"], show_value(peer, row["unit"])
            goals += [f"{peer['goal']:g}x"] if peer["goal"] else []
        if peer and peer["ratios"]:
            comparison[2] = f"{peer['ratio']:.2f}x"
            if len(peer["ratios"]) > 1:
                comparison[3] = f"{min(peer['ratios']):.2f}-{max(peer['ratios']):.2f}"
            verdicts += [peer["ratio"] >= peer["goal"]] if peer["goal"] else []
        verdict = "MISSED" if not all(verdicts) else "met" if len(verdicts) == len(goals) else ""
        own = [row["name"], show_value(row, row["unit"]), row["work"]] if index == 0 else [""] * 3
        lines.append([*own[:2], *comparison, ", ".join(goals), verdict if goals else "", own[2]])
    return lines


def print_table(rows: list[dict[str, Any]]) -> None:
    lines = [["row", "ours", "peer", "theirs", "ratio", "range", "goal", "", "work"]]
    for row in rows:
        lines += table_lines(row)
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip())
    problems = {subject["problem"] for row in rows for subject in [row, *row["peers"]]}
    for problem in sorted(problems - {None}):
        print(problem)


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text(), re.M)
    return f"{model[1] if model else os.uname().machine}, {os.cpu_count()} logical processors"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("filters", nargs="*", metavar="FILTER",
                        help="run the rows whose names contain this regular expression")
    parser.add_argument("--list", action="store_true", help="name the rows, and run nothing")
    parser.add_argument("--json", type=pathlib.Path, metavar="FILE", help="save every figure")
    parser.add_argument("--rounds", type=int, default=7, help="default: %(default)s")
    parser.add_argument("--min-time", type=float, default=0.1, metavar="SECONDS",
                        help="the least that a measurement lasts (default: %(default)s)")
    parser.add_argument("--no-peers", action="store_true", help="measure this library alone")
    parser.add_argument("--peers", type=pathlib.Path, metavar="FOLDER", required=True,
                        help="where the peers' libraries are; scripts/setup's by default")
    parser.add_argument("--build", type=pathlib.Path, metavar="FOLDER", required=True,
                        help="the CMake build to use; build/release by default")
    options = parser.parse_intermixed_args()
    options.peers = options.peers.resolve()
    try:
        filters = [re.compile(text) for text in options.filters]
    except re.error as error:
        parser.error(f"bad FILTER: {error}")
    rows = [row for row in read_rows()
            if is_selected(row, filters) or (options.list and not filters)]
    if not rows:
        parser.error("no row matches; --list names them")
    if options.rounds < 1 or options.min_time <= 0:
        parser.error("--rounds and --min-time must be above 0")
    for row in rows:
        if options.list:
            print(f"{row.name:32} {row.work}")
        if options.no_peers:
            row.peers = []
    if options.list:
        return 0

    build([subject for row in rows for subject in [row.ours, *row.peers]], options.build)
    load = os.getloadavg()[0]
    run_rounds(rows, options)
    results = [summarise(row) for row in rows]
    print(f"{describe_machine()}; load {load:.1f} at the start; {options.rounds} rounds")
    print_table(results)
    if options.json:
        report = {"machine": describe_machine(), "rounds": options.rounds, "rows": results}
        options.json.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    return int(any(show_value(row, row["unit"]) == "FAILED" for row in results))


if __name__ == "__main__":
    sys.exit(main())
