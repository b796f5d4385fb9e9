"""test_emulate.py BUILD TARGET"""

import contextlib
import io
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "tools" / "dev"))

from emulate import emulate  # noqa: E402


class Emulate(unittest.TestCase):
    def test_a_kernel_that_no_case_launches_is_a_failure(self):
        with contextlib.redirect_stdout(io.StringIO()) as said:
            status = emulate(Path(sys.argv[1]), sys.argv[2], ["--filter", "bigram_hash/*"])
        self.assertEqual(status, 1)
        self.assertRegex(said.getvalue(), "no case launched .*lut_dequantize")
        self.assertNotRegex(said.getvalue(), "no case launched .*bigram_hash")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
