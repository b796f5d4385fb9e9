"""The operator that docs/extending.md adds is short, is quoted truly, and works."""

import json
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
EXAMPLE = ROOT / "docs/examples/scale"
FOLDER = EXAMPLE / "hip/ops/scale"
COMMAND = sys.argv.pop(1)


def isobit(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)


def run_case(values, backend, **attributes):
    data = struct.pack(f"<{len(values)}f", *values)
    x = {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, len(data)]}
    header = json.dumps({"__metadata__": {"op": "scale", **attributes}, "x": x}).encode()
    with tempfile.TemporaryDirectory() as folder:
        case, output = Path(folder, "case.safetensors"), Path(folder, "y.safetensors")
        case.write_bytes(struct.pack("<Q", len(header)) + header + data)
        done = isobit("run", case, "-o", output, "--backend", backend)
        if done.returncode != 0:
            return done.stderr
        return struct.unpack(f"<{len(values)}f", output.read_bytes()[-len(data) :])


class Extending(unittest.TestCase):
    def test_it_takes_at_most_40_lines_beside_the_kernel_cpu_code_and_header(self):
        rest = [path for path in FOLDER.iterdir() if path.name not in ("scale.hip", "cpu.cpp")]
        lines = sum(len(path.read_text().splitlines()) for path in rest)
        self.assertLessEqual(lines + len(["its line in isobit.h"]), 40)

    def test_the_page_quotes_the_files(self):
        page = (ROOT / "docs/extending.md").read_text()
        quotes = re.findall(
            r"\(examples/scale/(\S+)\)[^`]*?:\n\n```text\n(.*?)```", page, re.DOTALL
        )
        self.assertEqual(len(quotes), 6)
        for name, quote in quotes:
            self.assertIn(quote, (EXAMPLE / name).read_text(), name)

    def test_every_back_end_gives_the_digests_and_the_products(self):
        for backend in ("auto", "cpu", "sim32", "sim64"):
            done = isobit("conform", "--filter", "scale", "--backend", backend)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            self.assertIn("3 passed", done.stdout)
            self.assertEqual(run_case([1, -2, 0.25], backend, factor="1.5"), (1.5, -3, 0.375))

    def test_a_bad_case_is_explained(self):
        self.assertIn("attribute 'factor' is missing", run_case([1], "cpu"))


if __name__ == "__main__":
    unittest.main()
