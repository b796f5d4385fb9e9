"""test_released_reports.py ISOBIT

The archive holds the reports that release 0.1.0 came with, byte for byte. They are of version 1.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
STORED = HERE.parents[2] / "docs" / "conformance"
ISOBIT = sys.argv[1]


def compare(*words):
    return subprocess.run([ISOBIT, "compare", *words], capture_output=True, text=True)


class ReleasedReports(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.unpack_archive(HERE / "reports-0.1.0.tar.xz", self.folder)
        self.h100, self.h200 = self.folder / "h100.json", self.folder / "h200.json"

    def test_they_open_and_agree_with_the_stored_ones(self):
        released = list(self.folder.iterdir())
        self.assertEqual(len(released), 9)
        done = compare(*released, *STORED.iterdir())
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_two_of_hardware_pass_strictly_though_operators_came_later(self):
        self.assertEqual(compare("--strict", self.h100, self.h200).returncode, 0)
        self.assertEqual(compare("--strict", self.h100, self.folder / "gfx942.json").returncode, 1)

    def test_a_copy_is_the_same_report_however_it_was_saved(self):
        copy = self.folder / "copy.json"
        text = json.dumps(json.loads(self.h100.read_bytes()), indent="\t")
        copy.write_text(text, encoding="utf-8-sig", newline="\r\n")
        for other in (self.h100, copy):
            self.assertIn("are the same report", compare("--strict", self.h100, other).stderr)

    def test_two_that_lack_the_same_operator_are_partial(self):
        for path in (self.h100, self.h200):
            report = json.loads(path.read_bytes())
            del report["numerics_revisions"]["mhc_pre"]
            report["cases"] = {k: v for k, v in report["cases"].items() if "mhc_pre/" not in k}
            path.write_text(json.dumps(report))
        done = compare("--strict", self.h100, self.h200)
        self.assertEqual(done.returncode, 1)
        self.assertIn("its suite has 408", done.stdout)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
