import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[3] / "tools" / "dev" / "tables"
sys.path.insert(0, str(SCRIPTS))

import files  # noqa: E402
from derive_tables import choose  # noqa: E402
from resources import Kernel, resident_threads  # noqa: E402


class Import(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()), "tuning")
        shutil.copytree(files.TUNING, self.folder)

    def run_import(self, text):
        given = self.folder / "given"
        given.write_text(text)
        command = [sys.executable, "-B", SCRIPTS / "import_tuning.py", given, "--into", self.folder]
        return subprocess.run(command, capture_output=True, text=True)

    def test_the_stored_measurement_gives_the_stored_table(self):
        table = Path("tables/sm_90.inc")
        (self.folder / table).unlink()
        self.run_import(files.measurement_path("sm_90").read_text())
        self.assertEqual((self.folder / table).read_text(), (files.TUNING / table).read_text())

    def test_a_partial_measurement_keeps_the_other_rows_and_says_so(self):
        self.run_import(
            "isobit-tuning 1\ndevice gfx942 MI300X\nuse gfx942 ggml_dequantize any generic"
        )
        wanted = files.read_table("gfx942") | {("ggml_dequantize", "any"): "generic"}
        self.assertEqual(files.read_table("gfx942", self.folder), wanted)
        self.assertIn("on MI300X in part", (self.folder / "tables/gfx942.inc").read_text())

    def test_a_bad_file_is_refused(self):
        for text, cause in [
            ("use a b c d", "given:1"),
            ("isobit-tuning 1\nuse sm_7 a b c", "sm_7"),
        ]:
            done = self.run_import(text)
            self.assertEqual(done.returncode, 2)
            self.assertIn(cause, done.stderr)


class Derive(unittest.TestCase):
    def test_counts_resident_threads_by_the_scarcest_resource(self):
        for gpu, registers, shared, threads in [
            ("sm_90", 32, 1, 2048),
            ("sm_90", 41, 1, 1280),
            ("sm_90", 40, 50000, 1024),
            ("sm_89", 40, 50000, 512),
            ("gfx942", 128, 1, 1024),
            ("gfx942", 40, 50000, 256),
            ("gfx1100", 104, 1, 1536),
            ("gfx1100", 40, 50000, 512),
        ]:
            kernel = Kernel(gpu, "", "op", 0, 256, registers, 0, shared)
            self.assertEqual(resident_threads(kernel), threads, kernel)

    def test_passes_over_variants_that_spill_starve_or_do_not_fit(self):
        def kernels(scratch=0, threads=1024):
            return [Kernel("sm_90", "", "op", 0, 256, 65536 // threads, scratch, 1)]

        ranking = ["large", "spills", "starves", "fine", "generic"]
        reference = {name: kernels() for name in ranking}
        here = {"spills": kernels(scratch=4), "starves": kernels(threads=256)}
        here |= {"fine": kernels(threads=512), "generic": kernels()}
        for wanted in ["fine", "starves", "generic"]:
            self.assertEqual(choose(ranking, here, reference), wanted)
            del here[wanted]


if __name__ == "__main__":
    unittest.main()
