"""The proxy library under system-call filters, cancellation and another malloc, and its settings.
The arguments are the library and the folder of the test programs."""

import errno
import itertools
import os
import pathlib
import subprocess
import sys
import unittest

PROXY = sys.argv.pop(1)
BIN = pathlib.Path(sys.argv.pop(1))
SHARED = ["page.disposition=shared-fd", "page.disposition=shared-shm"]
MODES = ["", *SHARED]
NO_FILTERS = 77


class Confinement(unittest.TestCase):
    def run_program(self, mode: str, *words: object, program: str = "confined",
                    **variables: str) -> str:
        result = subprocess.run(
            [BIN / f"proxy_{program}", *map(str, words)], timeout=60, text=True, check=False,
            env=dict(os.environ, LD_PRELOAD=PROXY, UMF_PROXY=mode, **variables),
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if result.returncode == NO_FILTERS:
            self.skipTest("the system has no seccomp filters")
        self.assertEqual(result.returncode, 0, result.stdout)
        return result.stdout

    def test_the_default_mode_calls_only_what_glibc_does(self) -> None:
        self.run_program("", "kill")

    def test_every_mode_works_when_all_else_is_refused(self) -> None:
        for mode in MODES:
            with self.subTest(mode=mode):
                self.run_program(mode, "errors")

    def test_every_mode_works_when_one_call_is_refused(self) -> None:
        calls = ["memfd_create", "ftruncate", "fallocate", "fcntl", "lseek", "sendfile", "all"]
        moments = [("refuse", errno.EPERM), ("refuse_and_exec", errno.ENOSYS)]
        for mode, call, (when, error) in itertools.product(MODES, calls, moments):
            if mode or call == "all":
                with self.subTest(mode=mode, call=call, when=when):
                    said = self.run_program(mode, when, call, error)
                    self.assertRegex(said, "^1 ")
                    if mode and call == "ftruncate":
                        self.assertIn(os.strerror(error), said)
                        self.assertTrue(when == "refuse" or "refused shared memory" in said, said)

    def test_malloc_and_free_are_no_cancellation_points(self) -> None:
        for mode in MODES:
            with self.subTest(mode=mode):
                self.run_program(mode, "cancel", UMF_MONITOR="1",
                                 UMF_LOG="output:file,/dev/null;level:debug;timestamp:yes")

    def test_an_absurd_request_fails_in_every_mode(self) -> None:
        if pathlib.Path("/proc/sys/vm/overcommit_memory").read_text().strip() == "1":
            self.skipTest("the system promises any amount of memory")
        for mode in MODES:
            with self.subTest(mode=mode):
                self.run_program(mode, "absurd", 1 << 44)

    def test_a_program_may_have_a_malloc_of_its_own(self) -> None:
        kinds = {"own_malloc": "0 0\n", "wrapping_malloc": "0 0\n", "forwarding_malloc": "0 1\n"}
        for mode, (program, expected) in itertools.product(MODES, kinds.items()):
            with self.subTest(mode=mode, program=program):
                self.assertEqual(self.run_program(mode, program=program), expected)

    def test_settings_in_any_spelling(self) -> None:
        for mode in ["page.disposition=shared-fd;size.threshold=65536",
                     "size.threshold=64KiB,page.disposition=shared-fd",
                     "size.threshold=0.0625 m page.disposition=shared-fd page.disposition=private",
                     "\"Page.Disposition = 'Shared-FD'\r\nSIZE.THRESHOLD = \"64 k\"\""]:
            with self.subTest(mode=mode):
                self.assertRegex(self.run_program(mode, "describe", 65535), "^0 ")
                self.assertEqual(self.run_program(mode, "describe", 65536), "1 exported\n")

    def test_an_unusable_setting_is_named_and_the_rest_apply(self) -> None:
        for wrong in ["size.treshold=64", "page.disposition=shard-fd", "shared-shm"]:
            said = self.run_program(f"{wrong} {SHARED[0]}", "describe", 9000)
            self.assertRegex(said, f"^libumf_proxy: .*{wrong[-8:]}\" is ignored.*\n1 exported\n$")


if __name__ == "__main__":
    unittest.main(verbosity=2)
