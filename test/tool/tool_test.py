"""Runs the umf program. Its argument is the folder of the built programs. It expects a PID
namespace of its own, and the stand-in GPU drivers that STAND_INS names."""

import contextlib
import fcntl
import json
import os
import pathlib
import pty
import re
import select
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
import unittest

BIN = pathlib.Path(sys.argv[1])
STAND_INS = os.environ["STAND_INS"].split(",")
MIB = 1 << 20
PATIENCE = 60


def umf(*arguments, prefix=(), **environment):
    return subprocess.run([*prefix, BIN / "umf", *arguments], env={**os.environ, **environment},
                          capture_output=True, encoding="utf-8", timeout=PATIENCE)


def eventually(probe):
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def pools_of(process):
    return json.loads(umf("top", str(process.pid), "--json").stdout)["processes"][0]["pools"]


@contextlib.contextmanager
def subject(name=b"tensors", monitor="1"):
    conf = "umf.budget.host.limit=32MiB;umf.provider.default.shared.budget.name=host"
    with subprocess.Popen([BIN / "tool_subject", name], text=True, stdin=subprocess.PIPE,
                          env={**os.environ, "UMF_MONITOR": monitor, "UMF_CONF": conf},
                          stdout=subprocess.PIPE) as process:
        holder, process.address = process.stdout.readline().split()
        process.holder = int(holder)
        if monitor == "1":
            eventually(lambda: pools_of(process)[0]["deferred_blocks"])
        yield process


class Usage(unittest.TestCase):
    def test_help_gives_the_exit_codes(self):
        for command in "info", "doctor", "top":
            result = umf(command, "--help")
            self.assertEqual(result.returncode, 0)
            self.assertRegex(result.stdout, r"(?s)--json.*Exit status")

    def test_bad_usage(self):
        for arguments in [], ["nope"], ["info", "--nope"], ["top", "x"], ["top", "--interval=0"]:
            result = umf(*arguments)
            self.assertEqual((result.returncode, result.stdout), (2, ""), arguments)


class Info(unittest.TestCase):
    def test_nodes_are_the_kernels(self):
        info = json.loads(umf("info", "--json").stdout)
        folders = pathlib.Path("/sys/devices/system/node").glob("node[0-9]*")
        ids = {node["id"] for node in info["numa_nodes"]}
        self.assertTrue(ids and ids <= ({int(folder.name[4:]) for folder in folders} or {0}))
        self.assertGreater(sum(node["capacity_bytes"] for node in info["numa_nodes"]), 64 * MIB)
        self.assertRegex(umf("info").stdout, r"NODE +CPUS +CAPACITY +BANDWIDTH +LATENCY\n +\d")

    def test_gpus(self):
        gpus = json.loads(umf("info", "--json").stdout)["gpus"]
        for api in filter(None, STAND_INS):
            self.assertTrue([gpu for gpu in gpus if gpu["api"] == api.replace("_", " ")
                             and gpu["name"] and gpu["memory_bytes"]], api)

    def test_a_missing_library_is_no_failure(self):
        result = umf("info", "--json", UMF_ZE_LOADER_LIB_NAME="libabsent.so")
        self.assertEqual(result.returncode, 0)
        found = {one["name"]: one["found"] for one in json.loads(result.stdout)["libraries"]}
        self.assertEqual((found["libabsent.so"], found["hwloc"]), (False, True))


class Doctor(unittest.TestCase):
    def examine(self, **options):
        result = umf("doctor", "--json", **options)
        self.routes = {route["route"]: route for route in json.loads(result.stdout)["routes"]}
        return result.returncode, {name for name, route in self.routes.items()
                                   if route["status"] == "fails"}

    def test_routes_work_and_leave_nothing(self):
        with tempfile.TemporaryDirectory() as folder:
            status, failing = self.examine(TMPDIR=folder)
            self.assertEqual(os.listdir(folder), [])
        self.assertEqual(list(pathlib.Path("/dev/shm").glob("umf-doctor-*")), [])
        # Whether pidfd works is up to the machine's Yama setting.
        self.assertIn((status, failing), [(0, set()), (1, {"pidfd"})], self.routes)
        self.assertEqual(self.routes["channel"]["status"], "works")
        for api, route in ("CUDA", "cuda"), ("CUDA", "cuda-vmm"), ("Level_Zero", "level-zero"):
            if api in STAND_INS:
                self.assertEqual(self.routes[route]["status"], "works")

    def test_a_filter_on_pidfd(self):
        status, failing = self.examine(prefix=[BIN / "without_calls", "pidfd"])
        self.assertEqual((status, failing & {"pidfd", "socket", "named"}), (1, {"pidfd"}))
        self.assertIn("pidfd_", self.routes["pidfd"]["reason"])

    def test_a_socket_that_is_turned_off(self):
        self.assertIn("socket", self.examine(UMF_IPC_SOCKET="0")[1])
        self.assertIn("Unset UMF_IPC_SOCKET", self.routes["socket"]["remedy"])
        result = umf("doctor", prefix=[BIN / "without_calls", "pidfd"], UMF_IPC_SOCKET="0")
        self.assertEqual(result.returncode, 3)
        self.assertRegex(result.stdout, r"socket +fails .*\n +reason: .*\n +remedy: Unset")

    def test_a_missing_folder(self):
        self.assertIn("file", self.examine(TMPDIR="/no/such/folder")[1])
        self.assertIn("TMPDIR", self.routes["file"]["remedy"])


