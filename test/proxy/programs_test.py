"""Real programs must behave under LD_PRELOAD as without. The argument is the proxy library.
It expects a /dev/shm of its own."""

import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import unittest

PROXY = sys.argv.pop(1)
MODES = ["", "page.disposition=shared-fd", "page.disposition=shared-shm", "size.threshold=128",
         "page.disposition=shared-shm;size.threshold=4096",
         f"tier=memory:256KiB;tier={tempfile.gettempdir()}"]

PYTHON_THREADS = """
import concurrent.futures, hashlib, json, zlib
def work(seed):
    table = {str(key * seed): [key] * (key % 50) for key in range(3000)}
    return hashlib.sha1(zlib.compress(json.dumps(table).encode())).hexdigest()
with concurrent.futures.ThreadPoolExecutor(4) as threads:
    print(*threads.map(work, range(12)))
"""

PYTHON_FORK = """
import multiprocessing, subprocess
table = {key: str(key) * 20 for key in range(20000)}
def work(seed):
    table[0] = "changed in a child"
    return sum(len(table[key]) for key in range(seed + 1, 20000))
with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=2) as children:
    print(children.map(work, range(8), chunksize=1))
print(table[0], subprocess.run(["echo", "spawned"], capture_output=True).stdout)
"""

CXX_SOURCE = """
#include <cstdio>
#include <map>
int main() { std::map<int, int> squares{{7, 49}}; std::printf("%d\\n", squares[7]); }
"""


def run(command, mode=None, **variables):
    """Runs in a new folder; with a mode, under the proxy."""
    environment = dict(os.environ, LC_ALL="C", PYTHONMALLOC="malloc", **variables)
    if mode is not None:
        environment.update(LD_PRELOAD=PROXY, UMF_PROXY=mode)
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True,
                                text=True, timeout=120, stdin=subprocess.DEVNULL)
    return result.returncode, result.stdout, result.stderr


