import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[3] / "tools" / "dev" / "tables"
sys.path.insert(0, str(SCRIPTS))

import tables  # noqa: E402

import files  # noqa: E402
from derive_tables import choose, is_offered  # noqa: E402
from resources import Kernel, resident_threads  # noqa: E402


class Import(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()), "hip")
        shutil.copytree(files.HIP, self.folder)

    def run_import(self, text):
        given = self.folder / "given"
        given.write_text(text)
        command = [sys.executable, "-B", SCRIPTS / "import_tuning.py", given, "--into", self.folder]
        return subprocess.run(command, capture_output=True, text=True)

    def changed(self):
        """What differs from hip/, other than measurements."""
        paths = [*self.folder.glob("ops/*/table.h"), self.folder / tables.TARGETS]
        names = {str(path.relative_to(self.folder)) for path in paths}
        return {n for n in names if (self.folder / n).read_text() != (files.HIP / n).read_text()}

    def test_the_stored_measurement_gives_the_stored_tables(self):
        tables.write_table("sm_90", "unknown", {}, self.folder)
        self.assertIn("ops/lut/table.h", self.changed())
        self.run_import(files.measurement_path("sm_90").read_text())
        self.assertEqual(self.changed(), set())

    def test_a_partial_measurement_keeps_the_other_rows_and_says_so(self):
        self.run_import(
            "\ufeffISOBIT-tuning 1\rdevice gfx942 MI300X\r\nUse GFX942 ggml_dequantize any generic"
        )
        wanted = tables.read_table("gfx942") | {("ggml_dequantize", "any"): "generic"}
        self.assertEqual(tables.read_table("gfx942", self.folder), wanted)
        self.assertIn("on MI300X in part", (self.folder / tables.TARGETS).read_text())

    def test_a_measurement_ends_the_borrowing_of_a_relative_s_rows(self):
        borrowed = tables.read_table("gfx1100")
        self.assertEqual(tables.read_table("gfx1102"), borrowed)
        self.run_import("isobit-tuning 1\nuse gfx1102 ggml_dequantize any generic")
        wanted = borrowed | {("ggml_dequantize", "any"): "generic"}
        self.assertNotEqual(wanted, borrowed)
        self.assertEqual(tables.read_table("gfx1102", self.folder), wanted)
        self.assertEqual(tables.read_table("gfx1101", self.folder), borrowed)
        targets = (self.folder / tables.TARGETS).read_text()
        self.assertIn('{"gfx1102", "gfx1102", ', targets)
        self.assertIn('{"gfx1101", "gfx1100", ', targets)

    def test_a_row_changes_its_family_s_file_alone(self):
        stored = files.measurement_path("sm_90").read_text()
        self.run_import(stored + "use sm_90 ggml_dequantize any generic")
        self.assertEqual(self.changed(), {"ops/lut/table.h"})

    def test_a_new_family_gets_a_file_of_its_own(self):
        (self.folder / "ops/new").mkdir()
        (self.folder / "ops/new/operators.h").write_text("struct novel {};")
        self.run_import("isobit-tuning 1\nuse sm_90 novel any flash")
        self.assertIn('{"any", "flash", "sm_90"}', (self.folder / "ops/new/table.h").read_text())

    def test_a_bad_file_is_refused(self):
        for text, cause in [
            ("use a b c d", "given:1"),
            ("isobit-tuning 1\nuse sm_7 a b c", "sm_7"),
            ("isobit-tuning 1\nuse sm_90 novel b c", "has an operator novel"),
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

    def test_a_variant_is_offered_only_where_it_is_built(self):
        for kib, only_on, expected in [
            (64, "", ["sm_80", "sm_90", "gfx942"]),
            (120, "", ["sm_80", "sm_90"]),
            (64, "sm_90", ["sm_90"]),
        ]:
            variant = {"shared_bytes": kib << 10, "only_on": only_on}
            offered = [a for a in ("sm_80", "sm_90", "gfx942") if is_offered(variant, a)]
            self.assertEqual(offered, expected)


if __name__ == "__main__":
    unittest.main()
