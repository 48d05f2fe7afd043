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
    FILES = {"test/a.c": "{\n    one();\n    two();\n    three();\n}",
             "test/a.py": "if True:\n    one()  # why\n    two()\n    three()",
             "test/a.sh": "step one\n# two\nthree \\\n    --long\nfour",
             "notes.c": "one();", "scripts/test": "", "scripts/test.d/soak.sh": ""}

    def expect(self, status, text):
        self.check("check-docs", status, "docs/page.md", {"docs/page.md": text, **self.FILES})

    def expect_code(self, status, code, language="c"):
        self.expect(status, f"<!-- from: test/a.{language} -->\n```{language}\n{code}\n```")

    def test_an_excerpt_passes(self):
        self.expect_code(0, "one();\ntwo();")
        self.expect_code(0, "one();\n/* ... */\nthree();\n// ...")
        self.expect_code(0, "one()\n# ...\nthree()   # for the reader", "py")

    def test_changed_missing_or_reordered_lines_fail(self):
        for code in ("one(1);", "ne();", "one();\nthree();", "two();\n// ...\none();"):
            self.expect_code(1, code)

    def test_commands_may_be_anywhere_but_must_be_whole(self):
        self.expect_code(0, "four  # for the reader\n\none\nthree --long", "sh")
        for code in ("two", "three", "four --more"):
            self.expect_code(1, code, "sh")

    def test_every_block_but_text_needs_a_source_that_is_tested(self):
        for language in ("cpp", "python", "sh", "cmake", "ini", "", "sh title"):
            self.expect(1, f"```{language}\none\n```")
        self.expect(1, "~~~sh\none\n~~~")
        self.expect(1, "<!-- from: test/b.c -->\n```c\none();\n```")
        self.expect(1, "<!-- from: notes.c -->\n```c\none();\n```")
        self.expect(0, "```text\noutput\n```")

    def test_scripts_and_their_modes(self):
        self.expect(0, "`scripts/test soak 60`, `scripts/test -R ipc` and `scripts/test` again")
        self.expect(1, "`scripts/tests`")
        self.expect(1, "`scripts/test sock`")

    def test_links(self):
        self.expect(0, "# C++, on top\n[a](../test/a.c) [b](page.md#c-on-top) [c](#c-on-top) "
                       "[d](https://example.org) `x[0](y)`")
        for link in ("a.c", "#bottom", "page.md#bottom"):
            self.expect(1, f"[a]({link})")


if __name__ == "__main__":
    unittest.main()
