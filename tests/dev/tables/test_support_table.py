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
REVISIONS = {name: op["numerics_revision"] for name, op in INFO["operators"].items()}
CASE, DIGEST = min(INFO["operators"]["mhc_pre"]["digests"].items())
CODE = dict.fromkeys(REVISIONS, "code")
ALL = f"{len(CODE)} of {len(CODE)}"
BUT = f"{len(CODE) - 1} of {len(CODE)}: not"


class SupportTable(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.root / "docs/conformance").mkdir(parents=True)
        self.commands = [ISOBIT]
        self.readme = self.root / "README.md"
        self.readme.write_text(f"before\n{BEGIN}{END}after\n")
        self.add("h100", "sm_90", "hardware", device="H100")

    def add(self, name, architecture, evidence, digest=DIGEST, **more):
        report = dict.fromkeys(["device", "backend", "driver", "compiler", "library_version"], name)
        report |= {"format_version": 2, "architecture": architecture, "evidence": evidence}
        report |= {"suite_size": 1, "numerics_revisions": REVISIONS}
        report |= {"cases": {CASE: {"digest": digest}}}
        (self.root / f"docs/conformance/{name}.json").write_text(json.dumps(report | more))

    def add_whole(self, **more):
        digests = [pair for op in INFO["operators"].values() for pair in op["digests"].items()]
        cases = {name: {"digest": digest} for name, digest in digests}
        self.add("h100", "sm_90", "hardware", **{"cases": cases, "machine_code": CODE} | more)
        return cases

    def build_with(self, machine_code, compiler="h100"):
        """A command that has this code for sm_90."""
        info = self.root / "info.json"
        info.write_text(
            json.dumps(INFO | {"compiler": compiler, "machine_code": {"sm_90": machine_code}})
        )
        self.commands = [ISOBIT, self.root / "isobit"]
        self.commands[1].write_text(f"#!/bin/sh\ncat '{info}'\n")
        self.commands[1].chmod(0o755)

    def run_tool(self, *flags):
        command = [sys.executable, "-B", SCRIPTS / "support_table.py", *self.commands, *flags]
        return subprocess.run([*command, "--root", self.root], capture_output=True).returncode

    def written(self):
        self.assertEqual(self.run_tool(), 0)
        return self.readme.read_text()

    def test_each_kind_of_evidence_has_its_word(self):
        self.add("ptx", "sm_80", "hardware", device="H100")
        self.add("e", "gfx942", "emulator", emulator="E 1", skipped={"mhc_pre/b": "a reason"})
        self.add("s", "gfx1100", "simulator")
        self.add("old", "gfx950", "emulator", format_version=1, device="a|b")
        text = self.written()
        for row in [
            r"sm_90 .*\| hardware \|.*H100 \| 1 match \| 1 of \d+ \| not recorded \|",
            r"sm_80 .*\| its PTX, on newer hardware \|",
            r"gfx942 .*\| emulated \|.*E 1 \| 1 match, 1 skipped",
            r"gfx1100 .*\| simulated \|",
            r"gfx950 .*\| emulated \|.*a\\\|b \| 1 match \| 1 of",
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
        self.add("h100", "sm_90", "hardware", device="H200")
        self.assertEqual(self.run_tool("--check"), 1)

    def test_reports_that_disagree_give_no_table(self):
        self.add("other", "gfx942", "hardware", digest="ff")
        self.assertEqual(self.run_tool(), 1)
        self.assertNotIn("|", self.readme.read_text())

    def test_a_report_is_valid_while_revisions_and_digests_stand(self):
        cases = self.add_whole()
        self.assertIn(f"| {ALL} | not checked |", self.written())
        self.add_whole(cases={name: case for name, case in cases.items() if name != CASE})
        self.assertIn(f"| {ALL} |", self.written())
        for change in [
            {"cases": cases | {CASE: {"digest": "ff"}}},
            {"numerics_revisions": REVISIONS | {"mhc_pre": 0}},
            {"cases": {name: case for name, case in cases.items() if "mhc_pre/" not in name}},
        ]:
            self.add_whole(**change)
            self.assertIn(f"| {BUT} mhc_pre |", self.written())

    def test_another_revision_is_no_disagreement(self):
        self.add("old", "gfx942", "hardware", digest="ff", numerics_revisions={"mhc_pre": 0})
        self.assertIn(f"| 0 of {len(CODE)} |", self.written())

    def test_a_report_is_fresh_while_the_machine_code_is_the_same(self):
        self.add_whole()
        self.build_with(CODE)
        self.assertIn(f"| {ALL} | {ALL} |", self.written())
        self.build_with(CODE | {"lut_matmul": "other"})
        self.assertEqual(self.run_tool("--check"), 1)
        self.assertIn(f"| {ALL} | {BUT} lut_matmul |", self.written())

    def test_a_build_that_cannot_judge_freshness_leaves_it(self):
        self.add_whole()
        self.build_with(CODE)
        self.written()
        self.build_with({"mhc_pre": "other"}, compiler="another")
        self.assertEqual(self.run_tool("--check"), 0)
        self.commands = [ISOBIT]
        self.assertEqual(self.run_tool("--check"), 0)

    def test_a_report_that_contradicts_itself_gives_no_table(self):
        self.add("other", "gfx942", "hardware", backend="cpu")
        self.assertEqual(self.run_tool(), 2)

    def test_a_readme_without_markers_is_left_alone(self):
        self.readme.write_text("text\n")
        self.assertEqual(self.run_tool(), 2)
        self.assertEqual(self.readme.read_text(), "text\n")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
