"""The README's chart shows the README's figures."""

import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3] / "tools/dev/docs"))

import headline_chart


class Chart(unittest.TestCase):
    def test_a_row_gives_the_ratio_of_its_times(self):
        row = "| [`Name`](page.md): more | A shape | A peer 30.0 | 12 |"
        expected = headline_chart.Result("Name: A shape", "A peer", 2.5)
        self.assertEqual(headline_chart.read_results(row), [expected])

    def test_it_is_current(self):
        drawn = headline_chart.CHART.read_text(encoding="utf-8")
        self.assertEqual(
            drawn, headline_chart.current_chart(), "run tools/dev/docs/headline_chart.py"
        )
