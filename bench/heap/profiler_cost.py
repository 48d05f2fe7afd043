#!/usr/bin/env python3
"""Counts the instructions of programs.toml's real programs under the malloc replacement, with the
heap profiler off and on. The arguments are libumf_proxy.so and, optionally, the work's scale."""

import os
import pathlib
import re
import subprocess
import sys
import tempfile
import tomllib

HERE = pathlib.Path(__file__).resolve().parent
SCRATCH = tempfile.TemporaryDirectory()
CLOCK = f"{SCRATCH.name}/clock.so"


def instructions(command: list[str], profile: str) -> int:
    environment = dict(os.environ, LD_PRELOAD=f"{os.path.abspath(sys.argv[1])}:{CLOCK}",
                       UMF_PROFILE=profile, PYTHONMALLOC="malloc", PYTHONHASHSEED="0")
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes",
               "--cachegrind-out-file=/dev/null"]
    log = subprocess.run(counter + command, env=environment, stdout=subprocess.DEVNULL,
                         stderr=subprocess.PIPE, text=True, check=True, timeout=3600).stderr
    return sum(int(count.replace(",", "")) for count in re.findall(r"I +refs: +([\d,]+)", log))


subprocess.run(["cc", "-shared", "-fPIC", "-o", CLOCK, HERE / "still_clock.c"], check=True)
for program in tomllib.loads((HERE / "programs.toml").read_text())["program"]:
    if "command" in program:
        words = [word.format(python=sys.executable, here=HERE, threads=program["threads"][0],
                             scale=(sys.argv[2:] or ["0.1"])[0]) for word in program["command"]]
        off, on = instructions(words, "0"), instructions(words, "1")
        print(f"{program['name']:12} {off / 1e6:8.0f} M {on / off - 1:+8.2%}", flush=True)
