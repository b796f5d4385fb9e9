"""The runner of the manual's examples fails when an example does, and honours the markers."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOL = Path(__file__).resolve().parents[3] / "tools/dev/docs/run_examples.py"


class Examples(unittest.TestCase):
    def check(self, text, *options):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "page.md").write_text(text)
            Path(folder, "page.sh").write_text("echo 'int main(void) { return 3; }' >main.c")
            prefix = os.environ["ISOBIT_PREFIX"]
            command = [sys.executable, "-B", TOOL, prefix, "page.md", "--setups", ".", *options]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    def expect_failure(self, text, message, *options):
        done = self.check(text, *options)
        self.assertEqual(done.returncode, 1, done.stdout + done.stderr)
        self.assertIn(message, done.stdout)

    def test_a_failure_in_any_language_is_reported_with_its_place(self):
        for language, code, message in [
            ("sh", "false | cat\ntrue", "page.md:2: exit status 1"),
            ("c", "int main(void) { return 3; }", "page.md:2: exit status 3"),
            ("cpp", "isobit::lut_dequantize(context, {});", "isobit_lut_dequantize: "),
            ("cmake", "add_executable(app main.c)", "page.md:2: exit status 3"),
            ("python", "x = 0\n```\n```python\n1 / x", 'File "page.md", line 5'),
        ]:
            with self.subTest(language):
                self.expect_failure(f"```{language}\n{code}\n```\n", message)

    def test_a_marked_example_runs_only_on_request(self):
        for text, need in [
            ("```sh\ntrue\nexit \\\n  3  # needs a GPU\n```\n", "gpu"),
            ("```sh\n# Takes minutes.\nexit 3\n```\n", "time"),
            ("```python\n# Needs a download.\nraise SystemExit(3)\n```\n", "download"),
        ]:
            self.assertIn("1 marked", self.check(text).stdout)
            self.expect_failure(text, "exit status 3", "--allow", need)

    def test_a_marked_command_does_not_excuse_its_neighbours(self):
        self.expect_failure("```sh\ntrue  # needs a GPU\nfalse\n```\n", "page.md:3")

    def test_a_marked_example_must_still_compile(self):
        self.expect_failure("```python\n# Needs a GPU.\nif\n```\n", "SyntaxError")
        self.expect_failure("```c\n/* Needs a GPU. */\nint main(void) { x; }\n```\n", "page.md:3")
        self.expect_failure("```sh\nbench/gone.py  # needs a GPU\n```\n", "not a program")

    def test_no_block_escapes_by_its_fence(self):
        self.expect_failure("```\nfalse\n```\n", "the language is ''")
        self.expect_failure("```sh\ntrue\n", "never closed")
        self.expect_failure("- A list:\n\n  ```sh\n  false\n  ```\n", "page.md:4")
