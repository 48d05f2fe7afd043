"""Tests of the pair launcher, with small Python programs as the two sides."""

import os
import pathlib
import select
import signal
import subprocess
import sys
import tempfile
import unittest

LAUNCHER = pathlib.Path(__file__).resolve().parents[2] / "scripts" / "run-pair"
HANG = "time.sleep(600)"
DIE = "os.kill(os.getpid(), 9) if os.name == 'posix' else os._exit(137)"
posix_only = unittest.skipUnless(os.name == "posix", "needs signals and named pipes")


def side(code):
    return [sys.executable, "-c", "import os, subprocess, sys, time\n" + code]


def log(text):
    return f"print({text!r}, file=sys.stderr, flush=True)\n"


class RunPairTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        self.temp = self.folder / "temp"
        self.temp.mkdir()

    def tearDown(self):
        self.assertEqual(list(self.temp.iterdir()), [], "the launcher left files behind")

    def start(self, producer, consumer, *options):
        return subprocess.Popen(
            [sys.executable, LAUNCHER, *options, "--producer", *producer, "--consumer", *consumer],
            env=dict(os.environ, TMPDIR=str(self.temp)), text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def expect(self, status, producer, consumer, *options):
        launcher = self.start(producer, consumer, *options)
        output = launcher.communicate(timeout=60)[0]
        self.assertEqual(launcher.returncode, status, output)
        return output

    def lifeline(self):
        """Gives a pipe, and code that leaves a grandchild holding its other end."""
        path = self.folder / "lifeline"
        os.mkfifo(path)
        pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        return pipe, (f"end = open({str(path)!r}, 'wb', 0)\n"
                      "subprocess.Popen(['sleep', '600'], stdout=end)\nend.write(b'x')\n")

    def read(self, pipe):
        self.assertTrue(select.select([pipe], [], [], 30)[0], "the pipe stayed silent and open")
        return os.read(pipe, 1)

    def test_pipes_connect_both_ways_and_success_is_silent(self):
        output = self.expect(0, side(log("noise") + "print('ping')\nassert input() == 'pong'"),
                             side("assert input() == 'ping'\nprint('pong')"))
        self.assertEqual(output, "")

    def test_a_side_sees_its_peer_end(self):
        self.expect(0, side("pass"), side("assert sys.stdin.read() == ''"))

    def test_both_sides_share_an_empty_scratch_folder(self):
        enter = "os.chdir(os.environ['UMF_PAIR_DIR'])\n"
        self.expect(0, side(enter + "assert os.listdir() == []\nos.makedirs('a/b')\nprint()"),
                    side(enter + "input()\nassert os.path.isdir('a/b')"))

    def test_arguments_arrive_unchanged(self):
        words = ["two words", "--timeout", "$HOME", "", "--"]
        program = side(f"assert sys.argv[1:] == {words!r}") + words
        self.expect(0, program, program)

    def test_failure_prints_both_logs_and_stops_the_peer(self):
        output = self.expect(1, side(log("first log") + "print(flush=True)\n" + HANG),
                             side("input()\n" + log("second log") + "sys.exit(3)"))
        for text in ("first log", "second log", "the consumer ended with status 3"):
            self.assertIn(text, output)

    def test_verbose_prints_logs_on_success(self):
        self.assertIn("fine", self.expect(0, side(log("fine")), side("pass"), "--verbose"))

    def test_a_large_log_does_not_block(self):
        self.expect(0, side("sys.stderr.write('x' * 5000000)"), side("sys.stdin.read()"))

    def test_time_limit(self):
        output = self.expect(1, side("input()"), side("input()"), "--timeout", "0.5")
        self.assertIn("timed out after 0.5 s", output)

    def test_skip_outranks_the_failure_that_it_causes(self):
        output = self.expect(77, side(log("no device") + "sys.exit(77)"), side("input()"))
        self.assertIn("no device", output)

    def test_expected_kill(self):
        self.expect(0, side(DIE), side("sys.stdin.read()"), "--expect-kill", "producer")

    def test_expected_kill_must_happen_to_that_side(self):
        self.expect(1, side("pass"), side("pass"), "--expect-kill", "producer")
        self.expect(1, side("sys.exit(1)"), side("pass"), "--expect-kill", "producer")
        self.expect(1, side(DIE), side("pass"), "--expect-kill", "consumer")

    def test_unexpected_kill_fails(self):
        self.expect(1, side(DIE), side("pass"))

    def test_prefix_goes_before_both_commands(self):
        self.expect(0, ["print(1)"], ["assert input() == '1'"],
                    "--prefix", sys.executable, "--prefix=-c")

    def test_missing_program(self):
        self.assertIn("cannot start", self.expect(1, side(HANG), [str(self.folder / "absent")]))

    def test_bad_usage(self):
        self.expect(2, side("pass"), [])
        self.expect(2, side("pass"), side("pass"), "--timeout", "0")

    @posix_only
    def test_grandchildren_end_with_the_pair(self):
        pipe, code = self.lifeline()
        self.expect(0, side(code), side("pass"))
        self.assertEqual([self.read(pipe), self.read(pipe)], [b"x", b""])

    @posix_only
    def test_terminating_the_launcher_ends_the_pair(self):
        pipe, code = self.lifeline()
        launcher = self.start(side("input()\n" + code + HANG), side("print(flush=True)\n" + HANG))
        self.assertEqual(self.read(pipe), b"x")
        launcher.terminate()
        launcher.communicate(timeout=60)
        self.assertEqual(launcher.returncode, 128 + signal.SIGTERM)
        self.assertEqual(self.read(pipe), b"")


if __name__ == "__main__":
    unittest.main()
