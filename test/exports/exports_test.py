"""Holds what the library exports to the checked-in lists. Arguments: readelf, and the library."""

import pathlib
import re
import subprocess
import sys
import unittest

READELF, LIBRARY = sys.argv[1:]
HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def readelf(option):
    return subprocess.run([READELF, "--wide", option, LIBRARY], check=True, text=True,
                          capture_output=True).stdout


def listed(path):
    lines = [line.split() for line in path.read_text().splitlines() if line.startswith("UMF")]
    return {f"{name}@@{node}" for node, name in lines}


def exported():
    rows = [line.split() for line in readelf("--dyn-syms").splitlines()]
    return {row[7] for row in rows if len(row) > 7 and re.fullmatch(r"\d+:", row[0])
            and row[4] != "LOCAL" and row[6] not in ("UND", "ABS")}


class Exports(unittest.TestCase):
    def test_exactly_the_listed_names_and_versions(self):
        compatible = listed(HERE / "compatible.txt")
        self.assertEqual(len(compatible), 146)
        additions = {symbol for symbol in exported() if re.fullmatch(r"umfx\w+@@UMFX_1\.0", symbol)}
        self.assertEqual(exported(), compatible | additions)

    def test_exactly_what_the_headers_declare(self):
        declared = set()
        for header in (ROOT / "include").rglob("*.h"):
            code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
            declared |= set(re.findall(r"\b(umfx?[A-Z]\w+)\(", code))
        self.assertEqual({symbol.split("@")[0] for symbol in exported()}, declared)

    def test_each_version_inherits_the_one_before(self):
        parents = re.findall(r"Name: (UMF_\S+)\s+\w+: Parent 1: (\S+)", readelf("--version-info"))
        self.assertEqual(dict(parents), {"UMF_1.1": "UMF_1.0", "UMF_1.2": "UMF_1.1"})

    def test_the_soname(self):
        self.assertIn("soname: [libumf.so.1]", readelf("--dynamic"))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
