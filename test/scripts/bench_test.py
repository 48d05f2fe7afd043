"""Tests of the arithmetic and verdicts of scripts/bench, and of scripts/bench-chart."""

import json
import pathlib
import re
import subprocess
import sys
import tempfile
import unittest
import xml.etree.ElementTree

ROOT = pathlib.Path(__file__).resolve().parents[2]
if sys.version_info < (3, 11):
    print("skipped: scripts/bench needs Python 3.11")
    sys.exit(77)
sys.path.insert(0, str(ROOT / "bench"))
import compare  # noqa: E402


def result(ours, theirs, goal=None, limit=None, problem=None):
    peer = compare.Subject("umf", "", "", goal, theirs, problem)
    return compare.summarise(compare.Row("pool/row", "a <b> & c", limit=limit, peers=[peer],
                                         ours=compare.Subject("ours", "", "", samples=ours)))


def verdict(row):
    return compare.table_lines(row)[0][-2]


class BenchTest(unittest.TestCase):
    def test_the_ratio_is_the_median_of_each_round_s_own(self):
        self.assertEqual(result([1, 10, 100], [50, 20, 300])["peers"][0]["ratio"], 3)

    def test_goals_and_limits(self):
        self.assertEqual(verdict(result([10], [30], goal=3)), "met")
        self.assertEqual(verdict(result([10], [29], goal=3)), "MISSED")
        self.assertEqual(verdict(result([10], [30], goal=3, limit=9)), "MISSED")
        self.assertEqual(verdict(result([10], [30])), "")

    def test_a_goal_is_not_met_without_its_peer(self):
        self.assertEqual(verdict(result([10], [], goal=3, problem="unavailable: x")), "")

    def test_rows_have_distinct_names(self):
        names = [row.name for row in compare.read_rows()]
        self.assertIn("disjoint/256-live", names)
        self.assertEqual(len(names), len(set(names)))

    def test_an_optional_row_runs_only_when_named(self):
        row = compare.Row("gpu/small", "", None, [], optional=True)
        self.assertFalse(compare.is_selected(row, []))
        self.assertFalse(compare.is_selected(row, [re.compile("small")]))
        self.assertTrue(compare.is_selected(row, [re.compile("gpu")]))

    def test_the_chart_is_to_scale_and_keeps_text_as_text(self):
        rows = [result([10], [time], goal=1) for time in (20, 80, 5)]
        with tempfile.TemporaryDirectory() as folder:
            source, chart = pathlib.Path(folder, "in.json"), pathlib.Path(folder, "out.svg")
            source.write_text(json.dumps({"machine": "m", "rounds": 1, "rows": rows}))
            subprocess.run([sys.executable, ROOT / "scripts" / "bench-chart", source, chart],
                           check=True, timeout=60)
            svg = xml.etree.ElementTree.parse(chart).getroot()
        self.assertIn("pool: a <b> & c", list(svg.itertext()))
        double, eightfold, half = ((float(bar.get("x")), float(bar.get("width")))
                                   for bar in svg.findall("{*}rect[@x]"))
        self.assertEqual(eightfold, (double[0], 3 * double[1]))
        self.assertEqual(half, (double[0] - double[1], double[1]))


if __name__ == "__main__":
    unittest.main()
