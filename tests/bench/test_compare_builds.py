import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "bench" / "compare_builds.py"


class CompareBuilds(unittest.TestCase):
    def compare(self, old, new):
        """Each build is a script that notes its turn and prints the given times."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for build, times in {"old": old, "new": new}.items():
            runs = [
                {"run_name": f"{name}/iterations:1", "aggregate_name": kind, "real_time": value}
                for name, time in times.items()
                for kind, value in (("median", time), ("stddev", 1))
            ]
            printed = json.dumps({"benchmarks": runs})
            (folder / build).write_text(f"#!/bin/sh\necho {build} >>turns\necho '{printed}'\n")
            (folder / build).chmod(0o755)
        command = [sys.executable, "-B", SCRIPT, "old", "new"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        self.assertEqual((folder / "turns").read_text().split(), ["old", "new", "new", "old"])
        return done.returncode, done.stdout

    def test_passes_within_the_limit(self):
        code, printed = self.compare({"a": 100, "b": 50}, {"a": 102.9, "b": 25, "added": 9})
        self.assertEqual(code, 0)
        self.assertIn("+2.9%", printed)

    def test_one_slower_workload_fails_whatever_the_mean(self):
        code, printed = self.compare({"a": 100, "b": 50}, {"a": 103.1, "b": 25})
        self.assertEqual(code, 1)
        self.assertIn("1 of 2 are over", printed)

    def test_a_lost_workload_fails(self):
        code, printed = self.compare({"a": 100, "b": 50}, {"a": 100})
        self.assertEqual(code, 1)
        self.assertIn("b is not in the new build", printed)


if __name__ == "__main__":
    unittest.main()
