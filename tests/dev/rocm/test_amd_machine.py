"""What configuring makes of a machine's AMD GPUs and its ROCm, on made-up ones."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

MODULE = Path(__file__).resolve().parents[3] / "tools/build/cmake/AmdMachine.cmake"


class AmdMachine(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def cmake(self, code, **variables):
        script = self.folder / "script.cmake"
        script.write_text(f"cmake_minimum_required(VERSION 3.25)\ninclude({MODULE})\n{code}")
        command = ["cmake", f"-DISOBIT_KFD_NODES={self.folder}/nodes", "-P", script]
        environment = {"PATH": os.environ["PATH"], **variables}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        return " ".join(done.stderr.split())

    def test_native_follows_the_overrides(self):
        for node, version in enumerate([0, 90010, 110003, 110501]):
            (self.folder / f"nodes/{node}").mkdir(parents=True)
            text = f"simd_count 4\ngfx_target_version {version}\n"
            (self.folder / f"nodes/{node}/properties").write_text(text)

        def native(**variables):
            return self.cmake('isobit_query_amd(found)\nmessage("${found}")', **variables)

        every, one = "HSA_OVERRIDE_GFX_VERSION", "HSA_OVERRIDE_GFX_VERSION_2"
        self.assertEqual(native(), "gfx90a;gfx1103;gfx1151")
        self.assertEqual(native(**{one: "11.0.2"}), "gfx90a;gfx1102;gfx1151")
        self.assertEqual(native(**{every: "11.0.0", one: "9.0.10"}), "gfx1100;gfx90a;gfx1100")
        self.assertIn("'gfx1100' is not a GPU's version", native(**{every: "gfx1100"}))

    def test_rocm_before_6_2_is_refused_by_name(self):
        def check(hip, clang):
            header = self.folder / "hip_version.h"
            lines = zip(["MAJOR", "MINOR"], hip.split("."), strict=True)
            header.write_text("".join(f"#define HIP_VERSION_{k} {v}\n" for k, v in lines))
            return self.cmake(f'isobit_check_rocm({header} "clang version {clang}.0.0")')

        for hip, clang in [("5.7", 17), ("6.0", 17), ("6.1", 19), ("6.2", 17)]:
            self.assertIn(f"ROCm {hip} (clang version {clang}.0.0) is too old", check(hip, clang))
        for hip, clang in [("6.2", 18), ("6.10", 19), ("7.0", 20), ("5.2", 22)]:
            self.assertEqual(check(hip, clang), "")


if __name__ == "__main__":
    unittest.main()
