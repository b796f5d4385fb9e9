"""test_support_table.py ISOBIT"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[3] / "tools" / "dev" / "tables"
sys.path.insert(0, str(SCRIPTS))

from support_table import BEGIN, END  # noqa: E402

ISOBIT = sys.argv[1]
INFO = json.loads(subprocess.check_output([ISOBIT, "info", "--json", "--backend", "cpu"]))


class SupportTable(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.root / "docs/conformance").mkdir(parents=True)
        self.readme = self.root / "README.md"
        self.readme.write_text(f"before\n{BEGIN}{END}after\n")
        self.add("h100", "sm_90", "hardware", device="H100")

    def add(self, name, architecture, evidence, digest="00", **more):
        report = dict.fromkeys(["device", "backend", "driver", "compiler", "library_version"], name)
        report |= {"format_version": 1, "architecture": architecture, "evidence": evidence}
        report |= {"source_hash": INFO["source_hash"], "cases": {"mhc_pre/a": {"digest": digest}}}
        (self.root / f"docs/conformance/{name}.json").write_text(json.dumps(report | more))

    def run_tool(self, *flags):
        command = [sys.executable, "-B", SCRIPTS / "support_table.py", ISOBIT, "--root", self.root]
        return subprocess.run([*command, *flags], capture_output=True).returncode

    def written(self):
        self.assertEqual(self.run_tool(), 0)
        return self.readme.read_text()

    def test_each_kind_of_evidence_has_its_word(self):
        self.add("ptx", "sm_80", "hardware", device="H100")
        self.add("e", "gfx942", "emulator", emulator="E 1", skipped={"mhc_pre/b": "a reason"})
        self.add("s", "gfx1100", "simulator")
        self.add("old", "gfx950", "emulator", source_hash="older")
        text = self.written()
        for row in [
            r"sm_90 .*\| hardware \|.*H100 \| 1 match; 1 of \d+ operators",
            r"sm_80 .*\| its PTX, on newer hardware \|",
            r"gfx942 .*\| emulated \|.*E 1 \| 1 match, 1 skipped",
            r"gfx1100 .*\| simulated \|",
            r"gfx950 .*\| emulated, \*\*stale\*\* \|",
            r"gfx90a .*\| compiled only \|",
            r"(?s)^before\n.*No AMD hardware has been run yet.*\nafter\n$",
        ]:
            self.assertRegex(text, row)

    def test_an_amd_gpu_s_report_ends_the_warning(self):
        self.add("mine", "gfx1030", "hardware")
        self.assertIn("| gfx1030 | hardware |", self.written())
        self.assertNotIn("No AMD hardware", self.written())

    def test_the_check_fails_until_the_table_is_written(self):
        self.assertEqual(self.run_tool("--check"), 1)
        self.written()
        self.assertEqual(self.run_tool("--check"), 0)
        self.add("h100", "sm_90", "hardware", device="H100", source_hash="older")
        self.assertEqual(self.run_tool("--check"), 1)

    def test_reports_that_disagree_give_no_table(self):
        self.add("other", "gfx942", "hardware", digest="ff")
        self.assertEqual(self.run_tool(), 1)
        self.assertNotIn("|", self.readme.read_text())

    def test_a_readme_without_markers_is_left_alone(self):
        self.readme.write_text("text\n")
        self.assertEqual(self.run_tool(), 2)
        self.assertEqual(self.readme.read_text(), "text\n")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
