"""Usage: kill_test.py KV_CACHE file|devdax

Kills the cache a hundred times, while it recovers or while it writes. After each kill every record
that it had confirmed must be there. The file must not grow, and the device must not run out, though
several times their size is written.
"""

import os
import pathlib
import random
import subprocess
import sys
import tempfile
import time

KILLS = 100
KEYS = 400
DEVICE_SIZE = "8MiB"
PATIENCE_SECONDS = 120

Put = tuple[str, str]


def new_put(draw: random.Random, key: int) -> Put:
    """Every 40th key has a value too large for any slab."""
    size = draw.randrange(66000, 90000) if key % 40 == 0 else draw.randrange(1, 9000)
    word = f"{draw.getrandbits(60):x}."
    return f"key{key}", (word * (size // len(word) + 1))[:size]


def script(puts: list[Put]) -> bytes:
    return "".join(f"put {key} {value}\n" for key, value in puts).encode()


def run(command: list[str], text: bytes) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True,
                          timeout=PATIENCE_SECONDS).stdout.decode()


def run_and_kill(command: list[str], puts: list[Put], answers: int, delay: float) -> int:
    """Gives the number of puts that were confirmed. The input never ends, so the kill finds it."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cache:
        assert cache.stdin and cache.stdout
        cache.stdin.write(script(puts[:answers]))
        cache.stdin.flush()
        confirmed = sum(cache.stdout.readline() == b"ok\n" for _ in range(answers))
        os.set_blocking(cache.stdin.fileno(), False)
        os.write(cache.stdin.fileno(), script(puts[answers:]))
        time.sleep(delay)
        cache.kill()
        confirmed += cache.stdout.read().count(b"ok\n")
    assert cache.returncode == -9, f"the cache ended by itself, with {cache.returncode}"
    return confirmed


def check(program: str, place: list[str], file: pathlib.Path | None) -> None:
    draw = random.Random(16)
    expected = dict(new_put(draw, key) for key in range(KEYS))
    start = time.monotonic()
    run([program, "format", *place], b"")
    startup = time.monotonic() - start
    reopen = [program, "open", *place]
    run(reopen, script(list(expected.items())))
    lengths = []
    written = 0
    for kill in range(KILLS):
        answers = 0 if kill % 5 == 0 else draw.randrange(1, 120)
        puts = [new_put(draw, draw.randrange(KEYS)) for _ in range(answers + 8)]
        confirmed = run_and_kill(reopen, puts, answers,
                                 draw.uniform(0, startup if answers == 0 else startup / 8))
        lengths.append(file.stat().st_size if file else 0)
        written += len(script(puts[:confirmed]))
        expected.update(puts[:confirmed])
        found = dict(line.split(" ") for line in run(reopen, b"list\n").splitlines()[:-1])
        # The put that was under way is whole or absent.
        expected.update(put for put in puts[confirmed:confirmed + 1] if found.get(put[0]) == put[1])
        wrong = [key for key in expected | found if found.get(key) != expected.get(key)]
        assert not wrong, f"after kill {kill}, these records are wrong: {wrong}"
    print(f"{KILLS} kills, {written} bytes written; the file's lengths: {sorted(set(lengths))}")
    assert max(lengths[10:]) <= max(lengths[:10]), lengths
    assert written > 3 * max(*lengths, 8 << 20)


def main() -> int:
    program, kind = sys.argv[1:]
    device = os.environ.get("UMF_TEST_DEVDAX")
    if kind == "devdax" and not device:
        print("skipped: UMF_TEST_DEVDAX names no device that may be overwritten")
        return 77
    if kind == "devdax":
        check(program, [str(device), DEVICE_SIZE], None)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        file = pathlib.Path(folder) / "cache"
        check(program, [str(file)], file)
    return 0


if __name__ == "__main__":
    sys.exit(main())
