"""Tests of scripts/check-layers and scripts/check-docs, on small trees."""

import pathlib
import subprocess
import sys
import tempfile
import unittest

SCRIPTS = pathlib.Path(__file__).resolve().parents[2] / "scripts"


class CheckerTest(unittest.TestCase):
    def check(self, script, status, path, files):
        """A failure must name the first line of `path`."""
        with tempfile.TemporaryDirectory() as root:
            for name, text in files.items():
                file = pathlib.Path(root, name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text + "\n")
            result = subprocess.run([sys.executable, SCRIPTS / script, root], capture_output=True,
                                    text=True, timeout=60)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        if status:
            self.assertIn(f"{path}:1:", result.stdout)


class CheckLayersTest(CheckerTest):
    def expect(self, status, path, text):
        self.check("check-layers", status, f"src/{path}", {f"src/{path}": text})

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


class CheckDocsTest(CheckerTest):
    def expect(self, status, text):
        self.check("check-docs", status, "docs/page.md",
                   {"docs/page.md": text, "a.c": "{\n    one();\n    two();\n    three();\n}"})

    def expect_code(self, status, code):
        self.expect(status, f"<!-- from: a.c -->\n```c\n{code}\n```")

    def test_an_excerpt_passes(self):
        self.expect_code(0, "one();\ntwo();")
        self.expect_code(0, "one();\n/* ... */\nthree();\n// ...")

    def test_changed_missing_or_reordered_lines_fail(self):
        for code in ("one(1);", "ne();", "one();\nthree();", "two();\n// ...\none();"):
            self.expect_code(1, code)

    def test_code_needs_a_source_that_exists(self):
        self.expect(1, "```cpp\none();\n```")
        self.expect(1, "<!-- from: b.c -->\n```c\none();\n```")
        self.expect(0, "```sh\nmake\n```")

    def test_links(self):
        self.expect(0, "[a](../a.c) [b](page.md#top) [c](https://example.org) `x[0](y)`")
        self.expect(1, "[a](a.c)")


if __name__ == "__main__":
    unittest.main()