class Top(unittest.TestCase):
    def test_a_tiered_pool_has_a_row_beside_its_tiers(self) -> None:
        with subject(b"tier") as process:
            rows = [(pool["name"], pool["live_bytes"]) for pool in pools_of(process)]
        self.assertEqual(rows, [("tier", 8 * MIB), ("scalable", 6 * MIB), ("tiered", 14 * MIB)])

    def test_names_and_channels(self) -> None:
        with subject(b"names") as process:
            text = umf("top", str(process.pid), "--once").stdout
            shown = json.loads(umf("top", str(process.pid), "--json").stdout)["processes"][0]
        self.assertIn('name "weights": 8.0 MiB', text)
        self.assertIn(r'sends to "frames\x0a": 1 message, 1 waiting; 1 sender, 1 receiver', text)
        self.assertEqual([(end["role"], end["waiting"]) for end in shown["channels"]],
                         [("receiver", 1), ("sender", 1)])

    def test_pools_budget_and_holders(self):
        with subject() as process:
            shared, scratch = pools_of(process)
            frame = umf("top", "--once", LC_ALL="C").stdout
        self.assertEqual([shared[key] for key in ("name", "live_bytes", "reserved_bytes")],
                         ["tensors", 8 * MIB, 12 * MIB])
        self.assertEqual([shared["budget"][key] for key in ("name", "used", "limit")],
                         ["host", 12 * MIB, 32 * MIB])
        self.assertEqual((scratch["live_bytes"], scratch["budget"]), (6 * MIB, None))
        [holder] = shared["holders"]
        self.assertEqual(holder["pid"], process.holder)
        self.assertEqual({(block["bytes"], block["freed"]) for block in holder["blocks"]},
                         {(8 * MIB, False), (4 * MIB, True)})
        self.assertRegex(frame, r"tensors +shared +1 +8\.0 MiB +12\.0 MiB +#+-+\n")
        self.assertIn(f"held by {process.holder} (tool_subject): 2 blocks, 12.0 MiB", frame)
        self.assertIn(f"8.0 MiB at {process.address}\n", frame)
        self.assertEqual(re.findall(r"^process (\d+)", frame, re.M), [str(process.pid)])

    def test_a_dead_holder_goes(self):
        with subject() as process:
            os.kill(process.holder, signal.SIGKILL)
            eventually(lambda: not pools_of(process)[0]["holders"])

    def test_a_stopped_process_is_still_shown(self):
        with subject() as process:
            process.send_signal(signal.SIGSTOP)
            try:
                self.assertIn(f"process {process.pid}", umf("top").stdout)
            finally:
                process.send_signal(signal.SIGCONT)

    def test_names_stay_text(self):
        with subject(b"\x1b[2J%s\n\xff" + "\x9b\u202e\u00e9".encode()) as process:
            frame = umf("top", "--once", LC_ALL="C.UTF-8").stdout
            self.assertIn("\\x1b[2J%s\\x0a\\xff\\xc2\\x9b\\xe2\\x80\\xae\u00e9 ", frame)
            self.assertEqual(pools_of(process)[0]["name"], "\x1b[2J%s\n\ufffd\x9b\u202e\u00e9")

    def test_processes_must_opt_in(self):
        with subject(monitor="0") as process:
            for arguments in [str(process.pid)], []:
                result = umf("top", "--once", *arguments)
                self.assertEqual((result.returncode, result.stdout), (1, ""))
                self.assertIn("UMF_MONITOR=1", result.stderr)
        self.assertIn("there is no process", umf("top", str(process.pid)).stderr)

    def test_the_live_screen_follows_and_quits(self):
        terminal, other_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        top = subprocess.Popen([BIN / "umf", "top", "--interval", "0.1"], stdin=other_end,
                               stdout=other_end, env={**os.environ, "TERM": "xterm"})
        self.addCleanup(top.kill)
        self.addCleanup(os.close, other_end)
        seen = bytearray()

        def shows(text):
            if select.select([terminal], [], [], 0)[0]:
                seen.extend(os.read(terminal, 65536))
            return text in seen

        eventually(lambda: shows(b"UMF_MONITOR=1"))
        with subject():
            eventually(lambda: shows(b"held by"))
            os.write(terminal, b"q")
            self.assertEqual(top.wait(PATIENCE), 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