class Programs(unittest.TestCase):
    def compare(self, *command, needs=None, **variables):
        if not shutil.which(needs or command[0]):
            self.skipTest(f"no {needs or command[0]}")
        expected = run(command, **variables)
        self.assertEqual(expected[0], 0, expected)
        self.assertTrue(expected[1])
        for mode in MODES:
            with self.subTest(mode=mode):
                self.assertEqual(run(command, mode, **variables), expected)
                self.assertEqual(list(pathlib.Path("/dev/shm").glob("umf*")), [])

    def test_the_library_is_in_effect(self):
        for mode, backing in zip(MODES, ["libumf_proxy", "memfd:umf", "/dev/shm/#"]):
            self.assertIn(backing, run(["cat", "/proc/self/maps"], mode)[1])

    def test_a_bad_threshold_ends_the_process(self):
        for number in ["", "x1", "-1", "9" * 30, "64x", "1,000", "1.5"]:
            status, _, errors = run(["true"], f"size.threshold={number}")
            self.assertEqual(status, 255)
            self.assertIn("size.threshold", errors)

    def test_perl(self) -> None:
        self.compare("perl", "-e", 'my %h = map { $_ => "x" x $_ } 1..3000; if (fork) { wait } '
                     'else { %h = (); exit } print length(join "", values %h)')

    def test_sqlite(self) -> None:
        self.compare("sqlite3", "a.db", "create table t as select value v, hex(value) h from "
                     "generate_series(1, 20000); create index i on t(h); select max(h) from t")

    def test_file(self) -> None:
        self.compare("file", "-L", "/bin/sh")

    def test_man_with_its_system_call_filter(self) -> None:
        self.compare("sh", "-ec", r"printf '.TH A 1\n.SH NAME\na \\- b\n' | gzip >a.1.gz; "
                     "lexgrog a.1.gz", needs="lexgrog")

    def test_ssh_keygen(self) -> None:
        self.compare("sh", "-ec", "ssh-keygen -qt ed25519 -N '' -f k; echo text >m; "
                     "ssh-keygen -qY sign -f k -n n m; ssh-keygen -qY check-novalidate -n n "
                     "-s m.sig <m; echo signed", needs="ssh-keygen")

    def test_qemu_with_its_sandbox(self) -> None:
        self.compare("sh", "-ec", "echo quit | qemu-system-x86_64 -M none -display none -monitor "
                     "stdio -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,"
                     "resourcecontrol=deny", needs="qemu-system-x86_64")

    def test_sh(self):
        self.compare("sh", "-c", 'v=one; (v=two; echo $v); echo $v "$(echo sub | tr a-z A-Z)"; '
                     'exec 3>file; echo kept >&3; exec cat file')

    def test_bash(self):
        self.compare("bash", "-c", """
            declare -A table; for i in {1..2000}; do table[k$i]=$((i * i)); done
            (table[k7]=changed; (echo "${table[k7]}")); echo "${table[k7]}"
            printf '%s\\n' "${table[@]}" | sort -n | tail -n 2 | while read -r n; do echo "$n"; done
            for i in {1..4}; do echo "$i" >"f$i" & done; wait; cat <(cat f?)""")

    def test_a_program_that_closes_every_descriptor(self):
        self.compare(sys.executable, "-c", """if True:
            import os
            early = "e" * 100000
            os.closerange(3, 4096)
            late = bytearray(b"l" * 30000000)
            if os.fork() == 0:
                late[0] = 0
                os._exit(early.count("e") % 256)
            print(os.wait()[1], late[0])""")

    def test_the_monitor_leaves_a_programs_descriptors_alone(self):
        self.compare("sh", "-c", "exec 3>file; (echo kept >&3); cat file", UMF_MONITOR="1")
        self.compare(sys.executable, "-c", """if True:
            import os
            reader, writer = os.pipe()
            taken = [int(name) for name in os.listdir("/proc/self/fd") if int(name) > writer]
            for number in taken:
                os.dup2(writer, number)
            if os.fork() == 0:
                os._exit(sum(os.write(number, b"x") for number in taken) - len(taken))
            print(os.wait()[1])""", UMF_MONITOR="1")

    def test_an_exporters_name_goes_after_exec_and_after_a_childs_abrupt_end(self):
        export = """if True:
            import ctypes, os
            def export():
                own = ctypes.CDLL(None)
                own.malloc.restype = ctypes.c_void_p
                outputs = [ctypes.byref(ctypes.c_size_t()) for _ in range(2)]
                assert own.umfGetIPCHandle(ctypes.c_void_p(own.malloc(9000)), *outputs) == 0
                print(len(os.listdir("/dev/shm")), flush=True)
            """
        for ending in ['export(); os.execvp("ls", ["ls", "/dev/shm"])',
                       "os.wait() if os.fork() else (export(), os._exit(0))"]:
            self.assertEqual(run([sys.executable, "-c", export + ending], MODES[2]), (0, "1\n", ""))
            self.assertEqual(os.listdir("/dev/shm"), [])

    def test_sort(self):
        self.compare("sh", "-c", "seq 200000 | sort -r --parallel=2 -S 8M | cksum")

    def test_git(self):
        identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER")
                    for key, value in [("NAME", "A"), ("EMAIL", "a@example.org"),
                                       ("DATE", "2020-01-01T00:00:00Z")]}
        self.compare("sh", "-ec", """
            git init -q -b main; for n in 1 2 3; do seq $n 5000 >f$n; git add .; git commit -qm $n
            done; git gc -q; git log --stat; git grep -c 77""", needs="git",
                     GIT_CONFIG_GLOBAL="/dev/null", **identity)

    def test_a_cxx_compile(self):
        self.compare("sh", "-ec", 'printenv SOURCE >a.cpp; g++ a.cpp; cksum a.out; ./a.out',
                     needs="g++", SOURCE=CXX_SOURCE)

    def test_python_with_threads(self):
        self.compare(sys.executable, "-c", PYTHON_THREADS)

    def test_python_with_multiprocessing(self):
        self.compare(sys.executable, "-c", PYTHON_FORK)


if __name__ == "__main__":
    unittest.main(verbosity=2)
