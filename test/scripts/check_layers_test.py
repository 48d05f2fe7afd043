"""Tests of scripts/check-layers, on trees of one file."""

import pathlib
import subprocess
import sys
import tempfile
import unittest

CHECKER = pathlib.Path(__file__).resolve().parents[2] / "scripts" / "check-layers"


class CheckLayersTest(unittest.TestCase):
    def expect(self, status, path, text):
        with tempfile.TemporaryDirectory() as root:
            file = pathlib.Path(root, "src", path)
            file.parent.mkdir(parents=True)
            file.write_text(text + "\n")
            result = subprocess.run([sys.executable, CHECKER, root], capture_output=True,
                                    text=True, timeout=60)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        if status:
            self.assertIn(f"src/{path}:1:", result.stdout)

    def test_earlier_and_own_layers_are_allowed(self):
        self.expect(0, "pool/a.cpp", '#include "heap/b.hpp"\n#include "pool/c.hpp"')

    def test_later_layers_are_refused_however_spelt(self):
        for name in ('"pool/b.hpp"', "<pool/b.hpp>", '"../pool/b.hpp"'):
            self.expect(1, "core/a.hpp", f"#  include {name}")

    def test_the_platform_shows_only_in_utils(self):
        for line in ("#include <unistd.h>", "#include <sys/mman.h>", "#if defined(_WIN32)"):
            self.expect(0, "utils/posix/a.cpp", line)
            self.expect(1, "ipc/a.cpp", line)

    def test_an_unknown_folder_is_refused(self):
        self.expect(1, "misc/a.cpp", "")


if __name__ == "__main__":
    unittest.main()
