"""Plants what a joined build would hide, and sees tools/dev/check_unity.py find it."""

import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/dev"))

from check_unity import findings


class CheckUnity(unittest.TestCase):
    def found(self, *private):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for index, code in enumerate(private):
            (folder / f"{index}.cpp").write_text(f"namespace {{\n\n{code}\n\n}}  // namespace\n")
        joined = folder / "joined.cpp"
        joined.write_text("".join(f'#include "{folder}/{i}.cpp"\n' for i in range(len(private))))
        return [finding.replace(f"{folder}/", "") for finding in findings(joined)]

    def test_an_overload_in_another_file_is_found(self):
        second = "template <class T>\nstd::vector<T> half(double x) {\n  return {x / 2};\n}"
        self.assertEqual(
            self.found("int half(int x) { return x / 2; }", second),
            ["1.cpp: half is a private name of 0.cpp too"],
        )

    def test_overloads_in_one_file_and_repeated_aliases_pass(self):
        alias = "using Names = std::vector<std::string>;\n"
        self.assertEqual(self.found(alias + "int half(int x);\nfloat half(float x);", alias), [])

    def test_what_only_another_file_uses_is_found(self):
        self.assertEqual(
            self.found("using tools::Case;\nconstexpr int kRows = 3;", "Case made(kRows);"),
            ["0.cpp: Case is not used", "0.cpp: kRows is not used"],
        )


if __name__ == "__main__":
    unittest.main()
